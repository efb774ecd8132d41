"""A sweep's folder: `sweep.json`, and a run folder with a `job.json` for each job."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cosboost.errors import InputError
from cosboost.workflow import project
from cosboost.workflow.runs.folder import RunFolder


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
        sweep.clear_table_cache()
        sweep.folder.write("sweep.json", {"parent": parent})
        path, root = path.absolute(), project.root()
        _latest().write("latest.json", {"path": str(path.relative_to(root) if path.is_relative_to(root) else path)})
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

    @property
    def table_cache(self) -> Path:
        return self.folder / ".tables"

    def clear_table_cache(self) -> None:
        shutil.rmtree(self.table_cache, ignore_errors=True)


def _latest() -> RunFolder:
    return RunFolder(project.root() / "multirun")
