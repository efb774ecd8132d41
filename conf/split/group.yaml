defaults:
  - auto
  - _self_

kind: group
