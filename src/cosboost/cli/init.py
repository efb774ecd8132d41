"""`cosboost init`: a git + DVC project of the user's own."""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from cosboost.cli.config import composed, data_settings, plain
from cosboost.errors import InputError
from cosboost.workflow import project

IGNORED = ("/artifacts/", "/outputs/", "/multirun/", "/dvc_plots/", "/mlflow.db*", "/mlartifacts/", ".partial-*")
CREATED = ("conf", "dvc.yaml", "dvc.lock", "params.yaml", ".dvc", "artifacts")


def init(folder: Path, data: Path | None, targets: str | None, overrides: list[str]) -> None:
    if (data is None) != (targets is None) or (overrides and data is None):
        raise InputError("--data and --targets go together, as in --data my.csv --targets a,b,c.")
    tables = {name: project.SHIPPED / name for name in project.EXAMPLES}
    own: dict[str, Any] = {}
    if data and targets:
        own = (
            {"targets": [name.strip() for name in targets.split(",")]} | data_settings(overrides) | {"path": str(data)}
        )
        _check_table(own)
        tables = {}
        for key in filter(own.get, ("path", "test_path")):
            source = Path(own[key])
            own[key] = f"data/test-{source.name}" if f"data/{source.name}" in tables else f"data/{source.name}"
            tables[own[key]] = source
    tables = {name: source for name, source in tables.items() if source.resolve() != (folder / name).resolve()}
    if taken := [name for name in (*CREATED, *tables) if (folder / name).exists()]:
        raise InputError(f"{folder / taken[0]} exists, and init overwrites nothing. Choose another folder.")
    if not shutil.which("git"):
        raise InputError("git is not installed, and DVC experiments need it. Install git.")

    shutil.copytree(project.SHIPPED / "conf", folder / "conf", copy_function=shutil.copyfile)
    shutil.copyfile(next(project.SHIPPED.glob("dvc.yaml*")), folder / "dvc.yaml")
    (folder / "data").mkdir(exist_ok=True)
    for name, source in tables.items():
        (shutil.copytree if source.is_dir() else shutil.copyfile)(source, folder / name)
    if own:
        _use_table(folder / "conf", own)
    _make_repository(folder)
    print(f"Made a project in {folder}. Run it there with: dvc repro")
    print("`dvc exp run` also needs a first commit: git add -A && git commit -m start")


def _check_table(own: dict[str, Any]) -> None:
    """A mistake should show before anything is written."""
    from cosboost.workflow.config import DataConfig, SplitConfig, parse
    from cosboost.workflow.stages.load import load

    defaults = plain(composed(["data=table"]))
    dataset = load(parse(DataConfig, defaults["data"] | own, "data"), parse(SplitConfig, defaults["split"], "split"))
    print(*dataset.facts.summary, sep="\n")


def _use_table(conf: Path, own: dict[str, Any]) -> None:
    for example in (
        "data/nyc_weather_change",
        "data/flights",
        "weights/wind",
        "weights/temperature",
        "experiment/wind_direction",
    ):
        (conf / f"{example}.yaml").unlink()
    (conf / "data" / "own.yaml").write_text(OmegaConf.to_yaml({"defaults": ["table", "_self_"]} | own), "utf-8")
    config = conf / "config.yaml"
    config.write_text(config.read_text("utf-8").replace("data: nyc_weather_change", "data: own"), "utf-8")


def _make_repository(folder: Path) -> None:
    def call(*command: str) -> None:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise InputError(f"`{' '.join(command)}` failed in {folder}: {done.stderr}")

    if not (folder / ".git").exists():
        call("git", "init", "--quiet")
    with (folder / ".gitignore").open("a", encoding="utf-8") as file:
        file.write("\n" * bool(file.tell()) + "\n".join(IGNORED) + "\n")
    # This is what `dvc init` writes, but that command reports itself before its analytics can be turned off.
    (folder / ".dvc").mkdir()
    (folder / ".dvc" / ".gitignore").write_text("/config.local\n/tmp\n/cache\n")
    shutil.copyfile(next(project.SHIPPED.glob("*dvc*/config")), folder / ".dvc" / "config")
    call(sys.executable, "-m", "cosboost", "stage", "configure")
