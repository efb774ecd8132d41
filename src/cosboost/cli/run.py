"""`cosboost run`: one experiment, or a sweep through Hydra's launcher."""

from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import ChoiceSweep, Override, RangeSweep
from omegaconf import DictConfig, OmegaConf

from cosboost.cli.config import composed, config_folder, is_grid, parsed, plain
from cosboost.cli.imports import without_sklearn
from cosboost.cli.sweep import run_sweep
from cosboost.workflow.reports.summary import result_table
from cosboost.workflow.runs.folder import RunFolder
from cosboost.workflow.tracking import pages, runs
from cosboost.workflow.tracking.tracker import Tracker, start_tracker


def run(overrides: list[str], multirun: bool, show: bool) -> None:
    given = _with_sweeper_params(parsed(overrides)) if multirun else parsed(overrides)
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
    with start_tracker() as tracker:
        if multirun:
            keys = [o.key_or_group for o in swept] + ([] if is_grid(config) else _plugin_keys(config))
            run_sweep([o.input_line or "" for o in given], list(dict.fromkeys(keys)), config, tracker)
        else:
            _run_once(settings, config, tracker)


def _run_once(settings: dict[str, Any], config: DictConfig, tracker: Tracker) -> None:
    folder = RunFolder(Path(config.hydra.run.dir))
    with folder.locked():  # until it is logged, or a run that waits for the folder would replace it first
        with without_sklearn():
            from cosboost.workflow import experiment

            experiment.run(settings, folder.path)
        print(f"\n{result_table(folder)}\n\nRun folder: {folder.path}", flush=True)
        run_id = tracker.call(runs.log_run, folder, settings, pages.run_name(config.hydra.overrides.task))
    print(f"MLflow run: {run_id} (see it with: cosboost ui)")


def _with_sweeper_params(given: list[Override]) -> list[Override]:
    """The overrides, after those in hydra.sweeper.params that they do not replace."""
    config = composed(_first_job(given, [o for o in given if o.is_sweep_override()]), with_hydra=True)
    params = (config.hydra.sweeper.params or {}) if is_grid(config) else {}
    keys = {override.key_or_group for override in given}
    return [
        o for o in parsed([f"{key}={value}" for key, value in params.items()]) if o.key_or_group not in keys
    ] + given


def _plugin_keys(config: DictConfig) -> list[str]:
    """The settings that a sweeper plugin varies, by which its jobs are named."""
    return [key.lstrip("+") for key in config.hydra.sweeper.get("params") or {}]


def _first_job(given: list[Override], swept: list[Override]) -> list[str]:
    return [line for o in given for line in (_choices(o)[:1] if o in swept else [o.input_line or ""])]


def _choices(override: Override) -> list[str]:
    """A swept override's values, one by one. A glob has none here, because only Hydra can expand it."""
    values = override.sweep_string_iterator() if isinstance(override.value(), ChoiceSweep | RangeSweep) else ()
    return [f"{override.get_key_element()}={value}" for value in values]
