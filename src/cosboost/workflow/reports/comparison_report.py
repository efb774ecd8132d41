"""A comparison as text, as a table and as plots."""

import shlex
from pathlib import Path

import pandas as pd

from cosboost.workflow import project
from cosboost.workflow.data.tables import write_batches
from cosboost.workflow.reports import charts
from cosboost.workflow.runs.comparison import Comparison
from cosboost.workflow.runs.manifest import Manifest
from cosboost.workflow.runs.sweeps import Sweep

MAX_PLOTTED = 24
FILES = ("ranking.csv", "comparison.txt", "ranking.svg", "trade_off.svg")
HEADING = "Ranked on validation rows in the reference space."


def text(comparison: Comparison) -> str:
    shown = comparison.ranking[["run", "valid", "test", "own"]].copy()
    shown["test against the leader (95%)"] = [
        "" if i == 0 else f"{row['difference']:+.4f} ({row['low']:+.4f} to {row['high']:+.4f})"
        for i, (_, row) in enumerate(comparison.ranking.iterrows())
    ]
    shown[""] = comparison.ranking["verdict"]
    lines = [
        f"{HEADING} Own scores do not compare between runs.",
        _table(shown),
    ]
    if comparison.n_trials:
        lines.append(
            f"These are the default and the best of {comparison.n_trials} trials. "
            "The default leads unless a trial is ahead by more than noise."
        )
    if not comparison.has_test_rows:
        lines.append(
            "Both columns score the same out-of-fold rows, which flatters the leader. data.test_path avoids that."
        )
    if comparison.spaces.shape[1] > 1:
        spaces = comparison.spaces.set_axis([f"as {rank}" for rank in comparison.spaces], axis=1)
        lines += ["", "Test score of each run in the space of each run:", _table(spaces, digits=3)]
    lines += [f"Failed: {job.name}: {job.error}" for job in comparison.failed]
    overrides = comparison.jobs[0].overrides
    command = shlex.join(["dvc", "exp", "run", *(word for override in overrides for word in ("-S", override))])
    lines += ["", f"Reproduce the leader: {command}"]
    if not (project.root() / ".dvc").is_dir():
        lines.append(f"That needs a project from cosboost init. Here: {shlex.join(['cosboost', 'run', *overrides])}")
    return "\n".join(lines)


def save(comparison: Comparison, sweep: Sweep) -> list[Path]:
    """Write the sweep's comparison/ folder, and return its files."""
    ranking, targets = comparison.ranking, comparison.targets
    top = ranking.head(MAX_PLOTTED)
    rows = "test" if comparison.has_test_rows else "out-of-fold"
    behind = pd.DataFrame(
        {"validation": top["valid"] - top["valid"].iloc[0], f"{rows}, with 95% interval": top["difference"]}
    ).set_axis(top["run"])
    spread = (targets.max(axis=1) - targets.min(axis=1)).nlargest(MAX_PLOTTED).index
    moved = targets[targets.index.isin(spread)]
    manifest = Manifest(sweep.folder / "comparison", "comparison")
    with manifest.replacing(manifest.own_files(FILES if _holds_comparison(manifest.folder) else ())) as draft:
        table = ranking.join(comparison.spaces.add_prefix("test_in_space_of_")).rename_axis("rank").reset_index()
        write_batches(draft / "ranking.csv", [table.round(6)])
        files = {
            "comparison.txt": text(comparison) + "\n",
            "ranking.svg": charts.dots(
                "Each run against the leader",
                "difference in the reference space",
                behind,
                top[["low", "high"]].to_numpy(),
            ),
            "trade_off.svg": charts.dots("What each weighting buys and costs", f"correlation on {rows} rows", moved),
        }
        for name, content in files.items():
            (draft / name).write_bytes(content.encode())
    return [manifest.folder / name for name in FILES]


def _holds_comparison(folder: Path) -> bool:
    summary = folder / "comparison.txt"
    return summary.is_file() and summary.read_bytes().startswith(HEADING.encode())


def _table(frame: pd.DataFrame, digits: int = 4) -> str:
    cells = frame.map(lambda value: value if isinstance(value, str) else f"{value:.{digits}f}").reset_index(names="#")
    columns = [[str(name), *map(str, column)] for name, column in cells.items()]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))
