"""The largest input that cosboost accepts."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from cosboost.errors import InputError

MAX_TARGETS = 50_000
MAX_FEATURES = 2**24
MAX_DENSE_FEATURES = 100_000
MAX_CATEGORIES = 100_000
MAX_LEAVES = 4096
# What training holds for each cell, the input included. A sparse cell is one that is not zero.
BYTES_PER_DENSE_CELL, BYTES_PER_SPARSE_CELL, BYTES_PER_TARGET_CELL = 28, 64, 24
BYTES_PER_COEFFICIENT = 16
ALWAYS_ALLOWED = 2**23  # bytes. Reading the limits would slow a fit this small.
OWN_CGROUPS, CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def refuse_above(found: int, limit: int, what: str, fix: str) -> None:
    if found > limit:
        raise InputError(f"There are {found:,} {what}, and the limit is {limit:,}. {fix}")


def training_bytes(dense_cells: int, sparse_cells: int, target_cells: int) -> int:
    """The rule of docs/limits.md, without the model."""
    return (
        BYTES_PER_DENSE_CELL * dense_cells + BYTES_PER_SPARSE_CELL * sparse_cells + BYTES_PER_TARGET_CELL * target_cells
    )


def refuse_beyond_memory(needed: int, what: str) -> None:
    if needed > ALWAYS_ALLOWED and needed > (allowed := memory_limit()):
        raise InputError(
            f"{what} needs about {needed / 1e9:,.1f} GB, and this process may use {allowed / 1e9:,.1f} GB. "
            "Use fewer rows or columns, or train on a Dask cluster."
        )


def memory_limit() -> int:
    """In bytes: the machine's memory, or the limit of a container or a Slurm job if that is lower."""
    limits = [psutil.virtual_memory().total, *_cgroup_limits()]
    for per, count in (("NODE", "1"), ("CPU", os.environ.get("SLURM_CPUS_ON_NODE", "1"))):
        with suppress(KeyError, ValueError):
            limits.append(int(os.environ[f"SLURM_MEM_PER_{per}"]) * int(count) * 2**20)
    return min(limit for limit in limits if limit > 0)  # To Slurm, 0 means all of the node's memory.


def _cgroup_limits() -> list[int]:
    """Those of this process's control group and of each above it, under version 1 or 2."""
    limits = []
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            for folder in (Path(group), *Path(group).parents):
                with suppress(OSError, ValueError):  # no such file, or "max"
                    limits.append(int((CGROUP_ROOT / controllers / folder.relative_to("/") / name).read_text()))
    return limits
