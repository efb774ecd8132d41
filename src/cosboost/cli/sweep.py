"""`cosboost run -m`: a sweep through Hydra's launcher."""

import gc
import io
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import JobReturn, JobStatus
from omegaconf import DictConfig

from cosboost.cli.compare import report
from cosboost.cli.config import composed, expanded, initialized, is_grid, plain, quoted
from cosboost.cli.imports import without_sklearn
from cosboost.cli.main import one_line, show_warnings_plainly
from cosboost.errors import InputError
from cosboost.workflow.runs.folder import RunFolder
from cosboost.workflow.runs.sweeps import Job, Sweep
from cosboost.workflow.tracking import runs, store, sweeps
from cosboost.workflow.tracking.tracker import Tracker

KILLED = "It was killed before it finished. Check its limits on memory and time."
FAILED_SCORE = -1.0  # the lowest cosine; None or NaN would stop some sweepers


def run_sweep(overrides: list[str], swept: list[str], config: DictConfig, tracker: Tracker) -> None:
    if "slurm" in config.hydra.launcher._target_.lower() and (store.server_uri() or "sqlite").startswith("sqlite"):
        raise InputError(
            "A Slurm sweep cannot log to an SQLite store, whose locks do not hold across machines. "
            "Set MLFLOW_TRACKING_URI to a tracking server."
        )
    if _is_sequential(config):
        with without_sklearn():
            import_module("cosboost.workflow.experiment")  # now, while the tracker is importing MLflow
    with begun(RunFolder(Path(config.hydra.sweep.dir).absolute()), f"sweep {' × '.join(swept)}", tracker) as sweep:
        cause = _launch(sweep, overrides, swept, config, tracker if _is_sequential(config) else Tracker())
        if is_grid(config):
            _record_lost_jobs(sweep, overrides, swept, cause, tracker)
        jobs = sweep.jobs()
        if not all(job.error for job in jobs):
            try:
                report(sweep, tracker)
            except InputError as refusal:
                print(f"Not ranked: {refusal}")
    if failed := [job for job in jobs if job.error]:
        raise InputError(f"{len(failed)} of {len(jobs)} jobs failed. The first: {failed[0].error}")


@contextmanager
def begun(folder: RunFolder, name: str, tracker: Tracker) -> Iterator[Sweep]:
    """The sweep, with a parent run that ends with the block: as finished, if the block and any job did."""
    with folder.locked():
        Sweep.refuse_others(folder)
        tracker.call(sweeps.prepare_sweep)
        sweep, status = Sweep.begin(folder, tracker.call(sweeps.begin_sweep, name)), "FAILED"
        try:
            yield sweep
            status = "FAILED" if all(job.error for job in sweep.jobs()) else "FINISHED"
        finally:
            sweep.clear_table_cache()
            tracker.call(sweeps.end_sweep, sweep.parent, status)


def _launch(sweep: Sweep, overrides: list[str], swept: list[str], config: DictConfig, tracker: Tracker) -> str:
    """Run the jobs, and return the cause to give for any that leaves no record."""
    fixed = [
        "hydra.mode=MULTIRUN",
        f"hydra.sweep.dir={quoted(sweep.folder.path)}",
        "hydra.job.chdir=false",  # The table and the store are found from the working folder.
        *(["hydra.sweeper.params=null"] if is_grid(config) else []),  # They are among the overrides.
    ]
    try:
        # `hydra.main` would parse the command line again, and its parser fails from Python 3.14 on.
        with _adapted_to(config), initialized(job_name="sweep") as hydra:
            hydra.multirun("config", partial(_job, sweep, swept, tracker), [*overrides, *fixed])
    except RuntimeError as failure:  # such as joblib's, when one of its processes is killed
        if not is_grid(config):
            raise InputError(f"The launcher stopped. {one_line(failure)}") from None
        return f"The launcher stopped. {one_line(failure)}"
    return KILLED


def _is_sequential(config: DictConfig) -> bool:
    """Whether the jobs run one after another, in this process."""
    return bool(config.hydra.launcher._target_.endswith("BasicLauncher"))


def _adapted_to(config: DictConfig) -> AbstractContextManager[object]:
    if "submitit" in config.hydra.launcher._target_:
        return _outliving_killed_jobs()
    return _composing_once() if _is_sequential(config) else nullcontext()


def _composing_once() -> AbstractContextManager[object]:
    """Hydra composes each job's config to check it, and again to run it. Each time takes as long as a small fit."""
    usual, checked = ConfigLoaderImpl.load_sweep_config, dict[tuple[str, ...], DictConfig]()

    def load_sweep_config(self: ConfigLoaderImpl, master_config: DictConfig, sweep_overrides: list[str]) -> DictConfig:
        if (key := tuple(sweep_overrides)) in checked:
            return checked.pop(key)
        return checked.setdefault(key, usual(self, master_config, sweep_overrides))

    return patch.object(ConfigLoaderImpl, "load_sweep_config", load_sweep_config)


@contextmanager
def _outliving_killed_jobs() -> Iterator[None]:
    """Hydra's submitit launcher raises at the first job without a result, while the others are still running."""
    import submitit

    usual = submitit.Job.results

    def results(job: submitit.Job[Any]) -> list[Any]:
        try:
            return usual(job)
        except submitit.core.utils.UncompletedJobError:
            return [JobReturn(status=JobStatus.COMPLETED)]

    with patch.object(submitit.Job, "results", results):
        yield


def _job(sweep: Sweep, swept: list[str], tracker: Tracker, config: DictConfig) -> float:
    """Returns the validation score, for a sweeper plugin to maximise."""
    show_warnings_plainly()
    place, settings = HydraConfig.get(), plain(config)
    overrides, folder = list(place.overrides.task), RunFolder(Path(place.runtime.output_dir))
    if folder.path.resolve() == sweep.folder.path.resolve():
        tracker = Tracker()  # A child would wait for ever for this folder's lock, which the sweep holds.
    with folder.locked():
        error = _run_experiment(sweep, settings, folder)
        finish(sweep, Job(place.job.num, _name(overrides, swept), overrides, error, folder), settings, tracker)
        score = FAILED_SCORE if error else folder.read("metrics.json")["valid_reference_cosine"]
    gc.collect(0)  # The program seldom collects by itself, and a job's garbage may hold a table.
    return score


def _run_experiment(sweep: Sweep, settings: dict[str, Any], folder: RunFolder) -> str | None:
    """The cause of its failure, if it fails."""
    with without_sklearn(), redirect_stdout(io.StringIO()):
        from cosboost.workflow import experiment
        from cosboost.workflow.stages.load import load_cached

        try:
            experiment.run(settings, folder.path, partial(load_cached, sweep.table_cache))
        except Exception as failure:  # The other jobs go on.
            return one_line(failure)
    return None


def _record_lost_jobs(sweep: Sweep, overrides: list[str], swept: list[str], cause: str, tracker: Tracker) -> None:
    recorded = {job.number for job in sweep.jobs()}
    for number, own in enumerate(expanded(overrides)):
        if number not in recorded:
            job = Job(number, _name(own, swept), own, cause, RunFolder(sweep.folder / str(number)))
            finish(sweep, job, plain(composed(own)), tracker)


def finish(sweep: Sweep, job: Job, settings: dict[str, Any], tracker: Tracker) -> None:
    """Record a job in the sweep's folder, on the screen and, while the next job runs, in MLflow."""
    sweep.record(job)
    if job.error:
        print(f"{job.name}: failed: {job.error}", flush=True)
        tracker.send(log_or_say, runs.log_failure, settings, job.name, sweep.parent, job.error)
    else:
        score = job.folder.read("metrics.json")["valid_reference_cosine"]
        print(f"{job.name}: {score:.4f} on validation rows", flush=True)
        digest = runs.result_hash(job.folder, settings)
        tracker.send(log_or_say, runs.log_job, job.folder, settings, job.name, sweep.parent, digest)


def log_or_say(log: Callable[..., None], *arguments: Any) -> None:
    try:
        log(*arguments)
    except Exception as failure:  # The other jobs go on.
        print(f"error: {one_line(failure)}", file=sys.stderr, flush=True)


def _name(overrides: list[str], swept: list[str]) -> str:
    return " ".join(line for line in overrides if line.lstrip("+").partition("=")[0] in swept) or "default"
