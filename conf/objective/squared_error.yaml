defaults:
  - cosine
  - _self_

name: squared_error
