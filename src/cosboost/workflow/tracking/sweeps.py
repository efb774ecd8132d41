"""A sweep in MLflow: the parent run of its jobs, which shows their ranking."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

from cosboost.workflow import project
from cosboost.workflow.runs.sweeps import Job
from cosboost.workflow.tracking import pages, store
from cosboost.workflow.tracking.runs import MAX_KEY_LENGTH, MAX_VALUE_LENGTH, create_run, safe_keys

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

    from cosboost.workflow.runs.comparison import Comparison

MAX_CHILDREN = 50_000


def prepare_sweep() -> None:
    """The slow part of beginning a sweep. Ctrl-C during it leaves no parent run that would never end."""
    with store.connected("Nothing was run."):
        pass


def begin_sweep(name: str) -> str:
    with store.connected("Nothing was run.") as (client, experiment):
        return create_run(client, experiment, name, None, {})


def end_sweep(parent: str, status: str) -> None:
    """A sweep with a failed job has failed. If it has no ranking, its description gives the causes."""
    with store.connected() as (client, _):
        sweep = client.get_run(parent)
        failed = _children(client, sweep, "FAILED")
        if failed and pages.DESCRIPTION not in sweep.data.tags:
            causes = [(run.info.run_name, run.data.tags.get("error", "It could not be logged.")) for run in failed]
            _describe(client, sweep, pages.failure_description(causes))
        client.set_terminated(parent, "FAILED" if failed else status)


def log_comparison(parent: str, files: list[Path], comparison: "Comparison") -> None:
    """Give each job's run its rank, and the sweep's run the ranking."""
    with store.connected(f"The comparison is in {files[0].parent}.") as (client, _):
        for file in files:
            client.log_artifact(parent, str(file))
        sweep = client.get_run(parent)
        client.set_tag(parent, "leader", comparison.jobs[0].name[:MAX_VALUE_LENGTH])
        ranked = _rank_children(client, sweep, comparison.jobs)
        if leader := ranked[0]:
            _copy_leader(client, sweep, client.get_run(leader))
        _describe(client, sweep, pages.sweep_description(comparison, sweep.info.experiment_id, ranked))


def _rank_children(client: "MlflowClient", sweep: "Run", jobs: list[Job]) -> list[str | None]:
    """Put its rank before each job's name, and return the runs' ids. A run that the user has renamed is left out."""
    from mlflow.entities import Param

    children = {run.info.run_id: run.info.run_name for run in _children(client, sweep, "FINISHED")}
    ranked = []
    for rank, (job, chosen) in enumerate(zip(jobs, pages.choices([job.overrides for job in jobs]), strict=True), 1):
        name = job.name[:MAX_KEY_LENGTH]
        run = next((run for run, shown in children.items() if pages.unranked_name(shown) == name), None)
        if run and children.pop(run) != pages.ranked_name(name, rank):
            params = [Param(key, chosen[option][:MAX_VALUE_LENGTH]) for option, key in safe_keys(chosen).items()]
            client.log_batch(run, params=params, synchronous=True)
            client.update_run(run, name=pages.ranked_name(name, rank))
        ranked.append(run)
    return ranked


def _copy_leader(client: "MlflowClient", sweep: "Run", leader: "Run") -> None:
    """The UI selects a sweep along with its jobs. Without settings, it would make every setting differ in Compare."""
    from mlflow.entities import Metric, Param

    scores, now = {key: leader.data.metrics[key] for key in (pages.SCORE, pages.TEST_SCORE)}, int(time.time() * 1000)
    metrics = [Metric(key, score, now, 0) for key, score in scores.items() if sweep.data.metrics.get(key) != score]
    params = [] if sweep.data.params else [Param(*item) for item in leader.data.params.items()]  # They cannot change.
    client.log_batch(sweep.info.run_id, metrics, params, synchronous=True)


def _children(client: "MlflowClient", sweep: "Run", status: str) -> list["Run"]:
    wanted = f"tags.mlflow.parentRunId = '{sweep.info.run_id}' AND status = '{status}'"
    return client.search_runs([sweep.info.experiment_id], wanted, max_results=MAX_CHILDREN, order_by=["start_time"])


def _describe(client: "MlflowClient", run: "Run", description: str) -> None:
    """A description that the user wrote or edited stays."""
    from mlflow.entities import RunTag

    held = run.data.tags.get(pages.DESCRIPTION)
    if not held or project.text_hash(held)[:8] == run.data.tags.get("description_hash"):
        tags = [RunTag(pages.DESCRIPTION, description), RunTag("description_hash", project.text_hash(description)[:8])]
        client.log_batch(run.info.run_id, tags=tags, synchronous=True)
