"""`cosboost run -m`: a sweep through Hydra's launcher."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import JobReturn, JobStatus
from omegaconf import DictConfig

from cosboost.cli.config import composed, config_folder, expanded, explained, is_grid, plain, quoted
from cosboost.cli.main import one_line, show_warnings_plainly
from cosboost.errors import InputError
from cosboost.workflow.runs.folder import RunFolder
from cosboost.workflow.runs.sweeps import Job, Sweep
from cosboost.workflow.tracking import runs, store

KILLED = "It was killed before it finished. Check its limits on memory and time."


def run_sweep(overrides: list[str], swept: list[str], config: DictConfig) -> None:
    from cosboost.cli.compare import report

    if "slurm" in config.hydra.launcher._target_.lower() and (store.server_uri() or "sqlite").startswith("sqlite"):
        raise InputError(
            "A Slurm sweep cannot log to an SQLite store, whose locks do not hold across machines. "
            "Set MLFLOW_TRACKING_URI to a tracking server."
        )
    with _begun(RunFolder(Path(config.hydra.sweep.dir).absolute()), f"sweep {' × '.join(swept)}") as sweep:
        cause = _launch(sweep, overrides, swept, config)
        if is_grid(config):
            _record_lost_jobs(sweep, overrides, swept, cause)
        jobs = sweep.jobs()
        if not all(job.error for job in jobs):
            try:
                report(sweep)
            except InputError as refusal:
                print(f"Not ranked: {refusal}")
    if failed := [job for job in jobs if job.error]:
        raise InputError(f"{len(failed)} of {len(jobs)} jobs failed. The first: {failed[0].error}")


@contextmanager
def _begun(folder: RunFolder, name: str) -> Iterator[Sweep]:
    """The sweep, with a parent run that ends with the block: as finished, if the block and any job did."""
    with folder.locked():
        Sweep.refuse_others(folder)
        sweep, status = Sweep.begin(folder, runs.begin_sweep(name)), "FAILED"
        try:
            yield sweep
            status = "FAILED" if all(job.error for job in sweep.jobs()) else "FINISHED"
        finally:
            sweep.clear_table_cache()
            runs.end_sweep(sweep.parent, status)


def _launch(sweep: Sweep, overrides: list[str], swept: list[str], config: DictConfig) -> str:
    """Run the jobs, and return the cause to give for any that leaves no record."""
    fixed = [
        f"hydra.sweep.dir={quoted(sweep.folder.path)}",
        "hydra.job.chdir=false",  # The table and the store are found from the working folder.
        *(["hydra.sweeper.params=null"] if is_grid(config) else []),  # They are among the overrides.
    ]
    sys.argv = ["cosboost", "--multirun", *overrides, *fixed]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # or Hydra prints errors itself, with a traceback
    try:
        with explained(), _outliving_killed_jobs() if "submitit" in config.hydra.launcher._target_ else nullcontext():
            hydra.main(str(config_folder()), "config", version_base=None)(partial(_job, sweep, swept))()
    except RuntimeError as failure:  # such as joblib's, when one of its processes is killed
        if not is_grid(config):
            raise InputError(f"The launcher stopped. {one_line(failure)}") from None
        return f"The launcher stopped. {one_line(failure)}"
    return KILLED


@contextmanager
def _outliving_killed_jobs() -> Iterator[None]:
    """Hydra's submitit launcher raises at the first job without a result, while the others are still running."""
    from unittest.mock import patch

    import submitit

    usual = submitit.Job.results

    def results(job: submitit.Job[Any]) -> list[Any]:
        try:
            return usual(job)
        except submitit.core.utils.UncompletedJobError:
            return [JobReturn(status=JobStatus.COMPLETED)]

    with patch.object(submitit.Job, "results", results):
        yield


def _job(sweep: Sweep, swept: list[str], config: DictConfig) -> None:
    from cosboost.workflow import experiment
    from cosboost.workflow.stages.load import load_cached

    show_warnings_plainly()
    place, settings = HydraConfig.get(), plain(config)
    overrides, folder = list(place.overrides.task), RunFolder(Path(place.runtime.output_dir))
    job = partial(Job, place.job.num, _name(overrides, swept), overrides, folder=folder)
    with folder.locked():
        try:
            with redirect_stdout(io.StringIO()):
                experiment.run(settings, folder.path, partial(load_cached, sweep.table_cache))
        except Exception as failure:  # The other jobs go on.
            _finish(sweep, job(one_line(failure)), settings)
        else:
            _finish(sweep, job(None), settings)


def _record_lost_jobs(sweep: Sweep, overrides: list[str], swept: list[str], cause: str) -> None:
    recorded = {job.number for job in sweep.jobs()}
    for number, own in enumerate(expanded(overrides)):
        if number not in recorded:
            job = Job(number, _name(own, swept), own, cause, RunFolder(sweep.folder / str(number)))
            _finish(sweep, job, plain(composed(own)))


def _finish(sweep: Sweep, job: Job, settings: dict[str, Any]) -> None:
    """Record a job in the sweep's folder, on the screen and in MLflow."""
    sweep.record(job)
    try:
        if job.error:
            print(f"{job.name}: failed: {job.error}", flush=True)
            runs.log_failure(settings, job.name, sweep.parent, job.error)
        else:
            score = job.folder.read("metrics.json")["valid_reference_cosine"]
            print(f"{job.name}: {score:.4f} on validation rows", flush=True)
            runs.log_run(job.folder, settings, job.name, sweep.parent)
    except InputError as failure:
        print(f"error: {failure}", file=sys.stderr)


def _name(overrides: list[str], swept: list[str]) -> str:
    return " ".join(line for line in overrides if line.lstrip("+").partition("=")[0] in swept) or "default"
