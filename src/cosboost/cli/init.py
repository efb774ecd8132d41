"""`cosboost init`: a git + DVC project of the user's own."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cosboost.cli.config import data_settings
from cosboost.cli.project_config import write_config
from cosboost.errors import InputError
from cosboost.workflow import project

IGNORED = (
    "/artifacts/",
    "/outputs/",
    "/multirun/",
    "/dvc_plots/",
    "/mlflow.db*",
    "/mlartifacts/",
    ".partial-*",
    ".*.cosboost",
    ".cosboost.lock",
)
CREATED = ("conf", "dvc.yaml", "dvc.lock", "params.yaml", ".dvc", "artifacts")


def init(folder: Path, data: Path | None, targets: str | None, overrides: list[str]) -> None:
    of_data = [line for line in overrides if re.match(r"[+~]*data\b", line)]
    if (data is None) != (targets is None) or (of_data and data is None):
        raise InputError("--data and --targets go together, as in --data my.csv --targets a,b,c.")
    tables = {name: project.SHIPPED / name for name in project.EXAMPLES}
    given: dict[str, Any] = {}
    own: dict[str, Any] = {}
    if data and targets:
        given = (
            {"targets": [name.strip() for name in targets.split(",")]} | data_settings(of_data) | {"path": str(data)}
        )
        own, tables = dict(given), {}
        for key in filter(own.get, ("path", "test_path")):
            source = Path(own[key])
            own[key] = f"data/test-{source.name}" if f"data/{source.name}" in tables else f"data/{source.name}"
            tables[own[key]] = source
    others = [line for line in overrides if line not in of_data]
    _check(given, others)
    tables = {name: source for name, source in tables.items() if source.resolve() != (folder / name).resolve()}
    if taken := [name for name in (*CREATED, *tables) if os.path.lexists(folder / name)]:
        raise InputError(f"{folder / taken[0]} exists, and init overwrites nothing. Choose another folder.")
    if not shutil.which("git"):
        raise InputError("git is not installed, and DVC experiments need it. Install git.")

    write_config(folder.absolute() / "conf", own, others)
    shutil.copyfile(next(project.SHIPPED.glob("dvc.yaml*")), folder / "dvc.yaml")
    (folder / "data").mkdir(exist_ok=True)
    for name, source in tables.items():
        (shutil.copytree if source.is_dir() else shutil.copyfile)(source, folder / name)
    _make_repository(folder)
    print(f"Made a project in {folder}. Run it there with: dvc repro")
    print("`dvc exp run` also needs a first commit: git add -A && git commit -m start")


def _check(table: dict[str, Any], overrides: list[str]) -> None:
    """A mistake should show before anything is written."""
    from cosboost.workflow.config import Config, parse
    from cosboost.workflow.stages.fit_scaler import fit_scaler
    from cosboost.workflow.stages.load import load

    with TemporaryDirectory() as scratch:
        config = parse(Config, write_config(Path(scratch, "conf"), table, overrides))
    if table:
        dataset = load(config.data, config.split)
        print(*dataset.facts.summary, sep="\n")
        fit_scaler(dataset, config.scaler, config.weights)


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
