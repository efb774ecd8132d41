import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import mlflow
import pytest
import yaml
from support import TABLE, client, config, free_port, logged_runs, make_table, metrics, shell

from cosboost import load_scaler
from cosboost.workflow import experiment
from cosboost.workflow.tracking import runs
from cosboost.workflow.tracking.runs import safe_keys

RUN = ["run", *TABLE, "hydra.run.dir=out"]


def test_what_a_run_holds(cli):
    shell("git", "init", "-q")
    shell("git", "commit", "-q", "--allow-empty", "-m", "first")
    cli(*RUN, "scaler=standard")
    (run,), store = logged_runs(), client()
    assert run.info.status == "FINISHED"
    assert metrics("out").items() <= run.data.metrics.items()
    assert (run.data.params["scaler.method"], run.data.params["data.targets"]) == ("standard", '["a", "b", "c"]')
    assert run.data.tags["data_hash"] == shell("sha256sum", "table.csv").stdout.split()[0]
    assert run.data.tags["mlflow.source.git.commit"] == shell("git", "rev-parse", "HEAD").stdout.strip()
    assert len(store.get_metric_history(run.info.run_id, "learning_curve")) > 5
    assert {"scaler.json", "report.html", "plots"} <= {a.path for a in store.list_artifacts(run.info.run_id)}
    logged = yaml.safe_load(Path(store.download_artifacts(run.info.run_id, "config.yaml")).read_text())
    assert logged == config(*TABLE, "scaler=standard")
    assert {path.name for path in Path().iterdir() if path.is_dir()} == {".git", "out", "mlartifacts"}
    assert "already holds" in cli("track", "out")


def test_a_moved_project_keeps_its_artifacts(cli, folder, monkeypatch):
    cli(*RUN)
    monkeypatch.chdir(shutil.move(folder, folder.with_name("moved é")))
    cli(*RUN, "scaler=standard")
    logged = logged_runs()
    assert len(logged) == 2 and not folder.exists()
    for run in logged:
        assert Path(client().download_artifacts(run.info.run_id, "scaler.json")).is_file()
        assert mlflow.pyfunc.load_model(f"runs:/{run.info.run_id}/model").predict(make_table()).shape == (600, 3)


@pytest.mark.slow
def test_four_runs_at_once_on_a_new_store(folder):
    Path("mlflow.db").unlink()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: shell("cosboost", "run", *TABLE, f"split.seed={seed}"), range(4)))
    assert [run.info.status for run in logged_runs()] == ["FINISHED"] * 4
    assert len(list(Path("outputs").rglob("metrics.json"))) == 4


def test_a_server_that_is_down_costs_no_model_and_shows_no_password(cli):
    down = {"MLFLOW_TRACKING_URI": f"http://me:secret@127.0.0.1:{free_port()}", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
    done = shell("cosboost", *RUN, check=False, **down)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "cosboost track out" in done.stderr
    assert "secret" not in done.stdout + done.stderr
    assert not any(b"secret" in file.read_bytes() for file in Path("out").rglob("*") if file.is_file())
    assert "Logged" in cli("track", "out")
    assert logged_runs()[0].data.metrics["cosine"] == metrics("out")["cosine"]


def test_keys_are_distinct_and_short():
    keys = safe_keys(["a%", "a°", "a_", "e\u0301", "x" * 300, "x" * 301, "../up"])
    assert len(set(keys.values())) == 7 and keys["a_"] == "a_"
    for key in keys.values():
        mlflow.utils.validation._validate_metric_name(key)


def test_a_run_is_logged_before_the_next_may_replace_its_folder(cli, monkeypatch):
    def late(*arguments):
        """Gives another run into the same folder the time to finish, if nothing holds it back."""
        other.append(pool.submit(experiment.run, config(*TABLE, "scaler=none", "model.n_estimators=0"), "out"))
        wait(other, timeout=3)
        return log_run(*arguments)

    other, log_run = [], runs.log_run
    monkeypatch.setattr(runs, "log_run", late)
    with ThreadPoolExecutor(1) as pool:
        cli(*RUN, "scaler=standard", "model.n_estimators=0")
    assert other[0].result() == metrics("out")
    assert {load_scaler(file).method for file in Path("mlartifacts").rglob("data/model/scaler.json")} == {"standard"}
