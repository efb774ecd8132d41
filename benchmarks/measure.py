"""Clocks, memory gauges and Markdown, for all the benchmarks."""

import os
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np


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
    began = time.perf_counter()
    child = subprocess.Popen(
        list(map(str, command)), cwd=cwd, env=os.environ | environment, stdout=subprocess.PIPE, text=True
    )
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = status
    if status:
        raise RuntimeError(f"{command} failed:\n{output}")
    return time.perf_counter() - began, usage.ru_maxrss / 1024, output


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines) + "\n"
