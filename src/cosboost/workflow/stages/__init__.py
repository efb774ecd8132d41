"""The four stages, as functions of values. `experiment` gives them their files."""
