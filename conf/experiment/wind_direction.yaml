# @package _global_
# An experiment changes several groups at once. This one asks only which way the wind changes, in its own units.
defaults:
  - override /scaler: none

data:
  targets: ["wind_*_next6h"]
  drop: [temp_change_next6h, dewp_change_next6h, pressure_change_next6h]

evaluate:
  reference:
    scaler: none
