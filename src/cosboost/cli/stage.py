"""`cosboost stage`: what dvc.yaml calls. Each stage reads only the sections of params.yaml that its entry lists."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from cosboost.cli.imports import without_sklearn
from cosboost.cli.params import PARAMS, read_params, update_params
from cosboost.errors import InputError
from cosboost.workflow import project
from cosboost.workflow.runs.folder import RunFolder

if TYPE_CHECKING:
    from cosboost.workflow.config import Config
    from cosboost.workflow.data.dataset import Dataset

FOLDER = RunFolder(Path("artifacts"))


def stage(name: str) -> None:
    """Each stage imports what it needs when it runs, since DVC starts a process for each."""
    stages = (_configure, _load, _fit_scaler, _train, _evaluate, _track)
    with without_sklearn():
        {function.__name__.removeprefix("_"): function for function in stages}[name]()


def _configure() -> None:
    """`dvc repro` does not compose conf/ itself, and it cannot follow a path that a param names."""
    update_params()
    data = read_params()["data"]
    for path in filter(None, (data["path"], data["test_path"])):
        _pull_if_missing(Path(path))
    FOLDER.write("data.sha256", project.data_hash(data["path"], data["test_path"]) + "\n")
    FOLDER.write("code.sha256", project.code_hash() + "\n")


def _pull_if_missing(table: Path) -> None:
    """dvc.yaml cannot name the table, so `dvc repro --pull` does not know that it needs it."""
    if table.exists() or not any(Path(f"{path}.dvc").is_file() for path in (table, *table.parents[:-1])):
        return
    print(f"Pulling {table}", flush=True)
    done = subprocess.run([sys.executable, "-m", "dvc", "pull", str(table)], capture_output=True, text=True)
    if not table.exists():
        raise InputError(f"{table} is kept by DVC, and could not be pulled. Check `dvc remote list`. {done.stderr}")


def _load() -> None:
    from cosboost.workflow.stages.load import load

    config = _config()
    dataset = load(config.data, config.split)
    print(*dataset.facts.summary, sep="\n")
    FOLDER.reopen()
    dataset.save(FOLDER / "dataset")


def _fit_scaler() -> None:
    from cosboost.workflow.stages.fit_scaler import fit_scaler

    config = _config()
    FOLDER.save_scalings(fit_scaler(_dataset(), config.scaler, config.weights))


def _train() -> None:
    from cosboost.workflow.stages.train import train

    config = _config()
    FOLDER.save_trained(train(_dataset(), FOLDER.scalings(), config.objective, config.model))


def _evaluate() -> None:
    from cosboost.workflow.reports.run_report import write_report
    from cosboost.workflow.stages.evaluate import evaluate

    config, trained = _config(), FOLDER.trained()
    write_report(FOLDER, evaluate(_dataset(), FOLDER.scalings(), trained, config.evaluate), trained.model)


def _track() -> None:
    from cosboost.cli.track import track
    from cosboost.workflow.reports.summary import result_table

    print(f"\n{result_table(FOLDER)}\n")
    FOLDER.save_config(PARAMS.read_text("utf-8"))
    first = FOLDER / "data.sha256"  # Every `dvc repro` begins by writing it. A link to the cache has an older mtime.
    span = (first.lstat().st_ctime, time.time()) if first.exists() else None
    track(FOLDER.path, f"dvc {os.environ.get('DVC_EXP_NAME', 'repro')}", span)


def _config() -> "Config":
    from cosboost.workflow.config import Config, parse

    config = parse(Config, read_params())
    if config.model.dask:
        raise InputError("model.dask trains without a copy of the table, which DVC's stages need. Use cosboost run.")
    return config


def _dataset() -> "Dataset":
    from cosboost.workflow.data.dataset import Dataset

    return Dataset.load(FOLDER / "dataset")
