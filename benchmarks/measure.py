"""Clocks, memory gauges and Markdown, for all the benchmarks."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

# A child's peak starts at its parent's size, so a small process launches it.
_LAUNCH = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of several runs."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def process(*command: object, cwd: Path | None = None, **environment: str) -> tuple[float, float, str]:
    """A command's seconds, its peak memory in MB and its output."""
    launch = [sys.executable, "-S", "-c", _LAUNCH, *map(str, command)]
    done = subprocess.run(launch, cwd=cwd, env=os.environ | environment, stdout=subprocess.PIPE, text=True, check=True)
    output, _, figures = done.stdout.rstrip().rpartition("\n")
    spent, peak = map(float, figures.split())
    return spent, peak, output


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines) + "\n"
