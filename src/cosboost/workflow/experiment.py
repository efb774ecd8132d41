"""The four stages as they write a run folder. DVC calls them one by one, and `run` all in a row."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock

from cosboost.errors import InputError
from cosboost.scalers import TargetScaler
from cosboost.workflow import evaluation, fitting, loading
from cosboost.workflow.dataset import Dataset
from cosboost.workflow.fitting import Fitted
from cosboost.workflow.run_folder import RESULTS, RunFolder
from cosboost.workflow.settings import Data, Evaluate, Model, Objective, Scaler, Settings, Split, Weights, parse

Load = Callable[[Data, Split], Dataset]


def run(config: Mapping[str, Any], folder: str | Path, load: Load = loading.load) -> dict[str, float]:
    """Run the experiment that a resolved config, such as params.yaml, describes. Returns its metrics."""
    settings, final = parse(Settings, config), RunFolder(Path(folder))
    ours = any((final / name).exists() for name in ("details.json", ".unfinished"))
    if not ours and (taken := [name for name in RESULTS if (final / name).exists()]):
        raise InputError(f"{final / taken[0]} exists and is not from a run. Choose another folder for this one.")
    # An earlier result stays whole until this one is, and a model that was trained outlives any later failure.
    work = RunFolder(final / ".unfinished")
    final.path.mkdir(parents=True, exist_ok=True)
    with FileLock(final / ".lock"):
        shutil.rmtree(work.path, ignore_errors=True)
        if settings.model.dask:
            from cosboost.workflow.cluster.driver import run_on_dask

            run_on_dask(settings, work)
        else:
            dataset = load(settings.data, settings.split)
            print(*dataset.facts["summary"], sep="\n")
            scalers = fit_scaler(work, dataset, settings.scaler, settings.weights)
            fitted = train(work, dataset, scalers, settings.objective, settings.model)
            evaluate(work, dataset, scalers, fitted, settings.evaluate)
        work.write("config.yaml", yaml.safe_dump(settings.model_dump(mode="json"), allow_unicode=True, sort_keys=False))
        final.take_over(work)
    return final.read("metrics.json")


def fit_scaler(folder: RunFolder, dataset: Dataset, scaler: Scaler, weights: Weights) -> list[TargetScaler]:
    scalers = fitting.fit_scaler(dataset, scaler, weights)
    folder.reopen()
    folder.save_scalers(scalers)
    return scalers


def train(
    folder: RunFolder, dataset: Dataset, scalers: list[TargetScaler], objective: Objective, model: Model
) -> Fitted:
    fitted = fitting.train(dataset, scalers, objective, model)
    folder.reopen()
    folder.save_fitted(fitted)
    return fitted


def evaluate(
    folder: RunFolder, dataset: Dataset, scalers: list[TargetScaler], fitted: Fitted, settings: Evaluate
) -> None:
    from cosboost.workflow.reports.run_report import write_report  # matplotlib takes half a second to import

    write_report(folder, evaluation.evaluate(dataset, scalers, fitted, settings), fitted.model)
