# The model settings that `cosboost tune` searches, unless you have set them. Each takes one of:
#   times: [low, high]    a multiple, on a log scale, of the automatic value for your table
#   between: [low, high]  a value in this range
#   choices: [a, b]       one of these; null is the automatic value
learning_rate: {times: [0.4, 1.25]}
early_stopping_rounds: {times: [1, 2.5]}
num_leaves: {times: [0.25, 3]}
min_child_samples: {times: [0.25, 6]}
colsample_bytree: {times: [0.3, 2]}
reg_lambda: {times: [0.1, 10]}
extra_trees: {choices: [null, true]}
