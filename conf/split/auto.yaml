kind: auto  # time if there is a data.time, else group if there is a data.group, else random
test: 0.2
valid: 0.2  # of the rows that are not test rows
folds: null  # cross-validate instead of holding test rows out
gap: null  # left out before each cut in time: 6h, 3D, or a number for a numeric time
seed: 0
