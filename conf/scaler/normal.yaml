defaults:
  - mean_abs
  - _self_

method: normal
