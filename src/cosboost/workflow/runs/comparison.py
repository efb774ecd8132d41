"""Ranking a sweep's runs by one score: the cosine in the reference space, on validation rows."""

import json
from dataclasses import dataclass

import pandas as pd

from cosboost.errors import InputError
from cosboost.metrics.intervals import BlockScores
from cosboost.model.scaling import Scaling
from cosboost.workflow.runs.predictions import Predictions
from cosboost.workflow.runs.sweeps import Job, Sweep


@dataclass(frozen=True)
class Comparison:
    ranking: pd.DataFrame  # a row for each run, the leader first
    spaces: pd.DataFrame  # each run's test score in the space of each
    targets: pd.DataFrame  # per-target correlation, for the best run of each weighting
    jobs: list[Job]  # in the ranking's order
    failed: list[Job]
    has_test_rows: bool
    n_trials: int  # 0 unless the sweep is a search, whose default leads unless a trial is clearly better


def compare(sweep: Sweep) -> Comparison:
    everything = sweep.jobs()
    jobs = [job for job in everything if not job.error and job.folder.is_complete]
    if not jobs:
        raise InputError(f"No job of {sweep.folder.path} finished, so there is nothing to compare.")
    details = {job.folder: job.folder.read("details.json") for job in jobs}
    _refuse_unlike(jobs, [details[job.folder]["basis"] for job in jobs])
    metrics = {job.folder: job.folder.read("metrics.json") for job in jobs}
    references = [Scaling.from_dict(saved) for saved in details[jobs[0].folder]["references"]]
    jobs.sort(key=lambda job: -metrics[job.folder]["valid_reference_cosine"])
    if sweep.n_trials:
        # Without test rows, the winner is scored on the rows that chose it, so every trial counts as a comparison.
        jobs = _winner_first(jobs, references, 1 if details[jobs[0].folder]["has_test_rows"] else sweep.n_trials)
    leader, scalings = details[jobs[0].folder], [job.folder.scalings() for job in jobs]
    tests = [job.folder.predictions() for job in jobs]
    best_by_weights = {str(folds[-1].weights): job for job, folds in zip(jobs[::-1], scalings[::-1], strict=True)}
    return Comparison(
        _ranking(jobs, [metrics[job.folder] for job in jobs], [test.scaled(references).scores() for test in tests]),
        _scores_in_each_space(tests, scalings),
        pd.DataFrame({j.name: details[j.folder]["correlations"] for j in jobs if j in best_by_weights.values()}),
        jobs,
        [job for job in everything if job.error],
        leader["has_test_rows"],
        sweep.n_trials,
    )


def beats_default(best: BlockScores, default: BlockScores, n_comparisons: int = 1) -> bool:
    """Whether the paired 95% interval of the best trial's lead, with Bonferroni's correction, is above zero."""
    return best.interval(minus=default, alpha=0.05 / n_comparisons)[0] > 0


def _winner_first(ranked: list[Job], references: list[Scaling], n_comparisons: int) -> list[Job]:
    best, default = ranked[0], min(ranked, key=lambda job: job.number)
    own, other = (job.folder.predictions("validation").scaled(references).scores() for job in (best, default))
    return ranked if beats_default(own, other, n_comparisons) else sorted(ranked, key=lambda job: job is not default)


def _ranking(jobs: list[Job], metrics: list[dict[str, float]], tests: list[BlockScores]) -> pd.DataFrame:
    rows, leader = [], tests[0]
    for job, own, test in zip(jobs, metrics, tests, strict=True):
        low, high = test.interval(minus=leader)
        verdict = "worse" if high < 0 else "better on test" if low > 0 else "no clear difference"
        scores = own["valid_reference_cosine"], test.score, own["cosine"], test.score - leader.score
        rows.append((job.name, *scores, low, high, "leader" if test is leader else verdict))
    columns = ["run", "valid", "test", "own", "difference", "low", "high", "verdict"]
    return pd.DataFrame(rows, pd.RangeIndex(1, len(jobs) + 1), columns)


def _scores_in_each_space(tests: list[Predictions], scalings: list[list[Scaling]]) -> pd.DataFrame:
    """A row for each run, and a column for each distinct space, named by the rank of the first run that has it."""
    ranks = pd.RangeIndex(1, len(tests) + 1)
    first_ranks = sorted({json.dumps(scalings[rank - 1][-1].to_dict()): rank for rank in reversed(ranks)}.values())
    scores = [[test.scaled(scalings[rank - 1]).scores().score for rank in first_ranks] for test in tests]
    return pd.DataFrame(scores, ranks, first_ranks)


def _refuse_unlike(jobs: list[Job], bases: list[dict[str, str]]) -> None:
    for job, basis in zip(jobs, bases, strict=True):
        for part in ("data", "split", "reference"):
            if basis[part] != bases[0][part]:
                raise InputError(
                    f"'{jobs[0].name}' and '{job.name}' differ in their {part}, so their scores cannot be ranked. "
                    f"Sweep with one {part}."
                )
