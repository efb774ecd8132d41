"""`cosboost stage`: what dvc.yaml calls. Each stage reads only the sections of params.yaml that its entry lists."""

import os
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from cosboost.errors import InputError
from cosboost.workflow import project
from cosboost.workflow.run_folder import RunFolder

PARAMS = Path("params.yaml")
FOLDER = RunFolder(Path("artifacts"))


def stage(name: str) -> None:
    if name == "configure":
        _configure()
    elif name == "track":
        _track()
    else:
        _compute(name, _params())


def _configure() -> None:
    """`dvc repro` does not compose conf/ itself, and it cannot follow a path that a param names."""
    if "DVC_EXP_BASELINE_REV" not in os.environ:  # `dvc exp run` has composed it, with its -S overrides.
        from cosboost.cli.config import composed, plain

        RunFolder(PARAMS.parent).write(PARAMS.name, OmegaConf.to_yaml(plain(composed([]))))
    data = _params()["data"]
    FOLDER.write("data.sha256", project.data_hash(data["path"], data["test_path"]) + "\n")
    FOLDER.write("code.sha256", project.code_hash() + "\n")


def _compute(name: str, params: dict[str, Any]) -> None:
    from cosboost.workflow import experiment, loading, settings
    from cosboost.workflow.dataset import Dataset

    given = settings.parse(settings.Settings, params)
    if given.model.dask:
        raise InputError("model.dask trains without a copy of the table, which DVC's stages need. Use cosboost run.")
    if name == "load":
        dataset = loading.load(given.data, given.split)
        print(*dataset.facts["summary"], sep="\n")
        FOLDER.reopen()
        dataset.save(FOLDER / "dataset")
        return
    dataset = Dataset.load(FOLDER / "dataset")
    if name == "fit_scaler":
        experiment.fit_scaler(FOLDER, dataset, given.scaler, given.weights)
    elif name == "train":
        experiment.train(FOLDER, dataset, FOLDER.scalers(), given.objective, given.model)
    else:
        experiment.evaluate(FOLDER, dataset, FOLDER.scalers(), FOLDER.fitted(), given.evaluate)


def _track() -> None:
    from cosboost.cli.track import track
    from cosboost.workflow.summary import result_table

    print(f"\n{result_table(FOLDER.read('metrics.json'))}\n")
    FOLDER.write("config.yaml", PARAMS.read_text("utf-8"))
    track(FOLDER.path, f"dvc {os.environ.get('DVC_EXP_NAME', 'repro')}")


def _params() -> Any:
    if not PARAMS.is_file():
        raise InputError("There is no params.yaml here. Run `dvc repro` in a project's top folder.")
    return OmegaConf.to_container(OmegaConf.load(PARAMS))
