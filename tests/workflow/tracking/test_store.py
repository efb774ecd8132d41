import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from support import TABLE, client, logged_runs

RUN = ["run", *TABLE, "model.n_estimators=0", "hydra.run.dir=out"]


def sql(statement, *values):
    with closing(sqlite3.connect("mlflow.db")) as connection, connection:
        return connection.execute(statement, values).fetchall()


def test_the_users_own_experiments_keep_their_artifacts(cli, tmp_path):
    root = (tmp_path / "elsewhere" / "mlartifacts").as_uri()
    sql("UPDATE experiments SET artifact_location = ?", f"{root}/0")
    run = client().create_run("0").info.run_id
    client().log_text(run, "mine", "notes.txt")
    cli(*RUN)
    assert client().get_experiment("0").artifact_location == f"{root}/0"
    assert Path(client().download_artifacts(run, "notes.txt")).read_text() == "mine"


def test_an_artifact_store_without_its_package_gets_one_line(refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)  # so that nothing can be sent, even where it is installed
    client().create_experiment("cosboost", "s3://bucket/artifacts")
    line = refused(*RUN)
    assert "needs the package boto3" in line and "cosboost track out" in line
    assert [run.info.status for run in logged_runs()] == ["FAILED"]


def test_a_store_that_is_a_migration_behind_gets_the_command(refused):
    from alembic.script import ScriptDirectory
    from mlflow.store.db.utils import _get_alembic_config

    earlier = ScriptDirectory.from_config(_get_alembic_config("sqlite://")).get_revision("head").down_revision
    sql("UPDATE alembic_version SET version_num = ?", earlier)
    line = refused(*RUN)
    assert "mlflow db upgrade sqlite:///" in line and "cosboost track out" in line
