"""`cosboost stage`: what dvc.yaml calls. Each stage reads only the sections of params.yaml that its entry lists."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omegaconf import OmegaConf

from cosboost.errors import InputError
from cosboost.workflow import project
from cosboost.workflow.runs.folder import RunFolder

if TYPE_CHECKING:
    from cosboost.workflow.config import Config
    from cosboost.workflow.data.dataset import Dataset

PARAMS = Path("params.yaml")
FOLDER = RunFolder(Path("artifacts"))


def stage(name: str) -> None:
    """Each stage imports what it needs when it runs, since DVC starts a process for each."""
    stages = (_configure, _load, _fit_scaler, _train, _evaluate, _track)
    {function.__name__.removeprefix("_"): function for function in stages}[name]()


def _configure() -> None:
    """`dvc repro` does not compose conf/ itself, and it cannot follow a path that a param names."""
    if "DVC_EXP_BASELINE_REV" not in os.environ:  # `dvc exp run` has composed it, with its -S overrides.
        from cosboost.cli.config import composed, plain

        RunFolder(PARAMS.parent).write(PARAMS.name, OmegaConf.to_yaml(plain(composed([]))))
    data = _params()["data"]
    FOLDER.write("data.sha256", project.data_hash(data["path"], data["test_path"]) + "\n")
    FOLDER.write("code.sha256", project.code_hash() + "\n")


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

    print(f"\n{result_table(FOLDER.read('metrics.json'))}\n")
    FOLDER.write("config.yaml", PARAMS.read_text("utf-8"))
    track(FOLDER.path, f"dvc {os.environ.get('DVC_EXP_NAME', 'repro')}")


def _config() -> "Config":
    from cosboost.workflow.config import Config, parse

    config = parse(Config, _params())
    if config.model.dask:
        raise InputError("model.dask trains without a copy of the table, which DVC's stages need. Use cosboost run.")
    return config


def _dataset() -> "Dataset":
    from cosboost.workflow.data.dataset import Dataset

    return Dataset.load(FOLDER / "dataset")


def _params() -> Any:
    if not PARAMS.is_file():
        raise InputError("There is no params.yaml here. Run `dvc repro` in a project's top folder.")
    return OmegaConf.to_container(OmegaConf.load(PARAMS))
