defaults:
  - cosine
  - _self_

name: cosine_textbook
