# Every setting is described in docs/configuration.md.
defaults:
  - _self_
  - split: auto
  - data: nyc_weather_change
  - scaler: auto
  - weights: uniform
  - objective: cosine
  - model: default
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

evaluate:
  # The one space in which runs are compared: your statement of what matters.
  reference:
    scaler: auto
    weights: null

hydra:
  output_subdir: null
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
