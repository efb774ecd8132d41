defaults:
  - default
  - _self_

trees: per_output
