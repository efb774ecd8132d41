"""`cosboost run`: one experiment, or a sweep through Hydra's launcher."""

import io
import os
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import ChoiceSweep, Override, RangeSweep
from omegaconf import DictConfig, OmegaConf

from cosboost.cli.config import composed, config_folder, explained, parsed, plain, quoted
from cosboost.cli.main import one_line, show_warnings_plainly
from cosboost.errors import InputError
from cosboost.workflow.reports.summary import result_table
from cosboost.workflow.runs.folder import RunFolder
from cosboost.workflow.runs.sweeps import Job, Sweep
from cosboost.workflow.tracking import runs, store


def run(overrides: list[str], multirun: bool, show: bool) -> None:
    given = parsed(overrides)
    swept = [override for override in given if multirun and override.is_sweep_override()]
    config = composed(_first_job(given, swept), with_hydra=True)
    for override in swept:  # A misspelt option should stop a sweep before it begins.
        for choice in _choices(override)[1:] if "." not in override.key_or_group else ():
            composed([*_first_job([other for other in given if other is not override], swept), choice])
    settings = plain(config)
    if show:
        print(OmegaConf.to_yaml(settings), end="")
        return
    own = config_folder().parent == Path.cwd()
    print("Config: ./conf" if own else "Config: the packaged one, as there is no ./conf/config.yaml")
    if multirun:
        _sweep([override.input_line or "" for override in given], [o.key_or_group for o in swept], config)
        return
    from cosboost.workflow import experiment

    folder = RunFolder(Path(config.hydra.run.dir))
    print(f"\n{result_table(experiment.run(settings, folder.path))}\n\nRun folder: {folder.path}")
    run_id = runs.log_run(folder, settings, " ".join(config.hydra.overrides.task) or "default")
    print(f"MLflow run: {run_id} (see it with: cosboost ui)")


def _first_job(given: list[Override], swept: list[Override]) -> list[str]:
    return [line for o in given for line in (_choices(o)[:1] if o in swept else [o.input_line or ""])]


def _choices(override: Override) -> list[str]:
    """A swept override's values, one by one. A glob has none here, because only Hydra can expand it."""
    values = override.sweep_string_iterator() if isinstance(override.value(), ChoiceSweep | RangeSweep) else ()
    return [f"{override.get_key_element()}={value}" for value in values]


def _sweep(overrides: list[str], swept: list[str], config: DictConfig) -> None:
    from cosboost.cli.compare import report

    if "slurm" in config.hydra.launcher._target_.lower() and (store.server_uri() or "sqlite").startswith("sqlite"):
        raise InputError(
            "A Slurm sweep cannot log to an SQLite store, whose locks do not hold across machines. "
            "Set MLFLOW_TRACKING_URI to a tracking server."
        )
    path = Path(config.hydra.sweep.dir).absolute()
    sweep = Sweep.begin(path, runs.begin_sweep(f"sweep {' × '.join(swept)}"))
    status = "FAILED"
    try:
        others = [line for line in overrides if not line.startswith("hydra.sweep.dir=")]
        sys.argv = ["cosboost", "--multirun", *others, f"hydra.sweep.dir={quoted(path)}"]
        os.environ["HYDRA_FULL_ERROR"] = "1"  # or Hydra prints errors itself, with a traceback
        with explained():
            hydra.main(str(config_folder()), "config", version_base=None)(_job_of(sweep, swept))()
        jobs = sweep.jobs()
        failed = [job for job in jobs if job.error]
        if len(failed) < len(jobs):
            status = "FINISHED"
            try:
                report(sweep)
            except InputError as refusal:
                print(f"Not ranked: {refusal}")
    finally:
        sweep.clear_table_cache()
        runs.end_sweep(sweep.parent, status)
    if failed:
        raise InputError(f"{len(failed)} of {len(jobs)} jobs failed. The first: {failed[0].error}")


def _job_of(sweep: Sweep, swept: list[str]) -> hydra.TaskFunction:
    def job(config: DictConfig) -> None:
        from cosboost.workflow import experiment
        from cosboost.workflow.stages.load import load_cached

        show_warnings_plainly()
        place, settings, error = HydraConfig.get(), plain(config), None
        overrides, folder = list(place.overrides.task), RunFolder(Path(place.runtime.output_dir))
        name = " ".join(line for line in overrides if line.lstrip("+").partition("=")[0] in swept) or "default"
        try:
            with redirect_stdout(io.StringIO()):
                metrics = experiment.run(settings, folder.path, partial(load_cached, sweep.table_cache))
        except Exception as failure:  # The other jobs go on.
            error = one_line(failure)
        sweep.record(Job(name, overrides, error, folder), place.job.num)
        outcome = f"failed: {error}" if error else f"{metrics['valid_reference_cosine']:.4f} on validation rows"
        print(f"{name}: {outcome}", flush=True)
        try:
            if error:
                runs.log_failure(settings, name, sweep.parent, error)
            else:
                runs.log_run(folder, settings, name, sweep.parent)
        except InputError as failure:
            print(f"error: {failure}", file=sys.stderr)

    return job
