"""A logged model, served from an environment that holds only the requirements that it lists."""

import json
import os
import sys
import urllib.request
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import ROOT, TABLE, free_port, make_table, shell, started

from cosboost import CosineRegressor

BASE = {"mlflow-skinny", "joblib", "numba", "numpy", "pandas", "psutil", "threadpoolctl"}
RNG = np.random.default_rng(0)
MORE_FEATURES = {
    "plain": ({}, set()),
    "sparse": ({f"word{i}": RNG.binomial(1, 0.05, 600) for i in range(300)}, {"scipy"}),
    "vectors": ({"embedding": list(RNG.normal(size=(600, 4)).round(3))}, {"pyarrow", "scipy"}),
}


@pytest.mark.parametrize("kind", MORE_FEATURES)
def test_a_model_is_served_with_its_own_requirements(kind, cli, tmp_path):
    features, further = MORE_FEATURES[kind]
    table = make_table().join(pd.DataFrame(features))
    table.to_parquet("table.parquet")
    cli("run", *TABLE, "data.path=table.parquet", "hydra.run.dir=out")
    (listed,) = Path("mlartifacts/models").rglob("requirements.txt")
    assert {line.partition("==")[0] for line in listed.read_text().split()} == BASE | further

    shell(sys.executable, "-m", "venv", tmp_path / "env")
    python, lock = tmp_path / "env" / "bin" / "python", ROOT / "requirements.lock"
    shell(python, ROOT / "scripts" / "install.py", "--constraint", lock, "--requirement", listed)
    installed = {line.partition("==")[0] for line in shell(python, "-m", "pip", "freeze").stdout.split()}
    assert not installed & ({"cosboost", "lightgbm", "mlflow", "scikit-learn", "pyarrow", "scipy"} - further)

    url, rows = f"http://127.0.0.1:{(port := free_port())}", table[:50]
    body = f'{{"dataframe_records": {rows.to_json(orient="records", date_format="iso")}}}'
    serve = [python.with_name("mlflow"), "models", "serve", "-m", listed.parent, "--env-manager", "local", "-p", port]
    environment = os.environ | {"PATH": f"{python.parent}{os.pathsep}{os.defpath}"}
    with started(*serve, ready=f"{url}/ping", env=environment):
        request = urllib.request.Request(f"{url}/invocations", body.encode(), {"Content-Type": "application/json"})
        with urllib.request.urlopen(request) as response:
            served = pd.DataFrame(json.load(response)["predictions"])
    assert_allclose(served, CosineRegressor.load("out/model").predict(rows), rtol=1e-6)
