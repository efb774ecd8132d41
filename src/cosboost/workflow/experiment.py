"""The four stages in a row, writing one run folder. Under DVC, `cli/stage.py` calls them one by one instead."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import yaml

from cosboost.workflow.config import Config, DataConfig, SplitConfig, parse
from cosboost.workflow.data.dataset import Dataset
from cosboost.workflow.reports.run_report import write_report
from cosboost.workflow.runs.folder import SPAN, RunFolder
from cosboost.workflow.stages.evaluate import evaluate
from cosboost.workflow.stages.fit_scaler import fit_scaler
from cosboost.workflow.stages.load import load
from cosboost.workflow.stages.train import train

Loader = Callable[[DataConfig, SplitConfig], Dataset]


def run(config: Mapping[str, Any], folder: str | Path, load: Loader = load) -> dict[str, float]:
    """Run one experiment, without logging it to MLflow.

    Parameters
    ----------
    config : dict
        A resolved config, such as the content of params.yaml.
    folder : str or path-like
        The run folder to write. An earlier run in it is replaced once this one is whole.
    load : callable, default=the load stage
        Sweeps pass one that reads each table only once.

    Returns
    -------
    metrics : dict
        The content of the folder's metrics.json.
    """
    parsed, final = parse(Config, config), RunFolder(Path(folder))
    with final.replacing() as draft:
        started = time.time()
        if parsed.model.dask:
            from cosboost.workflow.dask.driver import run_on_dask

            run_on_dask(parsed, draft)
        else:
            _run_stages(parsed, load(parsed.data, parsed.split), draft)
        draft.write("config.yaml", yaml.safe_dump(parsed.model_dump(mode="json"), allow_unicode=True, sort_keys=False))
        draft.write(SPAN, [started, time.time()])
        return draft.read("metrics.json")  # Once the block ends, another run may replace the folder.


def _run_stages(config: Config, dataset: Dataset, folder: RunFolder) -> None:
    print(*dataset.facts.summary, sep="\n")
    scalings = fit_scaler(dataset, config.scaler, config.weights)
    folder.save_scalings(scalings)
    trained = train(dataset, scalings, config.objective, config.model)
    folder.save_trained(trained)
    write_report(folder, evaluate(dataset, scalings, trained, config.evaluate), trained.model)
