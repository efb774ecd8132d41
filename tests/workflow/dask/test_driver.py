"""The Dask logic, on real workers that listen on loopback only.

LightGBM listens on every address once it links two workers, so here two workers grow no trees and one worker does.
tests/system/test_dask.py grows them across several, inside a network namespace.
"""

import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import LocalCluster
from pytest import approx
from support import TARGETS, config, make_table

from cosboost import CosineRegressor, InputError, TargetScaler
from cosboost.workflow import experiment

pytestmark = pytest.mark.slow
PARTS = ["data=table", "data.path=parts", "data.targets=[a,b,c]", "data.id=id", "scaler=standard"]
BY_TIME = ["data.time=day", "split.gap=2D"]


@contextmanager
def cluster(n_workers):
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "memory_limit": 0}
    options |= {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=n_workers, threads_per_worker=1, **options) as running:
        assert {c.laddr.ip for c in psutil.Process().net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}
        yield f"model.dask={running.scheduler_address}"


@pytest.fixture(scope="module")
def two_workers():
    with cluster(2) as address:
        yield [address, "model.n_estimators=0"]


def write_parts(table):
    """Three files of very different sizes, in key=value folders."""
    for i, rows in enumerate(np.split(np.arange(len(table)), [len(table) // 20, len(table) // 4])):
        Path(f"parts/batch={i}").mkdir(parents=True, exist_ok=True)
        table.iloc[rows].to_parquet(f"parts/batch={i}/0.parquet", index=False)


def test_two_workers_give_the_sums_of_one_process(folder, two_workers, capsys):
    table = make_table(6000).assign(note=lambda t: "row " + t["id"])
    table.loc[::500, TARGETS], table.loc[1::7, "b"] = np.nan, np.nan
    write_parts(table)
    settings = [*PARTS, *BY_TIME, "model.start=linear"]
    alone, said_alone = experiment.run(config(*settings, "model.n_estimators=0"), "alone"), capsys.readouterr().out
    together = experiment.run(config(*settings, *two_workers), "together")
    assert re.findall("(?:Read|Left|Kept|Targets|Features).*", capsys.readouterr().out) == said_alone.splitlines()[:-1]
    assert together.keys() == alone.keys() and together["rows_used"] == alone["rows_used"] == 5988
    for key in ("cosine", "cosine_low", "baseline_constant", "target_correlation.b"):
        assert together[key] == approx(alone[key], abs=0.005)
    assert together["baseline_pairwise"] == approx(alone["baseline_pairwise"], abs=0.02)  # With gaps it is sampled.

    model = CosineRegressor.load("together/model")
    valid, test = (pd.read_parquet(f"together/{name}.parquet") for name in ("validation", "predictions"))
    assert test["_row"].is_unique and test["_time"].min() - valid["_time"].max() == pd.Timedelta("3D")
    train = table[table["day"] < valid["_time"].min() - pd.Timedelta("2D")].dropna(subset=TARGETS, how="all")
    assert model.scaler_.scale_ == approx(TargetScaler("standard").fit(train[TARGETS]).scale_, rel=1e-12)
    assert f"the {len(train):,} training rows, up to {train['day'].max():%Y-%m-%d}." in model._model.learnt_from
    scored = table.iloc[test["_row"]].assign(batch=2)
    assert model.score(scored, scored) == approx(together["cosine"])


def test_a_worker_grows_trees_on_a_random_split(folder):
    write_parts(make_table(3000))
    with cluster(1) as address:
        found = experiment.run(config(*PARTS, address), "out")
    assert found["rows_scored"] == approx(600, rel=0.15)
    assert found["cosine"] > found["baseline_ridge"] + 0.1


def test_copies_in_different_files_fall_in_one_part(folder, two_workers):
    write_parts(pd.concat([make_table(1500)] * 2).assign(number=range(3000)))
    shutil.move("parts/batch=0/0.parquet", "parts/0.parquet")
    for i in (1, 2):
        shutil.move(f"parts/batch={i}/0.parquet", f"parts/{i}.parquet")
    experiment.run(config(*PARTS, *two_workers), "out")
    assert set(pd.read_parquet("out/predictions.parquet")["id"].value_counts()) == {2}
    assert "number" not in CosineRegressor.load("out/model").feature_names_in_


def test_a_label_is_known_by_its_count_in_all_files(folder, two_workers):
    table = make_table(40_000)
    table.loc[1000::4000, "colour"], table.loc[[7, 9], "colour"] = "scarce", "private"
    write_parts(table)
    experiment.run(config(*PARTS, *BY_TIME, *two_workers), "out")
    saved = Path("out/model/model.json").read_text()
    assert "scarce" in saved and "private" not in saved


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["split=time"], "Set data.time"),
        (["split=group"], "Set data.group"),
        (["split.gap=1D"], "Set data.time"),
        (["data.drop=[]"], "'twin' is a copy of the target 'a'"),
        (["data.targets=[a,colour]"], "target 'colour' holds"),
    ],
)
def test_one_process_and_dask_refuse_alike(folder, two_workers, overrides, message):
    write_parts(make_table(3000).assign(twin=lambda t: t["a"]))
    for where in ([], two_workers):
        with pytest.raises(InputError, match=message):
            experiment.run(config(*PARTS, "data.drop=[twin]", *overrides, *where), "out")


@pytest.mark.parametrize(
    "setting",
    ["split=cv", "scaler=geometric_median", "model=per_output", "model.refit=true", "data.group=site", "data.drop=[]"],
)
def test_what_dask_cannot_do_is_refused(folder, two_workers, setting):
    write_parts(make_table().assign(vector=[[1, 2]] * 600))
    with pytest.raises(InputError, match="does not support"):
        experiment.run(config(*PARTS, *two_workers, "data.drop=[vector]", setting), "out")


def test_many_columns_that_are_mostly_zero_are_held_dense(folder, two_workers):
    flags = np.random.default_rng(0).random((3000, 140)) < 0.05
    write_parts(make_table(3000).join(pd.DataFrame(flags).add_prefix("flag")))
    assert experiment.run(config(*PARTS, *two_workers), "out")["lead_low"] > 0
    assert not len(CosineRegressor.load("out/model")._model.encoder.sparse)
