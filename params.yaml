# Edits here hold until the settings in conf/ change. Composed from: af8fcc9907459170
evaluate:
  reference:
    scaler: auto
    weights: null
split:
  kind: auto
  test: 0.2
  valid: 0.2
  folds: null
  gap: 6h
  seed: 0
data:
  path: data/nyc_weather_change.csv
  test_path: null
  targets:
  - '*_change_next6h'
  id: null
  time: time_hour
  group: null
  sample_weight: null
  drop: []
  metric: null
  center: false
  missing: []
  categorical: []
  separator: null
  quote: null
  decimal: null
  date_format: null
  encoding: utf-8
  sheet: null
  header_line: null
scaler:
  method: auto
  calibrate: false
weights:
  values: null
objective:
  name: cosine
  scheme: central
model:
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
  refit: false
  dask: null
