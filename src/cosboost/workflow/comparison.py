"""Ranking a sweep's runs by one yardstick: the reference space, on validation rows."""

import json
from dataclasses import dataclass

import pandas as pd

from cosboost.errors import InputError
from cosboost.scalers import TargetScaler
from cosboost.workflow.sweeps import Job, Sweep


@dataclass(frozen=True)
class Comparison:
    ranking: pd.DataFrame  # a row for each run, the leader first
    spaces: pd.DataFrame  # each run's test score in the space of each
    targets: pd.DataFrame  # per-target correlation, for the best run of each weighting
    jobs: list[Job]  # in the ranking's order
    failed: list[Job]
    has_test_rows: bool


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


def _refuse_unlike(jobs: list[Job], bases: list[dict[str, str]]) -> None:
    for job, basis in zip(jobs, bases, strict=True):
        for part in ("data", "split", "reference"):
            if basis[part] != bases[0][part]:
                raise InputError(
                    f"'{jobs[0].name}' and '{job.name}' differ in their {part}, so their scores cannot be ranked. "
                    f"Sweep with one {part}."
                )
