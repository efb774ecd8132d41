"""The load stage in one process: read the table, leave out what cannot be used and say so, and split it."""

from pathlib import Path

import numpy as np
from filelock import FileLock

from cosboost._utils.typing import Index
from cosboost.errors import InputError
from cosboost.metrics.intervals import assign_blocks
from cosboost.workflow.config import DataConfig, SplitConfig
from cosboost.workflow.data import test_file
from cosboost.workflow.data.dataset import Dataset
from cosboost.workflow.data.plan import LoadPlan
from cosboost.workflow.data.screening import (
    count_incomplete_rows,
    describe_incomplete_rows,
    usable_rows,
    with_categories,
)
from cosboost.workflow.data.splits import Fold, describe_folds, find_units, make_folds
from cosboost.workflow.project import data_hash, text_hash


def load(data: DataConfig, split: SplitConfig) -> Dataset:
    plan, read = LoadPlan.of(data, split).read()
    table, left_out = usable_rows(read, plan.roles)
    if table.empty:
        raise InputError(f"No row can be used, because {left_out.most_common(1)[0][0]}. Check the column roles.")
    plan = plan.screened(table)
    roles, rows_read, table, of_test_file = plan.roles, len(read), table[plan.roles.used], []
    if data.test_path:
        test, unusable = test_file.read(plan, like=table)
        table, copies = test_file.without_copies(table, test, roles)
        rows_read, left_out = rows_read + len(test) + unusable.total(), left_out + unusable + copies
        of_test_file = test_file.overlaps(table, test, roles) + test_file.unseen_labels(table, test, roles)

    n_main, units = len(table), find_units(table, roles, plan.split_kind)
    times = table[roles.time].to_numpy() if roles.time else None
    if data.test_path:
        units = np.append(units, units.max() + 1 + find_units(test, roles, plan.split_kind))
        table = test_file.appended(table, test, roles)
    folds = make_folds(split, plan.split_kind, units[:n_main], times, own_test=np.arange(n_main, len(table)))
    incomplete = describe_incomplete_rows(count_incomplete_rows(table, roles))
    remarks = [*incomplete, describe_folds(folds, plan.split_kind, len(table)), *of_test_file]
    facts = plan.facts(data_hash(data.path, data.test_path), rows_read, left_out, table.iloc[:n_main], remarks)
    blocks = _blocks(folds, units, n_main, plan.in_time_order)
    return Dataset(with_categories(table, roles.features), roles, blocks, folds, facts)


def load_cached(cache: Path, data: DataConfig, split: SplitConfig) -> Dataset:
    """`load`, run once for all the jobs of a sweep that share these settings, in whatever process."""
    path = cache / text_hash(data.model_dump_json(), split.model_dump_json())[:16]
    cache.mkdir(exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            load(data, split).save(path)
    return Dataset.load(path)


def _blocks(folds: list[Fold], units: Index, n_main: int, in_time_order: bool) -> Index:
    """Blocks for the intervals. Validation rows, the main table's test rows and a test file's are scored apart."""
    blocks = np.zeros(len(units), np.intp)
    tested = np.concatenate([fold.test[fold.test < n_main] for fold in folds])
    for scored in (folds[-1].valid, tested, np.arange(n_main, len(units))):
        blocks[scored] = assign_blocks(units[scored], in_time_order)
    return blocks
