import json
import shutil
import urllib.request
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pyarrow.csv
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import TABLE, TARGETS, config, free_port, logged_runs, make_table, started

from cosboost import CosineRegressor
from cosboost.workflow import batch_prediction, experiment


@pytest.fixture
def new(folder):
    """Rows with shuffled columns, an unseen category, gaps, and whole numbers where there were fractions."""
    table = make_table(1200, seed=1).drop(columns=TARGETS).iloc[:, ::-1]
    table.loc[::5, "colour"], table.loc[1::9, "colour"], table["x0"] = "pink", None, table["x0"].round().astype(int)
    table.to_csv("new.csv", index=False)
    return table


def read(path):
    """With Arrow, since pandas before 3.1 does not read floats exactly."""
    options = pyarrow.csv.ConvertOptions(column_types={"id": "string"})
    return pyarrow.csv.read_csv(path, convert_options=options).to_pandas()


@pytest.mark.slow
def test_every_interface_predicts_the_same(cli, new, monkeypatch):
    cli("run", *TABLE, "scaler=standard", "hydra.run.dir=out")
    expected, uri = CosineRegressor.load("out/model").predict(new), f"runs:/{logged_runs()[0].info.run_id}/model"
    monkeypatch.setattr(batch_prediction, "BATCH_CELLS", 1)
    mlflow.register_model(uri, "registered")
    for model in ("out/model", "out", uri, "models:/registered/1"):
        cli("predict", model, "new.csv", "-o", "pred.csv")
        assert list(read("pred.csv")) == ["id", *TARGETS] and list(read("pred.csv")["id"]) == list(new["id"])
        assert_array_equal(read("pred.csv")[TARGETS], expected)
    new[:1].to_parquet("one.parquet")
    cli("predict", "out", "one.parquet", "-o", "pred.parquet", "--unit", "--id", "")
    assert_allclose(pd.read_parquet("pred.parquet"), expected[:1] / np.linalg.norm(expected[0]))

    loaded = mlflow.pyfunc.load_model(uri)
    assert loaded.metadata.signature.outputs.input_names() == TARGETS
    assert_array_equal(loaded.predict(new), expected)
    assert_array_equal(loaded.predict(new[1:2]), expected[1:2])

    url = f"http://127.0.0.1:{(port := free_port())}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mlflow.db")
    with started("mlflow", "models", "serve", "-m", uri, "--env-manager", "local", "-p", port, ready=f"{url}/ping"):
        for rows in (slice(50), slice(1, 2)):
            records = new[rows].to_json(orient="records", date_format="iso")
            bodies = {
                "application/json": f'{{"dataframe_records": {records}}}',
                "text/csv": new[rows].to_csv(index=False),
            }
            for kind, body in bodies.items():
                request = urllib.request.Request(f"{url}/invocations", body.encode(), {"Content-Type": kind})
                with urllib.request.urlopen(request) as response:
                    assert_array_equal(pd.DataFrame(json.load(response)["predictions"]), expected[rows])


def test_the_runs_missing_codes_and_date_format_apply_to_new_rows(cli, new):
    make_table().to_csv("table.csv", index=False, date_format="%y/%m/%d")
    experiment.run(config(*TABLE, "data.missing=[-200]", "data.date_format=%y/%m/%d"), "out")
    coded, model = new.fillna({"x2": -200}), CosineRegressor.load("out/model")
    coded.to_csv("new.csv", index=False, date_format="%y/%m/%d")
    cli("predict", "out", "new.csv", "-o", "pred.csv")
    assert_array_equal(read("pred.csv")[TARGETS], model.predict(new))
    assert_array_equal(model.predict(coded), model.predict(new))


def test_a_failed_prediction_loses_nothing(cli, refused, new):
    experiment.run(config(*TABLE), "out")
    cli("predict", "out", "new.csv", "-o", "pred.csv")
    earlier = Path("pred.csv").read_text()
    new.drop(columns="x1").to_csv("lacking.csv", index=False)
    assert "'x1'" in refused("predict", "out", "lacking.csv", "-o", "pred.csv")
    assert "the table itself" in refused("predict", "out", "new.csv", "-o", "new.csv")
    assert "not a model folder" in refused("predict", "nowhere", "new.csv", "-o", "pred.csv")
    assert "Check the model's URI" in refused("predict", "runs:/0/model", "new.csv", "-o", "pred.csv")
    assert Path("pred.csv").read_text() == earlier


def test_only_its_own_earlier_predictions_are_replaced(cli, refused, new):
    experiment.run(config(*TABLE, "model.n_estimators=0"), "out")
    Path("parts").mkdir()
    new.to_parquet("parts/0.parquet")
    make_table()[["id", *TARGETS]].to_csv("truth.csv", index=False)
    Path("link.csv").symlink_to("table.csv")
    for name in ("table.csv", "link.csv", "truth.csv", "out/predictions.parquet", "parts/0.parquet"):
        before = Path(name).read_bytes()
        refused("predict", "out", "parts", "-o", name)
        assert Path(name).read_bytes() == before

    for table in ("new.csv", "table.csv"):
        cli("predict", "out", table, "-o", "pred.csv")
    assert len(read("pred.csv")) == 600
    shutil.copy("pred.csv", "copy.csv")
    cli("predict", "out", "table.csv", "-o", "copy.csv")
    Path("pred.csv").write_text(Path("pred.csv").read_text() + "a note\n")
    assert "--overwrite" in refused("predict", "out", "table.csv", "-o", "pred.csv")
    cli("predict", "out", "table.csv", "-o", "pred.csv", "--overwrite")
    assert Path("pred.csv").read_bytes() == Path("copy.csv").read_bytes()


def test_ids_keep_their_padding_and_a_change_is_said(cli, new):
    experiment.run(config(*TABLE, "model.n_estimators=0"), "out")
    ids = ["-Abc_x1", "+4479 12", "  7 ", "-5", " =1+1"]
    new[:5].assign(id=ids).to_csv("new.csv", index=False)
    said = cli("predict", "out", "new.csv", "-o", "pred.csv")
    assert list(read("pred.csv")["id"]) == ["'-Abc_x1", "'+4479 12", "  7 ", "-5", "' =1+1"]
    assert "3 of the ids" in said and "--verbatim" in said
    assert "ids" not in cli("predict", "out", "new.csv", "-o", "pred.csv", "--verbatim")
    assert list(read("pred.csv")["id"]) == ids
