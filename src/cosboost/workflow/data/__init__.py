"""From a file to a data set: reading tables, column roles, screening and splits."""
