"""The largest input that cosboost accepts."""

import psutil

from cosboost.errors import InputError

MAX_TARGETS = 50_000
MAX_FEATURES = 100_000
MAX_CATEGORIES = 100_000
MAX_LEAVES = 4096


def refuse_above(found: int, limit: int, what: str, fix: str) -> None:
    if found > limit:
        raise InputError(f"There are {found:,} {what}, and the limit is {limit:,}. {fix}")


def refuse_beyond_memory(n_rows: int, n_features: int, n_targets: int) -> None:
    """Training holds about 12 bytes for each feature cell and 24 for each target cell, the input included."""
    needed, fitted = n_rows * (12 * n_features + 24 * n_targets), psutil.virtual_memory().total
    if needed > fitted:
        raise InputError(
            f"Training on {n_rows:,} rows needs about {needed / 1e9:,.0f} GB, and this machine has "
            f"{fitted / 1e9:,.0f} GB. Use fewer rows or columns, or train on a Dask cluster."
        )
