"""Saying which rows the model that a run keeps has learnt from."""

import numpy as np
import pandas as pd

from cosboost._utils.typing import Index
from cosboost.workflow.data.dataset import Dataset


def learnt_from(dataset: Dataset, rows: Index) -> str:
    count, total = int(dataset.communicator.allreduce(len(rows))), dataset.facts.rows_used
    until = f", up to {_latest_time(dataset, rows)}" if dataset.roles.time else ""
    if count == total:
        return f"The kept model learnt from all {total:,} rows{until}. The scores are of fits without the scored rows."
    hint = "" if dataset.communicator.is_distributed else f" With model.refit=true it learns from all {total:,}."
    return f"The kept model learnt from the {count:,} training rows{until}.{hint}"


def _latest_time(dataset: Dataset, rows: Index) -> str:
    latest = dataset.table[dataset.roles.time].to_numpy()[rows].max(keepdims=True)
    if latest.dtype.kind != "M":
        return f"{dataset.roles.time} {dataset.communicator.allgather(latest).max():.15g}"
    seconds = dataset.communicator.allgather(latest.astype("datetime64[s]").astype(np.int64)).max()
    return str(pd.Timestamp(seconds, unit="s")).removesuffix(" 00:00:00")
