"""What MLflow's UI shows: names, descriptions in Markdown, and the columns of the run list."""

import json
import re
from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import TYPE_CHECKING
from urllib.parse import urlencode

if TYPE_CHECKING:
    from mlflow import MlflowClient

    from cosboost.workflow.runs.comparison import Comparison

SCORE, TEST_SCORE = "valid_reference_cosine", "reference_cosine"  # the metrics that compare between runs
DESCRIPTION = "mlflow.note.content"
MAX_DESCRIPTION_LENGTH, MAX_LISTED, MAX_TEXT_LENGTH = 8000, 10, 200
VIEW = "cosboost"
WORKFLOW = "workflowType=machine_learning"  # or the UI shows its menu for language models
COLUMN_WIDTHS = {
    "attributes.`Run Name`": 300,
    f"metrics.`{SCORE}`": 180,
    f"metrics.`{TEST_SCORE}`": 140,
    "tags.`leader`": 180,
    "duration": 90,
    "attributes.`Dataset`": 240,
    "attributes.`Models`": 240,
}


def run_list(client: "MlflowClient", experiment: str) -> str:
    """The address of the run list, in a saved view that shows the scores. MLflow's default view has no metrics."""
    tag = f"mlflow.sharedViewState.{VIEW}"
    if tag not in client.get_experiment(experiment).tags:  # The user may have saved changes to it.
        columns = list(COLUMN_WIDTHS)
        state = {"selectedColumns": columns[1:], "columnOrder": columns, "columnWidths": COLUMN_WIDTHS}
        view = {"name": "Scores", "createdAt": 0, "state": json.dumps(state)}
        client.set_experiment_tag(experiment, tag, json.dumps(view))
    return f"#/experiments/{experiment}/runs?{WORKFLOW}&viewStateShareKey={VIEW}"


def run_name(overrides: Iterable[str]) -> str:
    """The UI cuts off the end of a name, so the overrides of `data`, which most runs share, come last."""
    return " ".join(sorted(overrides, key=lambda line: line.lstrip("+~").startswith("data"))) or "default"


def ranked_name(name: str, rank: int) -> str:
    return f"#{rank} {'★ ' if rank == 1 else ''}{name}"


def unranked_name(name: str) -> str:
    return re.sub(r"^#\d+ (★ )?", "", name)


def choices(overrides: list[list[str]]) -> list[dict[str, str]]:
    """For each job, its swept options as parameters that sort before all others, since Compare plots the first three.

    The model's settings are left out: they sort early enough, and a search varies many.
    """
    shared = set.intersection(*map(set, overrides))
    swept = [[line.lstrip("+").partition("=") for line in own if line not in shared] for own in overrides]
    return [{f"choice.{key}": value for key, _, value in own if not key.startswith("model.")} for own in swept]


def model_name(name: str, table: str) -> str:
    """Without the characters that MLflow refuses in it."""
    return re.sub(r"[/:.%\"']", "_", f"{name} on {table}")[:MAX_TEXT_LENGTH]


def run_description(metrics: Mapping[str, float], learnt_from: str | None) -> str:
    scores = (
        f"Compare runs by `{SCORE}`: **{metrics[SCORE]:.4f}** here, and {metrics[TEST_SCORE]:.4f} on held-out rows "
        f"(`{TEST_SCORE}`). `cosine` depends on the run's own scaler and weights. The report is under Artifacts."
    )
    return _joined([scores, "", as_text(learnt_from or "")])


def sweep_description(comparison: "Comparison", experiment: str, runs: list[str | None]) -> str:
    """`runs` has the id of each ranked job, or None if the store lacks it."""
    ranking, n_failed = comparison.ranking, len(comparison.failed)
    rows = "test" if comparison.has_test_rows else "out of fold"
    names = [
        f"[{as_text(job.name)}](#/experiments/{experiment}/runs/{run}?{WORKFLOW})" if run else as_text(job.name)
        for job, run in zip(comparison.jobs[:MAX_LISTED], runs, strict=False)
    ]
    chosen = [run for run in runs[:MAX_LISTED] if run]
    query = urlencode({"runs": json.dumps(chosen), "experiments": json.dumps([experiment])})
    failures = f" · **{n_failed} of {n_failed + len(runs)} jobs failed**" if n_failed else ""
    lines = [f"**Leader: {names[0]}** · [Compare the runs](#/compare-runs?{query}&{WORKFLOW}){failures}"]
    # Not a table: MLflow draws one without space between its columns.
    for name, (rank, row) in zip(names, ranking.iterrows(), strict=False):
        gap = "" if rank == 1 else f" ({row['low']:+.4f} to {row['high']:+.4f})"
        scores = f"validation **{row['valid']:.4f}** · {rows} {row['test']:.4f}"
        lines.append(f"**{rank}.** {name} · {scores} · {row['verdict']}{gap}")
    lines += [
        "",
        f"Ranked by `{SCORE}`, which scores every run in the same space. A run's own `cosine` does not compare. "
        f"In brackets is the 95% interval of the {rows} score minus the leader's. "
        "The whole ranking and its plots are under Artifacts.",
    ]
    if ranking["valid"].iloc[0] < ranking["valid"].max():
        lines.append("The default leads, because no trial is ahead of it by more than noise.")
    return _joined([*lines, "", *_failures((job.name, job.error or "") for job in comparison.failed)])


def failure_description(causes: Iterable[tuple[str, str]]) -> str:
    return _joined(_failures(causes))


def as_text(text: str) -> str:
    """Users' text, shortened. Character references stay text in MLflow's Markdown, where backslashes do not."""
    text = " ".join(text.split())
    text = text if len(text) <= MAX_TEXT_LENGTH else f"{text[:MAX_TEXT_LENGTH]}…"
    return re.sub(r"[^\w =,]|_", lambda found: f"&#{ord(found[0])};", text)


def _failures(causes: Iterable[tuple[str, str]]) -> list[str]:
    return [f"- **Failed:** {as_text(name)}: {as_text(cause)}" for name, cause in causes]


def _joined(lines: list[str]) -> str:
    """As many whole lines as a tag can hold."""
    ends = accumulate(len(line) + 1 for line in lines)
    return "\n".join(line for line, end in zip(lines, ends, strict=True) if end <= MAX_DESCRIPTION_LENGTH).strip()
