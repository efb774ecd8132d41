"""Parquet list columns as features and as targets, from the file to the served model."""

import json
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.pyfunc import scoring_server
from numpy.testing import assert_allclose
from pytest import approx
from scipy.spatial.distance import cosine
from support import config, logged_runs

from cosboost import InputError
from cosboost.workflow import experiment
from cosboost.workflow.stages.load import load_cached

LISTS = ["data=table", "data.path=table.parquet", "data.targets=[emb]", "data.drop=[tags]", "model.n_estimators=0"]


def lists(n=300, seed=0):
    rng = np.random.default_rng(seed)
    words, x = rng.normal(size=(n, 5)), rng.normal(size=n)
    emb = np.column_stack([words, x]) @ np.random.default_rng(9).normal(size=(6, 12)) + 0.3 * rng.normal(size=(n, 12))
    emb = (emb * np.arange(1, 13)).astype(np.float32)
    return pd.DataFrame({"words": list(words), "x": x, "emb": list(emb), "tags": [["a", "b"]] * n})


def run(table, *overrides, **options):
    table.to_parquet("table.parquet")
    return experiment.run(config(*LISTS, *overrides), "out", **options)


def test_a_list_is_predicted_as_a_list_by_every_interface(cli):
    (table := lists()).to_parquet("table.parquet")
    said = cli("run", *LISTS, "hydra.run.dir=out")
    assert "Targets: emb of 12 values" in said and "1 vector (words of 5 values)" in said
    scored, logged = pd.read_parquet("out/predictions.parquet"), logged_runs()[0]
    rows, expected = table.iloc[scored["_row"]], np.stack(scored["emb"])
    by_hand = np.mean([1 - cosine(t.astype(float), p) for t, p in zip(rows["emb"], expected, strict=True)])
    assert logged.data.metrics["cosine"] == logged.data.metrics["reference_cosine"] == approx(by_hand)
    assert by_hand > 0.95 and logged.data.params["scaler.method"] == "none"

    rows.to_parquet("new.parquet")
    for name in ("pred.parquet", "pred.csv"):
        cli("predict", "out", "new.parquet", "-o", name)
    assert_allclose(np.stack(pd.read_parquet("pred.parquet")["emb"]), expected, atol=1e-4)
    assert_allclose(pd.read_csv("pred.csv")[[f"emb[{i}]" for i in range(12)]], expected, atol=1e-4)

    model = mlflow.pyfunc.load_model(f"runs:/{logged.info.run_id}/model")
    assert_allclose(np.stack(model.predict(rows)["emb"]), expected, atol=1e-4)
    body = f'{{"dataframe_records": {rows[["words", "x"]].to_json(orient="records")}}}'
    answer = scoring_server.invocations(body, "application/json", model, model.metadata.get_input_schema())
    assert_allclose([row["emb"] for row in json.loads(answer.response)["predictions"]], expected, atol=1e-4)


def test_a_chosen_scaler_wins_and_a_sweep_ranks_in_the_vectors_own_units(cli):
    lists().to_parquet("table.parquet")
    cli("run", "-m", *LISTS, "scaler=auto,mean_abs", "hydra.sweep.dir=sweep")
    assert [json.loads(Path(f"sweep/{job}/scaler.json").read_text())["method"] for job in "01"] == ["none", "mean_abs"]
    chosen = json.loads(Path("sweep/1/metrics.json").read_text())
    assert chosen["reference_cosine"] == chosen["raw_cosine"] != chosen["cosine"]
    assert len(pd.read_csv("sweep/comparison/ranking.csv")) == 2


def test_a_vector_beside_an_ordinary_target_with_folds_and_a_test_file(folder):
    def with_total(table):
        return table.assign(total=np.stack(table["words"]).sum(axis=1))

    test = with_total(pd.concat([lists(50, seed=1), lists()[:20]]))
    test.assign(emb=[vector.astype(float) for vector in test["emb"]]).to_parquet("test.parquet")
    settings = [
        "data.targets=[total,emb]",
        "weights.values={emb:3,total:1}",
        "data.test_path=test.parquet",
        "split.folds=2",
    ]
    found = run(with_total(lists()), *settings, load=lambda *sections: load_cached(Path("cache"), *sections))
    assert (found["rows_used"], found["rows_scored"]) == (350, 70) and found["cosine"] > 0.9
    scaler = json.loads(Path("out/scaler.json").read_text())
    assert scaler["method"] == "mean_abs" and scaler["weights"] == approx([0.25] + [0.0625] * 12)
    assert list(pd.read_parquet("out/predictions.parquet"))[:4] == ["total", "emb", "_true:total", "_true:emb"]


def test_copies_of_a_row_of_vectors_stay_together(folder):
    run(pd.concat([lists(100)] * 3))
    assert set((pd.read_parquet("out/predictions.parquet")["_row"] % 100).value_counts()) == {3}


def changed(table, name, change):
    return table.assign(**{name: list(change(np.stack(table["emb"])))})


BAD = {
    "'emb' needs 12 values in every vector, but one has 3 .row 8 ": lambda t: t.assign(
        emb=[v[:3] if i == 7 else v for i, v in enumerate(t["emb"])]
    ),
    "infinite value in row 1": lambda t: changed(t, "emb", lambda y: y * np.inf),
    "one value in each vector": lambda t: changed(t, "emb", lambda y: y[:, :1]),
    "'notes' holds list.*data.drop": lambda t: t.assign(notes=t["tags"]),
    "'unit' holds a copy": lambda t: changed(t, "unit", lambda y: y / np.linalg.norm(y, axis=1, keepdims=True)),
    "'part' holds a copy": lambda t: changed(t, "part", lambda y: 5 - 2 * y[:, 3:6]),
    r"'one' is a copy of the target 'emb\[4\]'": lambda t: changed(t, "one", lambda y: y[:, 4]),
}


@pytest.mark.parametrize("message", BAD)
def test_what_is_refused(folder, message):
    with pytest.raises(InputError, match=message):
        run(BAD[message](lists()))


def test_a_close_cause_of_the_same_width_is_no_copy(folder):
    noise = np.random.default_rng(1).normal(size=(300, 12))
    assert run(changed(lists(), "before", lambda y: y + 0.03 * y.std(axis=0) * noise))["cosine"] > 0.99
