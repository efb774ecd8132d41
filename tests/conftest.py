import os
import shutil
import sys
from pathlib import Path

import pytest
from support import make_table

from cosboost.cli.main import main
from cosboost.workflow.tracking import store

store.quieten_mlflow()
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
os.environ["DVC_NO_ANALYTICS"] = "1"
for role in ("AUTHOR", "COMMITTER"):
    os.environ |= {f"GIT_{role}_NAME": "tests", f"GIT_{role}_EMAIL": "tests@example.invalid"}


@pytest.fixture(autouse=True)
def own_store(monkeypatch):
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME", "MLFLOW_EXPERIMENT_ID", "DVC_ROOT"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("store"))
        store.open_uri()
        return store.database()


@pytest.fixture
def folder(tmp_path, monkeypatch, empty_store):
    """The working folder, with table.csv and an empty store in it."""
    path = tmp_path / "my prójèct 100%"
    path.mkdir()
    shutil.copy(empty_store, path)
    make_table().to_csv(path / "table.csv", index=False)
    monkeypatch.chdir(path)
    return path


@pytest.fixture
def cli(folder, capsys):
    """Runs a command in this process, and returns what it printed."""

    def run(*arguments):
        capsys.readouterr()
        main(list(map(str, arguments)))
        return capsys.readouterr().out

    return run


@pytest.fixture
def refused(cli):
    """Runs a command that must fail, and returns its one line."""

    def run(*arguments):
        with pytest.raises(SystemExit) as failure:
            cli(*arguments)
        message = failure.value.code
        assert message.startswith("error: ") and "\n" not in message
        return message

    return run
