defaults:
  - mean_abs
  - _self_

method: geometric_median
