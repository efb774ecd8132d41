"""The experiment around the library: settings, tables, splits, stages, reports and tracking."""
