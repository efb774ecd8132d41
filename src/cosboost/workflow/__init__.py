"""The experiment around the library: its config, data, stages, run folders, reports and tracking."""
