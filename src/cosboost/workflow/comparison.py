"""Ranking a sweep's runs by one yardstick: the reference space, on validation rows."""

import json
import shlex
from dataclasses import dataclass

import pandas as pd

from cosboost.errors import InputError
from cosboost.folders import written_aside
from cosboost.scalers import TargetScaler
from cosboost.workflow.reports import charts
from cosboost.workflow.sweeps import Job, Sweep
from cosboost.workflow.tables import write_batches

MOST_PLOTTED = 24


@dataclass(frozen=True)
class Comparison:
    ranking: pd.DataFrame  # a row for each run, the leader first
    spaces: pd.DataFrame  # each run's test score in the space of each
    targets: pd.DataFrame  # per-target correlation, for the best run of each weighting
    jobs: list[Job]  # in the ranking's order
    failed: list[Job]
    has_test_rows: bool

    def text(self) -> str:
        shown = self.ranking[["run", "valid", "test", "own"]].copy()
        shown["test against the leader (95%)"] = [
            "" if i == 0 else f"{row['difference']:+.4f} ({row['low']:+.4f} to {row['high']:+.4f})"
            for i, (_, row) in enumerate(self.ranking.iterrows())
        ]
        shown[""] = self.ranking["verdict"]
        lines = [
            "Ranked on validation rows in the reference space. Own scores do not compare between runs.",
            _table(shown),
        ]
        if not self.has_test_rows:
            lines.append(
                "Both columns score the same out-of-fold rows, which flatters the leader. data.test_path avoids that."
            )
        if self.spaces.shape[1] > 1:
            spaces = self.spaces.set_axis([f"as {rank}" for rank in self.spaces], axis=1)
            lines += ["", "Test score of each run in the space of each run:", _table(spaces, digits=3)]
        lines += [f"Failed: {job.name}: {job.error}" for job in self.failed]
        settings = [word for override in self.jobs[0].overrides for word in ("-S", override)]
        return "\n".join([*lines, "", f"Reproduce the leader: {shlex.join(['dvc', 'exp', 'run', *settings])}"])


def compare(sweep: Sweep) -> Comparison:
    everything = sweep.jobs()
    jobs = [job for job in everything if not job.error and job.folder.is_complete]
    if not jobs:
        raise InputError(f"No job of {sweep.folder.path} finished, so there is nothing to compare.")
    details = {job.folder: job.folder.read("details.json") for job in jobs}
    _refuse_unlike(jobs, [details[job.folder]["basis"] for job in jobs])
    metrics = {job.folder: job.folder.read("metrics.json") for job in jobs}
    jobs.sort(key=lambda job: -metrics[job.folder]["valid_reference_cosine"])
    ranks, leader = pd.RangeIndex(1, len(jobs) + 1), details[jobs[0].folder]
    references = [TargetScaler.from_dict(saved) for saved in leader["references"]]
    scalers = [job.folder.scalers() for job in jobs]
    first_rank = {json.dumps(scalers[rank - 1][-1].to_dict()): rank for rank in reversed(ranks)}
    rows, spaces, lead = [], [], None
    for job in jobs:
        test, own = job.folder.predictions(), metrics[job.folder]
        tally = test.tally(references)
        lead = lead or tally
        low, high = tally.interval(minus=lead)
        verdict = (
            "leader"
            if tally is lead
            else "worse"
            if high < 0
            else "better on test"
            if low > 0
            else "no clear difference"
        )
        scores = own["valid_reference_cosine"], tally.score, own["cosine"], tally.score - lead.score
        rows.append((job.name, *scores, low, high, verdict))
        spaces.append({rank: test.tally(scalers[rank - 1]).score for rank in sorted(first_rank.values())})
    by_weights = {json.dumps(folds[-1].weights): job for job, folds in zip(jobs[::-1], scalers[::-1], strict=True)}
    return Comparison(
        pd.DataFrame(rows, ranks, ["run", "valid", "test", "own", "difference", "low", "high", "verdict"]),
        pd.DataFrame(spaces, ranks),
        pd.DataFrame({job.name: details[job.folder]["correlations"] for job in jobs if job in by_weights.values()}),
        jobs,
        [job for job in everything if job.error],
        leader["has_test_rows"],
    )


def save(comparison: Comparison, sweep: Sweep) -> None:
    ranking, targets = comparison.ranking, comparison.targets
    top = ranking.head(MOST_PLOTTED)
    behind = {"validation": top["valid"] - top["valid"].iloc[0], "test, with 95% interval": top["difference"]}
    spread = (targets.max(axis=1) - targets.min(axis=1)).nlargest(MOST_PLOTTED).index
    moved = targets[targets.index.isin(spread)]
    with written_aside(sweep.folder / "comparison") as aside:
        table = ranking.join(comparison.spaces.add_prefix("test_in_space_of_")).rename_axis("rank").reset_index()
        write_batches(aside / "ranking.csv", [table.round(6)])
        files = {
            "comparison.txt": comparison.text() + "\n",
            "ranking.svg": charts.dots(
                "Each run against the leader",
                "difference in reference cosine",
                list(top["run"]),
                behind,
                (top["low"], top["high"]),
            ),
            "trade_off.svg": charts.dots(
                "What each weighting buys and costs", "correlation on test rows", list(moved.index), dict(moved.items())
            ),
        }
        for name, content in files.items():
            (aside / name).write_bytes(content.encode())


def _refuse_unlike(jobs: list[Job], bases: list[dict[str, str]]) -> None:
    for job, basis in zip(jobs, bases, strict=True):
        for part in ("data", "split", "reference"):
            if basis[part] != bases[0][part]:
                raise InputError(
                    f"'{jobs[0].name}' and '{job.name}' differ in their {part}, so their scores cannot be ranked. "
                    f"Sweep with one {part}."
                )


def _table(frame: pd.DataFrame, digits: int = 4) -> str:
    cells = frame.map(lambda value: value if isinstance(value, str) else f"{value:.{digits}f}").reset_index(names="#")
    columns = [[str(name), *map(str, column)] for name, column in cells.items()]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))
