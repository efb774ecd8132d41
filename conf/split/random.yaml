defaults:
  - auto
  - _self_

kind: random
