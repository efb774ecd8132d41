defaults:
  - cosine_fd
  - _self_

scheme: backward
