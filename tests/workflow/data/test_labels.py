"""Labels that a model does not know, and labels that are both the id and the group."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import config, make_table

from cosboost import InputError
from cosboost.workflow import batch_prediction, experiment

STORES = ["data=table", "data.path=table.csv", "data.targets=[a,b]", "data.categorical=[store]", "model.n_estimators=0"]


def stores(n, seed):
    rng = np.random.default_rng(seed)
    store = rng.integers(8, size=n)
    a, b = np.array([np.cos(store), np.sin(store)]) + 0.05 * rng.normal(size=(2, n))
    return pd.DataFrame({"store": store, "x": rng.normal(size=n), "a": a, "b": b})


@pytest.fixture
def predict(cli):
    stores(400, seed=0).to_csv("table.csv", index=False)
    experiment.run(config(*STORES), "out")

    def predict(table):
        table.to_csv("new.csv", index=False)
        return cli("predict", "out", "new.csv", "-o", "pred.csv")

    return predict


def test_a_gap_that_turned_labels_into_floats_loses_none(predict):
    new = stores(100, seed=1)
    assert "unseen" not in predict(new.assign(store=new["store"].mask(new.index == 0)))
    assert np.corrcoef(pd.read_csv("pred.csv")["a"], new["a"])[0, 1] > 0.95


def test_unseen_labels_are_counted_over_all_batches(predict, monkeypatch):
    monkeypatch.setattr(batch_prediction, "BATCH_CELLS", 1)
    new = stores(1500, seed=1)
    new.loc[:1099, "store"] = 99
    assert "1,100 of 1,500 labels in the column 'store'" in predict(new)
    assert "1 of 1 labels" in predict(new[:1])
    assert "labels" not in predict(new.assign(store=None))


def test_a_column_with_no_known_label_writes_nothing(predict):
    with pytest.raises(SystemExit, match=r"'store' of new.csv has no label that the model knows: it has 'S\d'"):
        predict(stores(50, seed=1).assign(store=lambda t: "S" + t["store"].astype(str)))
    assert not list(Path().glob("*pred.csv*"))


def test_a_test_files_labels_are_checked_alike(folder, capsys):
    stores(400, seed=0).to_csv("table.csv", index=False)
    test = stores(50, seed=1)
    test.assign(store=test["store"].mask(test.index < 3, 99.5)).to_csv("test.csv", index=False)
    experiment.run(config(*STORES, "data.test_path=test.csv"), "out")
    said = capsys.readouterr().out
    assert "3 of 50 labels in the column 'store' of data.test_path" in said and "count as different" not in said
    test.assign(store=test["store"] + 10).to_csv("test.csv", index=False)
    with pytest.raises(InputError, match="no label that the model knows"):
        experiment.run(config(*STORES, "data.test_path=test.csv"), "out")


def test_an_ids_padding_does_not_split_its_group(folder):
    table = make_table()
    table["id"] = [f"{' ' * (i % 3)}site {site}" for i, site in enumerate(table["site"])]
    table.to_csv("table.csv", index=False)
    experiment.run(config(*STORES[:3], "data.id=id", "data.group=id", "split.folds=3", "model.n_estimators=0"), "out")
    rows = pd.read_parquet("out/predictions.parquet")
    assert list(rows["id"]) == list(table["id"])
    assert (rows.groupby(table["site"])[["_fold", "_group"]].nunique() == 1).all(axis=None)
