"""Logging run folders, failed jobs and trials as MLflow runs."""

import json
import re
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from cosboost.errors import InputError
from cosboost.workflow import project
from cosboost.workflow.runs.folder import RunFolder, Span
from cosboost.workflow.tracking import pages, store

if TYPE_CHECKING:
    from mlflow import MlflowClient


ARTIFACTS = ("scaler.json", "report.html", "metrics.json", "predictions.parquet", "plots")
MAX_KEY_LENGTH, MAX_VALUE_LENGTH = 240, 6000
OUTSIDE_MODEL_SECTION = ("scaler", "weights", "center", "objective", "scheme")  # These are logged under other names.


def log_run(
    folder: RunFolder, config: Mapping[str, Any], name: str, parent: str | None = None, span: Span | None = None
) -> str:
    from cosboost.workflow.tracking.models import log_model

    metrics, details = folder.read("metrics.json"), folder.read("details.json")
    tags = {"data_hash": details["data_hash"], "result_hash": result_hash(folder, config)}
    tags |= {"learnt_from": folder.learnt_from} if folder.learnt_from else {}
    tags[pages.DESCRIPTION] = pages.run_description(metrics, folder.learnt_from)
    started, ended = (round(seconds * 1000) for seconds in span or folder.span or [time.time()] * 2)
    with store.connected(f"The run is safe; log it later with: cosboost track {folder.path}") as (client, experiment):
        run = create_run(client, experiment, name, parent, tags, started)
        try:
            facts = json.loads((folder / "model" / "model.json").read_bytes())["facts"]
            _log_values(client, run, config, _settings_used(folder, facts), metrics, facts["learning_curve_"])
            _log_dataset(client, run, table := Path(config["data"]["path"]), details["data_hash"])
            for file in folder.files():  # The folder may also hold files of the user's, which stay out of the store.
                top, _, inner = file.partition("/")
                if top in ARTIFACTS:
                    client.log_artifact(run, str(folder / file), top if inner else None)
            log_model(client, run, folder / "model", pages.model_name(name, table.stem))
            client.set_terminated(run, end_time=ended)
        except BaseException:
            client.set_terminated(run, "FAILED")
            raise
    return run


def log_job(folder: RunFolder, config: Mapping[str, Any], name: str, parent: str, digest: str) -> None:
    """Log a job that may have ended a while ago, if its folder still holds the result whose hash is `digest`."""
    with folder.locked():
        if not folder.is_complete or result_hash(folder, config) != digest:
            raise InputError(f"{name} is not logged: another run has replaced it in {folder.path}.")
        log_run(folder, config, name, parent)


def log_once(folder: RunFolder, config: Mapping[str, Any], name: str, span: Span | None = None) -> bool:
    """Log the run unless the store already holds the same result. True if it was logged now."""
    digest, receipt = result_hash(folder, config), store.database().with_name("mlflow.db.seen")

    def state() -> str:
        stat = store.database().stat()
        return f"{digest} {store.experiment_name()} {store.database()} {stat.st_mtime_ns} {stat.st_size}"

    # Importing MLflow would double the time of a `dvc repro` with nothing to do. An untouched store still has the run.
    own = not store.server_uri()
    if own and receipt.exists() and store.database().exists() and receipt.read_text("utf-8") == state():
        return False
    with store.connected(f"The run is safe; log it later with: cosboost track {folder.path}") as (client, experiment):
        held = client.search_runs([experiment], f"tags.result_hash = '{digest}' AND status = 'FINISHED'", max_results=1)
    if not held:
        log_run(folder, config, name, span=span)
    if own:
        receipt.write_text(state(), "utf-8")
    return not held


def log_failure(config: Mapping[str, Any], name: str, parent: str | None, cause: str) -> None:
    with store.connected() as (client, experiment):
        tags = {"error": cause[:MAX_VALUE_LENGTH], pages.DESCRIPTION: pages.failure_description([(name, cause)])}
        run = create_run(client, experiment, name, parent, tags)
        _log_values(client, run, config, {}, {}, [])
        client.set_terminated(run, "FAILED")


def log_trial(config: Mapping[str, Any], name: str, parent: str, metrics: Mapping[str, float]) -> None:
    """A trial of a search that has no run folder."""
    with store.connected() as (client, experiment):
        run = create_run(client, experiment, name, parent, {})
        _log_values(client, run, config, {}, metrics, [])
        client.set_terminated(run)


def result_hash(folder: RunFolder, config: Mapping[str, Any]) -> str:
    files = [(folder / name).read_text("utf-8") for name in ("metrics.json", "details.json", "model/model.json")]
    return project.text_hash(json.dumps(config, sort_keys=True), *files)


def safe_keys(names: Iterable[str]) -> dict[str, str]:
    """A distinct key that MLflow accepts for each name. One bad key would lose a whole batch."""
    keys = {}
    for name in names:
        key = re.sub(r"[^\w. -]|^\.", "_", name)[:MAX_KEY_LENGTH]
        keys[name] = key if key == name else f"{key}_{project.text_hash(name)[:8]}"
    return keys


def _settings_used(folder: RunFolder, facts: Mapping[str, Any]) -> dict[str, str]:
    """What `auto` and `null` stood for. A model of release 0.1.0 did not record its own."""
    own, reference = folder.read("scaler.json"), folder.read("details.json")["references"][-1]
    model = {name: value for name, value in facts.get("params_", {}).items() if name not in OUTSIDE_MODEL_SECTION}
    return dict(_flat(model, "model.")) | {
        "scaler.method": own["method"],
        "evaluate.reference.scaler": reference["method"],
    }


def create_run(
    client: "MlflowClient",
    experiment: str,
    name: str,
    parent: str | None,
    tags: dict[str, str],
    started: int | None = None,
) -> str:
    known = {"mlflow.parentRunId": parent, "mlflow.source.git.commit": _git_commit(), "mlflow.source.name": "cosboost"}
    tags = tags | {key: value for key, value in known.items() if value}
    return client.create_run(experiment, started, tags, name[:MAX_KEY_LENGTH]).info.run_id


def _log_dataset(client: "MlflowClient", run: str, table: Path, data_hash: str) -> None:
    """The table's name, path and digest. None of its rows."""
    from mlflow import MlflowException
    from mlflow.entities import Dataset, DatasetInput

    inputs = [DatasetInput(Dataset(table.name or ".", data_hash[:12], "local", json.dumps({"uri": str(table)})), [])]
    try:
        client.log_inputs(run, inputs)
    except MlflowException:  # Of two runs that add the same new data set at once, one fails.
        client.log_inputs(run, inputs)


def _log_values(
    client: "MlflowClient",
    run: str,
    config: Mapping[str, Any],
    used: dict[str, str],
    metrics: Mapping[str, float],
    curve: list[Any],
) -> None:
    from mlflow.entities import Metric, Param

    params, now = dict(_flat(config)) | used, int(time.time() * 1000)
    keys = safe_keys([*params, *metrics])
    names = sorted(metrics, key=lambda name: name != pages.SCORE)  # Compare plots the metric that was logged first.
    client.log_batch(
        run,
        [Metric(keys[name], metrics[name], now, 0) for name in names]
        + [Metric("learning_curve", score, now, step) for step, score in curve],
        [Param(keys[name], value[:MAX_VALUE_LENGTH]) for name, value in params.items()],
        synchronous=True,
    )
    client.log_text(run, yaml.safe_dump(dict(config), allow_unicode=True, sort_keys=False), "config.yaml")
    if renamed := {key: name for name, key in keys.items() if key != name}:
        client.log_dict(run, renamed, "keys.json")


def _flat(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """The settings that have a value, by dotted name. Weights are one short value, which suits the axis of a plot."""
    for name, value in config.items():
        key = f"{prefix}{name}"
        if key in ("weights.values", "evaluate.reference.weights"):
            weights = value.values() if isinstance(value, dict) else value or ()
            yield key, ":".join(f"{float(weight):g}" for weight in weights) or "uniform"
        elif isinstance(value, dict):
            yield from _flat(value, f"{key}.")
        elif value is not None and value != []:
            yield key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _git_commit() -> str | None:
    try:
        return subprocess.run(
            ["git", "rev-parse", "--verify", "-q", "HEAD"], capture_output=True, text=True
        ).stdout.strip()
    except FileNotFoundError:
        return None
