# @package _global_
# Which way temperature, dew point, pressure and wind move in the next six hours.
defaults:
  - table@data
  - _self_

data:
  path: data/nyc_weather_change.csv
  targets: ["*_change_next6h"]
  time: time_hour

split:
  gap: 6h  # as far as the targets look ahead
