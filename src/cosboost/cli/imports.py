"""Keeping scikit-learn out of the commands that train."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_sklearn() -> Iterator[None]:
    """LightGBM imports scikit-learn if it can, for estimators that no command uses. That takes a third of a second."""
    sys.modules.setdefault("sklearn", None)  # type: ignore[arg-type]  # None makes the import fail.
    try:
        yield
    finally:
        if sys.modules.get("sklearn") is None:
            sys.modules.pop("sklearn", None)
