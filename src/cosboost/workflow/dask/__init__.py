"""One training across a Dask cluster: every worker runs the ordinary stages on its own rows."""
