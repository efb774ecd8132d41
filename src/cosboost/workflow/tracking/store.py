"""The store: MLFLOW_TRACKING_URI if it is set, or else an SQLite file in the project that needs no set-up."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from filelock import FileLock

from cosboost._utils.files import atomic_write
from cosboost.errors import InputError
from cosboost.workflow import project

if TYPE_CHECKING:
    from mlflow import MlflowClient

KIND = {"mlflow.experimentKind": "custom_model_development"}  # or the UI opens on its pages for language models
# MLflow keeps artifact locations as absolute paths, in these tables and columns.
LOCATIONS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


def server_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def database() -> Path:
    return project.root() / "mlflow.db"


def artifact_root() -> str:
    return (project.root() / "mlartifacts").as_uri()


def experiment_name() -> str:
    return os.environ.get("MLFLOW_EXPERIMENT_NAME") or "cosboost"


def open_uri() -> str:
    """The store's URI. The project's own is created on first use, and repaired after a move."""
    if uri := server_uri():
        return uri
    with _lock():
        if not database().exists():
            _create()
        _follow_move()
    return _sqlite_uri(database())


@contextmanager
def connected(otherwise: str = "") -> Iterator[tuple["MlflowClient", str]]:
    """A client and the experiment's id. A failure inside becomes one line, which ends with `otherwise`."""
    import mlflow
    from sqlalchemy.exc import SQLAlchemyError

    try:
        own = not server_uri()
        mlflow.set_tracking_uri(uri := open_uri())
        if own:
            os.environ.pop("MLFLOW_TRACKING_URI", None)  # That call exports it, and it would pass for the user's.
        client = mlflow.MlflowClient(uri)
        yield client, _experiment(client)
    except (mlflow.MlflowException, SQLAlchemyError, sqlite3.Error, OSError) as error:
        cause = "no connection" if "Max retries exceeded" in str(error) else str(error).splitlines()[0]
        message = f"MLflow at {server_uri() or database()} failed: {cause}. {otherwise}"
        raise InputError(project.without_credentials(message.strip())) from None


def _experiment(client: "MlflowClient") -> str:
    from mlflow import MlflowException

    name = experiment_name()
    if client.get_experiment_by_name(name) is None:
        try:
            client.create_experiment(name, None if server_uri() else artifact_root(), KIND)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":  # Another run may have been quicker.
                raise
    experiment = client.get_experiment_by_name(name)
    if experiment is None or experiment.lifecycle_stage != "active":
        raise InputError(f"The MLflow experiment {name!r} was deleted. Restore it, or set MLFLOW_EXPERIMENT_NAME.")
    return experiment.experiment_id


def _create() -> None:
    """Built under another name: MLflow cannot open a store whose creation was interrupted."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with atomic_write(database()) as draft:
        SqlAlchemyStore(_sqlite_uri(draft), artifact_root()).engine.dispose()


def _follow_move() -> None:
    with closing(sqlite3.connect(database(), timeout=60)) as connection, connection:
        (default,) = connection.execute("SELECT artifact_location FROM experiments ORDER BY experiment_id").fetchone()
        old, new = default.removesuffix("/0"), artifact_root()
        if old != new and old.endswith("/mlartifacts"):
            for table, columns in LOCATIONS.items():
                for column in columns:
                    rename = f"UPDATE {table} SET {column} = ? || substr({column}, ?) WHERE substr({column}, 1, ?) = ?"
                    connection.execute(rename, (new, len(old) + 1, len(old), old))


def _lock() -> FileLock:
    return FileLock(database().with_name("mlflow.db.lock"))


def _sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(path.as_posix(), safe='/:')}"
