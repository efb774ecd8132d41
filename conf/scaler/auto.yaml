# none if the targets are one vector column, whose elements share a unit; otherwise mean_abs.
defaults:
  - mean_abs
  - _self_

method: auto
