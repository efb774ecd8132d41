values: null  # or a list in the order of the targets, or a weight for each by name
