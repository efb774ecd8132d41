defaults:
  - default
  - _self_

preset: best
