import json
import sys

import mlflow
import numpy as np
import pandas as pd
from mlflow.pyfunc import scoring_server
from numpy.testing import assert_array_equal
from support import TABLE, logged_runs, make_table, shell

from cosboost import CosineRegressor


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


def test_the_loader_leaves_the_environment_alone():
    names = "{name for name in os.environ if name.startswith('MLFLOW_')}"
    script = f"import os, cosboost.workflow.tracking.pyfunc; print(*{names})"
    done = shell(sys.executable, "-c", script, MLFLOW_DISABLE_TELEMETRY="true")
    assert done.stdout.split() == ["MLFLOW_DISABLE_TELEMETRY"]
