"""A sweep's folder: `sweep.json`, and a run folder with a `job.json` for each job."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cosboost.errors import InputError
from cosboost.workflow import project
from cosboost.workflow.runs.folder import RunFolder

JOB_KEYS = ("number", "name", "overrides", "error", "parent")


@dataclass(frozen=True)
class Job:
    number: int
    name: str
    overrides: list[str]
    error: str | None
    folder: RunFolder


@dataclass(frozen=True)
class Sweep:
    folder: RunFolder
    parent: str  # the MLflow run, which also tells this sweep's jobs from an earlier one's in the same folder

    @staticmethod
    def refuse_others(folder: RunFolder) -> None:
        """Stop if a sweep in this folder would replace a file that no sweep wrote."""
        is_sweep = folder.holds("sweep.json", "parent")
        taken = [] if is_sweep else [folder / "sweep.json", folder / "multirun.yaml"]  # Hydra writes the second.
        taken += [] if _latest().holds("latest.json", "path") else [_latest() / "latest.json"]
        for path in filter(os.path.lexists, taken):
            raise InputError(f"{path} is not from a sweep of cosboost's, and would be lost. Move it.")

    @classmethod
    def begin(cls, folder: RunFolder, parent: str) -> "Sweep":
        sweep = cls(folder, parent)
        sweep.clear_table_cache()
        sweep.folder.write("sweep.json", {"parent": parent})
        path, root = folder.path.absolute(), project.root()
        _latest().write("latest.json", {"path": str(path.relative_to(root) if path.is_relative_to(root) else path)})
        return sweep

    @classmethod
    def open(cls, path: Path | None) -> "Sweep":
        """The sweep in `path`, or the project's latest."""
        if path is None and _latest().holds("latest.json", "path"):
            path = project.root() / _latest().read("latest.json")["path"]
        if path is None or not RunFolder(path).holds("sweep.json", "parent"):
            raise InputError(
                f"There is no sweep in {path or project.root()}. Make one with cosboost run -m, as in its --help."
            )
        return cls(RunFolder(path), RunFolder(path).read("sweep.json")["parent"])

    def record(self, job: Job) -> None:
        if os.path.lexists(job.folder / "job.json") and not job.folder.holds("job.json", *JOB_KEYS):
            raise InputError(
                f"{job.folder / 'job.json'} is not from a sweep of cosboost's, and would be lost. Move it."
            )
        saved: dict[str, Any] = {"name": job.name, "overrides": job.overrides, "error": job.error}
        job.folder.write("job.json", saved | {"number": job.number, "parent": self.parent})

    def record_trials(self, trials: list[dict[str, Any]]) -> None:
        """The settings and score of each trial of a search, the default first. Only some of them become jobs."""
        self.folder.write("sweep.json", {"parent": self.parent, "trials": trials})

    @property
    def n_trials(self) -> int:
        """0 unless the sweep is a search."""
        return len(self.folder.read("sweep.json").get("trials", ()))

    def jobs(self) -> list[Job]:
        # rglob does not follow links, and a job's folder may be one.
        files = {*self.folder.path.rglob("job.json"), *self.folder.path.glob("*/job.json")}
        folders = [RunFolder(file.parent) for file in files]
        saved = [(folder.read("job.json"), folder) for folder in folders if folder.holds("job.json", *JOB_KEYS)]
        jobs = [
            Job(job["number"], job["name"], job["overrides"], job["error"], folder)
            for job, folder in saved
            if job["parent"] == self.parent
        ]
        return sorted(jobs, key=lambda job: job.number)

    @property
    def table_cache(self) -> Path:
        return self.folder / ".cosboost-tables"

    def clear_table_cache(self) -> None:
        shutil.rmtree(self.table_cache, ignore_errors=True)


def _latest() -> RunFolder:
    return RunFolder(project.root() / "multirun")
