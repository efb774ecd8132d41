"""Tables as people save them, in and out. A cell is read right, or the reading stops and names the fix."""

from cosboost.workflow.tables.names import find_column, find_columns
from cosboost.workflow.tables.options import ReadOptions
from cosboost.workflow.tables.reading import column_names, read_batches, read_table
from cosboost.workflow.tables.writing import write_batches

__all__ = ["ReadOptions", "column_names", "find_column", "find_columns", "read_batches", "read_table", "write_batches"]
