defaults:
  - auto
  - _self_

kind: time
