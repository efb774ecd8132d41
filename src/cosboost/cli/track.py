"""`cosboost track`."""

from pathlib import Path

import yaml

from cosboost.workflow.runs.folder import RunFolder, Span
from cosboost.workflow.tracking import runs


def track(folder: Path, name: str | None = None, span: Span | None = None) -> None:
    run = RunFolder(folder)
    run.read("metrics.json")
    with run.locked():
        run.refuse_mixed()
        config = yaml.safe_load((run / "config.yaml").read_bytes())
        logged = runs.log_once(run, config, name or folder.absolute().name, span)
    print("Logged to MLflow (see it with: cosboost ui)." if logged else "MLflow already holds this run.")
