defaults:
  - cosine
  - _self_

name: cosine_fd
