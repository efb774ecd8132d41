# A table of your own: cosboost run data=table data.path=my.csv 'data.targets=[a,b,c]'
path: null
test_path: null

# Column roles. Every column without one is a feature.
targets: []
id: null
time: null
group: null
sample_weight: null
drop: []

# How you are scored: rows, column or groups. center makes it Pearson correlation.
metric: null
center: false

# Only for what a file cannot say about itself.
missing: []
categorical: []
separator: null
quote: null
decimal: null
date_format: null
encoding: utf-8
sheet: null
header_line: null
