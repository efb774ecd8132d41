"""The one hook for training on a table that is spread over several processes: adding up their sums."""

from collections.abc import Callable
from typing import Any

Total = Callable[[Any], Any]
"""Takes this process's number or array, and returns its sum over all processes, the same in each."""


def alone(part: Any) -> Any:
    """The total when this process holds every row."""
    return part
