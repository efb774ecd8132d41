"""What users stored with the first release still opens whole. Only documented interfaces are used."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from pytest import approx
from released.archive import unpack
from support import client, logged_runs, metrics, shell

from cosboost import CosineRegressor, load_scaler

MODELS = ["default", "best", "per_output", "single_centred"]
TARGETS = ["a", "b", "c"]
TABLE = ["data=table", "data.path=table.csv", "data.targets=[a,b,c]", "data.id=id", "data.missing=[-200,unknown]"]
TOLERANCE = 1e-5  # float32 rounding, as a share of each target's size
SERVE = """
import sys, mlflow, pandas
rows = pandas.read_parquet("rows.parquet")
mlflow.pyfunc.load_model(sys.argv[1]).predict(rows).to_parquet("served.parquet")
"""


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("released"))


@pytest.fixture
def work(released, folder):
    """The working folder, with the release's table, run folder, sweep and store in it."""
    shutil.copytree(released / "work", folder, dirs_exist_ok=True)


@pytest.fixture
def run_id(work):
    (run,) = [run for run in logged_runs() if run.info.run_name.startswith("data=table")]
    return run.info.run_id


def rows_and_facts(released, name):
    stem = released / "models" / name
    facts, rows = json.loads(stem.with_suffix(".json").read_text()), pd.read_parquet(stem.with_suffix(".parquet"))
    return rows[facts["features"]], rows[facts["targets"]], facts


def assert_same_values(found, expected):
    size = np.abs(np.asarray(expected)).mean(axis=0)
    assert np.shape(found) == np.shape(expected)
    assert_allclose(np.asarray(found) / size, np.asarray(expected) / size, rtol=0, atol=TOLERANCE)


def assert_predicts_as_before(cli, model):
    cli("predict", model, "new.csv", "-o", "again.csv")
    found, expected = (pd.read_csv(name, dtype={"id": str}) for name in ("again.csv", "predictions.csv"))
    assert list(found) == list(expected) and list(found["id"]) == list(expected["id"])
    assert_same_values(found[TARGETS], expected[TARGETS])


def new_rows():
    return pd.read_csv("new.csv", na_values=["", "unknown"], keep_default_na=False).drop(columns="id")


def run_ids():
    return {run.info.run_id for run in logged_runs()}


@pytest.mark.parametrize("saved_again", [False, True], ids=["as_released", "saved_again"])
@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_what_it_was(released, tmp_path, name, saved_again):
    X, y, facts = rows_and_facts(released, name)
    model = CosineRegressor.load(released / "models" / name)
    if saved_again:
        model.save(tmp_path / "model")
        model = CosineRegressor.load(tmp_path / "model")
    assert_same_values(model.predict(X), facts["predictions"])
    assert model.score(X, y) == approx(facts["score"], abs=TOLERANCE)
    assert_same_values(model.scaler_.transform(y), facts["scaled_targets"])
    assert model.best_iteration_ == facts["best_iteration"]
    assert_allclose(model.learning_curve_, facts["learning_curve"])
    assert_allclose(model.feature_importances_, facts["feature_importances"])


@pytest.mark.parametrize("name", MODELS)
def test_a_scaler_is_what_it_was(released, name):
    _, y, facts = rows_and_facts(released, name)
    scaler = load_scaler(released / "models" / name / "scaler.json")
    assert scaler.method == facts["scaler_method"]
    assert_same_values(scaler.transform(y), facts["scaled_targets"])


@pytest.mark.parametrize("model", ["run", "runs:/{}/model", "models:/released/1"])
def test_predict_gives_what_it_gave(cli, run_id, model):
    assert_predicts_as_before(cli, model.format(run_id))


def test_a_run_folder_is_tracked(released, cli):
    shutil.copytree(released / "work" / "run", "run")
    for name in ("new.csv", "predictions.csv"):
        shutil.copy(released / "work" / name, name)
    cli("track", "run")
    (run,) = logged_runs()
    assert run.info.status == "FINISHED"
    assert {name: run.data.metrics.get(name) for name in metrics("run")} == approx(metrics("run"))
    assert run.data.params["data.id"] == "id"
    curve = client().get_metric_history(run.info.run_id, "learning_curve")
    assert len(curve) == len(CosineRegressor.load("run/model").learning_curve_) > 0
    assert_predicts_as_before(cli, f"runs:/{run.info.run_id}/model")


def test_a_run_that_the_store_holds_is_not_tracked_twice(cli, work):
    before = run_ids()
    cli("track", "run")
    assert run_ids() == before


def test_a_new_run_replaces_the_run_folder_and_joins_the_store(cli, work):
    before, earlier = run_ids(), metrics("run")
    cli("run", *TABLE, "scaler=standard", "model.n_estimators=5", "hydra.run.dir=run")
    assert metrics("run")["cosine"] != earlier["cosine"]
    assert load_scaler("run/scaler.json").method == CosineRegressor.load("run/model").scaler_.method == "standard"
    (added,) = run_ids() - before
    assert run_ids() == before | {added}
    run = client().get_run(added)
    assert run.info.status == "FINISHED" and run.data.metrics["cosine"] == approx(metrics("run")["cosine"])
    assert run.info.artifact_uri.startswith(Path("mlartifacts").absolute().as_uri())


def test_compare_ranks_a_sweep_as_it_did(cli, work):
    expected = pd.read_csv("sweep/comparison/ranking.csv")
    shutil.rmtree("sweep/comparison")
    cli("compare", "sweep")
    assert_frame_equal(pd.read_csv("sweep/comparison/ranking.csv")[list(expected)], expected, atol=TOLERANCE)


def test_the_moved_store_yields_its_artifacts(cli, run_id, tmp_path):
    cli("track", "run")
    fetched = Path(client().download_artifacts(run_id, "", str(tmp_path)))
    for name in ("metrics.json", "scaler.json", "report.html", "predictions.parquet", "plots/targets.csv"):
        assert (fetched / name).read_bytes() == Path("run", name).read_bytes()


@pytest.mark.slow
def test_pyfunc_serves_a_logged_model_with_the_code_that_it_carries(cli, run_id):
    cli("track", "run")
    new_rows().to_parquet("rows.parquet")
    environment = {"MLFLOW_TRACKING_URI": "sqlite:///mlflow.db", "MLFLOW_DISABLE_TELEMETRY": "true"}
    shell(sys.executable, "-c", SERVE, f"runs:/{run_id}/model", **environment)
    assert_same_values(pd.read_parquet("served.parquet")[TARGETS], pd.read_csv("predictions.csv")[TARGETS])


def test_pyfunc_serves_a_logged_model_in_a_program_that_has_imported_cosboost(work, monkeypatch):
    """MLflow then looks for the model's loader module in the installed cosboost."""
    import mlflow

    monkeypatch.setattr(sys, "path", [*sys.path])
    source = client().get_model_version("released", "1").source
    model = mlflow.pyfunc.load_model(f"mlartifacts/models/{source.removeprefix('models:/')}/artifacts")
    assert_same_values(model.predict(new_rows())[TARGETS], pd.read_csv("predictions.csv")[TARGETS])


@pytest.fixture
def project(released, folder):
    """The working folder as the release's `cosboost init` and `dvc repro` left it."""
    shutil.copytree(released / "project", folder, dirs_exist_ok=True)
    shell("git", "init", "-q")


@pytest.mark.slow
def test_dvc_repro_runs_a_project_on_changed_data(project):
    earlier, before = metrics("artifacts"), run_ids()
    table = Path("data/table.csv")
    table.write_bytes(b"".join(table.read_bytes().splitlines(keepends=True)[:-1]))
    shell("dvc", "repro")
    assert metrics("artifacts")["rows_read"] == earlier["rows_read"] - 1
    assert metrics("artifacts")["lead_low"] > 0
    (added,) = run_ids() - before
    assert client().get_run(added).data.metrics["cosine"] == approx(metrics("artifacts")["cosine"])


def test_the_evaluate_stage_reads_what_the_earlier_stages_stored(cli, project):
    earlier = metrics("artifacts")
    cli("stage", "evaluate")
    assert metrics("artifacts")["cosine"] == approx(earlier["cosine"], abs=TOLERANCE)
    assert "the linear model" in Path("artifacts/report.html").read_text("utf-8")


def test_a_project_takes_a_setting_that_its_config_lacks(cli, refused, project):
    assert "write +model.refit" in refused("run", "model.refit=true")
    assert "write +data.quote" in refused("run", "data.quote=none")
    assert "The kept model learnt from all" in cli("run", "+model.refit=true", "+data.quote=none")


def test_tune_brings_the_search_space_that_a_project_lacks(cli, project):
    assert not Path("conf/tune.yaml").exists()
    assert "the best of 2 trials" in cli("tune", "--trials", 2)


def test_run_uses_the_config_of_a_project(cli, project):
    cli("run", "hydra.run.dir=again")
    assert metrics("again")["rows_used"] == metrics("artifacts")["rows_used"]
    assert metrics("again")["lead_low"] > 0
    found, earlier = (pd.read_parquet(f"{name}/predictions.parquet") for name in ("again", "artifacts"))
    assert list(found["id"]) == list(earlier["id"])
