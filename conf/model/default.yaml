# The parameters of CosineRegressor. null leaves one at its default; most defaults follow the size of the table.
preset: null
trees: null
start: null
n_estimators: null
early_stopping_rounds: null
learning_rate: null
num_leaves: null
max_depth: null
min_child_samples: null
colsample_bytree: null
subsample: null
reg_lambda: null
max_bin: null
extra_trees: null
n_jobs: null
random_state: null

# After scoring, train the kept model again on every row, with the rounds and settings already chosen.
refit: false

# Train across a Dask cluster: its scheduler's address. See docs/clusters.md.
dask: null
