"""A sweep's folder: `sweep.json`, and a run folder with a `job.json` for each job."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from cosboost.errors import InputError
from cosboost.workflow import project
from cosboost.workflow.run_folder import RunFolder

if TYPE_CHECKING:
    from cosboost.workflow.dataset import Dataset
    from cosboost.workflow.settings import Data, Split


@dataclass(frozen=True)
class Job:
    name: str
    overrides: list[str]
    error: str | None
    folder: RunFolder


@dataclass(frozen=True)
class Sweep:
    folder: RunFolder
    parent: str  # the MLflow run, which also tells this sweep's jobs from an earlier one's in the same folder

    @classmethod
    def begin(cls, path: Path, parent: str) -> "Sweep":
        sweep = cls(RunFolder(path), parent)
        sweep.forget_tables()
        sweep.folder.write("sweep.json", {"parent": parent})
        _latest().write(
            "latest.json",
            {
                "path": str(
                    path.absolute().relative_to(project.root())
                    if path.absolute().is_relative_to(project.root())
                    else path.absolute()
                )
            },
        )
        return sweep

    @classmethod
    def open(cls, path: Path | None) -> "Sweep":
        """The sweep in `path`, or the project's latest."""
        if path is None and (_latest() / "latest.json").is_file():
            path = project.root() / _latest().read("latest.json")["path"]
        if path is None or not (path / "sweep.json").is_file():
            raise InputError(
                f"There is no sweep in {path or project.root()}. Make one with cosboost run -m, as in its --help."
            )
        return cls(RunFolder(path), RunFolder(path).read("sweep.json")["parent"])

    def record(self, job: Job, number: int) -> None:
        saved: dict[str, Any] = {"name": job.name, "overrides": job.overrides, "error": job.error}
        job.folder.write("job.json", saved | {"number": number, "parent": self.parent})

    def jobs(self) -> list[Job]:
        folders = [RunFolder(file.parent) for file in self.folder.path.rglob("job.json")]
        saved = sorted(((folder.read("job.json"), folder) for folder in folders), key=lambda pair: pair[0]["number"])
        return [
            Job(job["name"], job["overrides"], job["error"], folder)
            for job, folder in saved
            if job["parent"] == self.parent
        ]

    def load(self, data: "Data", split: "Split") -> "Dataset":
        """The load stage, run once for all the jobs that share these settings, in whatever process."""
        from cosboost.workflow import loading
        from cosboost.workflow.dataset import Dataset

        path = self.folder / ".tables" / project.text_hash(data.model_dump_json(), split.model_dump_json())[:16]
        path.parent.mkdir(exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                loading.load(data, split).save(path)
        return Dataset.load(path)

    def forget_tables(self) -> None:
        shutil.rmtree(self.folder / ".tables", ignore_errors=True)


def _latest() -> RunFolder:
    return RunFolder(project.root() / "multirun")
