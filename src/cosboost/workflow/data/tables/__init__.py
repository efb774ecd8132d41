"""Tables as people save them, in and out. A cell is read right, or the reading stops and names the fix."""

from cosboost.workflow.data.tables.names import find_column, find_columns
from cosboost.workflow.data.tables.reading import Table, read_table
from cosboost.workflow.data.tables.writing import write_batches

__all__ = ["Table", "find_column", "find_columns", "read_table", "write_batches"]
