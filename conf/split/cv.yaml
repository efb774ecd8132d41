# K-fold, group or forward-chaining cross-validation, as the column roles call for.
defaults:
  - auto
  - _self_

folds: 5
