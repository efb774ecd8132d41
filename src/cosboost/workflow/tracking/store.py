"""The store: MLFLOW_TRACKING_URI if it is set, or else an SQLite file in the project that needs no set-up."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from filelock import FileLock

from cosboost._utils.files import atomic_write
from cosboost.errors import InputError
from cosboost.workflow import project

if TYPE_CHECKING:
    from mlflow import MlflowClient

# These turn off what MLflow would send, fetch or print unasked. It reads some of them as it is imported.
ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # The URL may hold a password.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",  # The usual seven wait four minutes for a server that is down.
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_UV_AUTO_DETECT": "false",
}
KIND = {"mlflow.experimentKind": "custom_model_development"}  # or the UI opens on its pages for language models
# MLflow keeps artifact locations as absolute paths, in these tables and columns.
LOCATIONS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}
# The artifact roots of the experiments that `_experiment` made. mlflow.db is also MLflow's own name for a store.
OWN_ROOTS = """
SELECT DISTINCT artifact_location FROM experiments AS e JOIN experiment_tags AS kind USING (experiment_id)
WHERE artifact_location LIKE 'file:%/mlartifacts' AND kind.key = 'mlflow.experimentKind' AND (
    name = 'cosboost' OR experiment_id IN (
        SELECT experiment_id FROM runs JOIN tags USING (run_uuid)
        WHERE tags.key = 'mlflow.source.name' AND tags.value = 'cosboost'
    )
)
"""


def quieten_mlflow() -> None:
    """Call this before MLflow is imported."""
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)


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
    quieten_mlflow()
    import mlflow

    try:
        own = not server_uri()
        mlflow.set_tracking_uri(uri := open_uri())
        if own:
            os.environ.pop("MLFLOW_TRACKING_URI", None)  # That call exports it, and it would pass for the user's.
        client = mlflow.MlflowClient(uri)
        yield client, _experiment(client)
    except InputError:
        raise
    except Exception as error:  # Each database and artifact store raises its own library's errors.
        message = f"MLflow at {server_uri() or database()} failed: {_cause(error)}. {otherwise}"
        raise InputError(project.without_credentials(message.strip())) from None


def _cause(error: Exception) -> str:
    if isinstance(error, ImportError) and error.name:
        return f"its storage needs the package {error.name.partition('.')[0]}. Install that"
    if "out-of-date database schema" in str(error):
        return (
            "the store is from another version of MLflow. If that is an older one, back the store up and run "
            f"`mlflow db upgrade {server_uri() or _sqlite_uri(database())}`; if a newer one, upgrade MLflow"
        )
    if "Max retries exceeded" in str(error):
        return "no connection"
    return str(error).partition("\n")[0].rstrip(".") or type(error).__name__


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
        connection.create_function("moved", 2, _moved)
        for (old,) in connection.execute(OWN_ROOTS).fetchall():
            if old != artifact_root():
                for table, columns in LOCATIONS.items():
                    for column in columns:
                        connection.execute(f"UPDATE {table} SET {column} = moved({column}, ?)", (old,))


def _moved(location: str | None, old_root: str) -> str | None:
    """Where a location under the project's former root is now. Files that stayed behind keep theirs."""
    if location is None or not f"{location}/".startswith(f"{old_root}/"):
        return location
    new = artifact_root() + location.removeprefix(old_root)
    was_there, is_here = (Path(unquote(uri.removeprefix("file://"))).exists() for uri in (location, new))
    return location if location != old_root and was_there and not is_here else new


def _lock() -> FileLock:
    return FileLock(database().with_name("mlflow.db.lock"))


def _sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(path.as_posix(), safe='/:')}"
