# Which of a day's flights arrive latest: Pearson correlation within each day.
defaults:
  - table
  - _self_

path: data/flights.parquet
targets: [arr_delay]
time: date
group: date
metric: groups
center: true
