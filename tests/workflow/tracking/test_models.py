import json
import sys

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.pyfunc import scoring_server
from numpy.testing import assert_array_equal
from support import TABLE, TARGETS, logged_runs, make_table, shell

from cosboost import CosineRegressor, InputError


def test_served_labels_are_the_same_in_every_format(cli):
    table = make_table()
    table["colour"] = table["colour"].map({"red": "02100", "green": "2100", "blue": "7"})
    table.to_csv("table.csv", index=False)
    cli("run", *TABLE, "data.categorical=[colour,site]", "model.n_estimators=5", "hydra.run.dir=out")
    table.loc[::7, ["colour", "site"]] = np.nan
    rows = table[:50].astype({"day": str})
    model = mlflow.pyfunc.load_model(f"runs:/{logged_runs()[0].info.run_id}/model")
    expected = CosineRegressor.load("out/model").predict(rows)
    assert_array_equal(model.predict(rows), expected)
    as_json = f'{{"dataframe_records": {rows.to_json(orient="records")}}}'
    for kind, body in {"application/json": as_json, "text/csv": rows.to_csv(index=False)}.items():
        answer = scoring_server.invocations(body, kind, model, model.metadata.get_input_schema())
        assert_array_equal(pd.DataFrame(json.loads(answer.response)["predictions"]), expected)


def test_a_model_that_declares_no_inputs_takes_rows_in_every_form(cli):
    cli("run", *TABLE, "model.n_estimators=5", "hydra.run.dir=out")
    model = mlflow.pyfunc.load_model(f"runs:/{logged_runs()[0].info.run_id}/model")
    assert model.metadata.get_input_schema() is None  # or MLflow would copy each cell of a batch
    rows = make_table()[:40].astype({"day": str})[model.metadata.metadata["input_columns"]]
    rows.loc[::7, ["colour", "x2"]] = np.nan
    expected, records = CosineRegressor.load("out/model").predict(rows), json.loads(rows.to_json(orient="records"))
    columns = {name: [record[name] for record in records] for name in rows}
    for given in (rows, records, columns):
        assert_array_equal(model.predict(given), expected)
    assert_array_equal(model.predict(records[0]), expected[:1])

    def served(**body):
        answer = scoring_server.invocations(json.dumps(body), "application/json", model, None)
        return pd.DataFrame(json.loads(answer.response)["predictions"])

    assert_array_equal(served(inputs=records[0]), expected[:1])
    for body in ({"dataframe_records": records}, {"instances": records}, {"inputs": records}, {"inputs": columns}):
        assert_array_equal(served(**body), expected)
    with pytest.raises(InputError, match="x1"):
        model.predict(rows.drop(columns="x1"))


def test_one_record_with_a_vector_is_told_from_columns(cli):
    table = make_table()
    vectors = table[["x0", "x1"]].to_numpy().tolist()
    table[TARGETS].assign(v=vectors).to_parquet("table.parquet")
    cli("run", "data=table", "data.path=table.parquet", "data.targets=[a,b,c]", "model.n_estimators=0")
    model = mlflow.pyfunc.load_model(f"runs:/{logged_runs()[0].info.run_id}/model")
    expected = model.predict(pd.DataFrame({"v": vectors[:2]}))
    assert_array_equal(model.predict({"v": vectors[:2]}), expected)
    assert_array_equal(model.predict({"v": vectors[0]}), expected[:1])


def test_the_loader_leaves_the_environment_alone():
    names = "{name for name in os.environ if name.startswith('MLFLOW_')}"
    script = f"import os, cosboost.workflow.tracking.pyfunc; print(*{names})"
    done = shell(sys.executable, "-c", script, MLFLOW_DISABLE_TELEMETRY="true")
    assert done.stdout.split() == ["MLFLOW_DISABLE_TELEMETRY"]
