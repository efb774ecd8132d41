"""`cosboost run`, from a table to a run folder."""

import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import ROOT, TABLE, TARGETS, config, logged_runs, make_table, metrics, shell

from cosboost import CosineRegressor, constant_baseline, cosine_score, load_scaler
from cosboost.workflow import experiment
from cosboost.workflow.config import Config, parse

RUN = ["run", *TABLE, "hydra.run.dir=out"]


def test_the_example_matches_the_library_by_hand(cli):
    printed, found = cli("run", "hydra.run.dir=out"), metrics("out")
    assert "the packaged one" in printed and "beats the constant" in printed
    assert found["cosine"] == approx(0.62, abs=0.015) and found["baseline_constant"] < 0.1

    table = pd.read_csv(ROOT / "data" / "nyc_weather_change.csv", parse_dates=["time_hour"])
    y, time = table.filter(like="next6h"), table.pop("time_hour")
    X = table.drop(columns=y.columns)
    valid, test = (pd.read_parquet(f"out/{name}.parquet")["_row"] for name in ("validation", "predictions"))
    train = time < time[valid].min() - pd.Timedelta("6h")
    model = CosineRegressor("mean_abs").fit(X[train], y[train], eval_set=(X.loc[valid], y.loc[valid]))
    assert found["cosine"] == approx(model.score(X.loc[test], y.loc[test]), abs=1e-10)
    assert found["raw_cosine"] == approx(cosine_score(y.loc[test], model.predict(X.loc[test])))
    z = load_scaler("out/scaler.json").transform(y)
    assert found["baseline_constant"] == approx(constant_baseline(z[train], z[test]))
    assert found["skill"] == approx((found["cosine"] - found["baseline_constant"]) / (1 - found["baseline_constant"]))
    assert found["cosine_low"] < found["cosine"] < found["cosine_high"]
    assert experiment.run(config(), "python") == found


def test_the_flights_example_is_scored_within_each_day(folder):
    found = experiment.run(config("data=flights"), "out")
    rows = pd.read_parquet("out/predictions.parquet")
    by_day = [day["arr_delay"].corr(day["_true:arr_delay"]) for _, day in rows.groupby("_group")]
    assert found["cosine"] == approx(np.mean(by_day)) and found["cosine"] > 0.15
    assert found["baseline_constant"] == found["baseline_pairwise"] == 0
    assert found["target_correlation.arr_delay"] == approx(np.mean(by_day))


@pytest.mark.parametrize(
    "option", [f"{f.parent.name}={f.stem}" for f in sorted(ROOT.glob("conf/*/*.yaml")) if f.stem != "table"]
)
def test_every_config_option_is_valid(option):
    assert parse(Config, config(option)).data.path


def test_the_model_of_all_rows_knows_a_category_that_came_late(folder):
    table = make_table()
    table.loc[570:, "colour"] = "pink"
    table.to_csv("table.csv", index=False)
    experiment.run(config(*TABLE, "data.time=day", "split.folds=2"), "out")
    model = CosineRegressor.load("out/model")
    assert not np.array_equal(model.predict(table[570:]), model.predict(table[570:].assign(colour="unseen")))


def test_cross_validation_scores_every_row_and_keeps_a_model_of_all(folder):
    found = experiment.run(config(*TABLE, "split=cv", "scaler=standard"), "out")
    rows = pd.read_parquet("out/predictions.parquet")
    assert list(rows["id"]) == list(make_table()["id"])
    assert np.mean([found[f"fold_cosine.{k}"] for k in range(5)]) == approx(found["cosine"])
    assert CosineRegressor.load("out/model").scaler_.shift_ == approx(make_table()[TARGETS].mean().to_numpy())


@pytest.mark.parametrize("split", ["auto", "cv"])
def test_a_test_file_of_ones_own(folder, split):
    test = make_table(150, seed=1)
    test.iloc[:, ::-1].rename(columns=str.upper).to_csv("test.tsv", sep="\t", index=False)
    found = experiment.run(config(*TABLE, "data.test_path=test.tsv", f"split={split}"), "out")
    assert (found["rows_read"], found["rows_scored"]) == (750, 150)
    assert found["cosine"] == approx(CosineRegressor.load("out/model").score(test, test[TARGETS]))


def test_sample_weights_reach_the_score_and_the_baselines(folder):
    table = make_table().assign(w=lambda t: np.where(t["x1"] > 0, 5.0, 1.0))
    table.to_csv("table.csv", index=False)
    found = experiment.run(config(*TABLE, "data.sample_weight=w"), "out")
    test, valid = (pd.read_parquet(f"out/{name}.parquet")["_row"] for name in ("predictions", "validation"))
    model, train = CosineRegressor.load("out/model"), table.index.difference([*test, *valid])
    z, w = model.scaler_.transform(table), table["w"]
    assert found["cosine"] == approx(model.score(table.loc[test], table.loc[test], w[test]))
    assert found["baseline_constant"] == approx(
        constant_baseline(z[train], z[test], sample_weight_train=w[train], sample_weight_test=w[test])
    )


def test_what_is_left_out_is_said(cli):
    table = make_table().assign(same=1, note=lambda t: "row " + t["id"])
    table.loc[:4, TARGETS] = np.nan
    table.loc[5:200, TARGETS] = 0
    table.loc[300, "colour"] = "Red"
    table.to_csv("table.csv", index=False)
    printed = cli(*RUN, "data.drop=[site]")
    for line in ("5 rows: they have no", "same: the same in every row", "note: a different text", "site: named"):
        assert f"Left out {line}" in printed
    assert "colour has both 'red' and 'Red'" in printed
    assert re.search(r"\d\d scored target vectors are zero", printed)
    assert (metrics("out")["rows_read"], metrics("out")["rows_used"]) == (600, 595)


def test_on_noise_the_model_does_not_beat_the_constant(cli):
    table = make_table()
    table[TARGETS] = np.random.default_rng(9).normal(0.5, size=(600, 3))
    table.to_csv("table.csv", index=False)
    assert "does not beat the constant" in cli(*RUN)
    assert "does not beat the constant" in Path("out/report.html").read_text()


@pytest.mark.parametrize("center", ["true", "false"])
def test_a_drifting_level_is_not_skill_under_cross_validation(cli, center):
    noise = np.random.default_rng(9).normal(size=600)
    make_table().assign(a=np.exp(np.arange(600) / 150) + 0.3 * noise).to_csv("table.csv", index=False)
    roles = ["data.targets=[a]", "data.time=day", f"data.center={center}"]
    assert "does not beat the constant" in cli(*RUN, *roles, "split=cv", "scaler=none")
    found = metrics("out")
    assert found["cosine"] == approx(np.mean([found[f"fold_cosine.{k}"] for k in range(5)]))


def test_a_sparse_target_shows_its_real_share(folder):
    table = make_table()
    table.loc[table.index % 40 > 0, "c"] = 0
    table.to_csv("table.csv", index=False)
    experiment.run(config(*TABLE), "out")
    shares = pd.read_csv("out/plots/targets.csv", index_col="target").loc["c"]
    assert shares["asked_share"] == approx(1 / 3) and shares["real_share"] < 0.01


def test_names_stay_text_in_the_report_and_in_mlflow(cli):
    names = {"a": "<script>alert(1)</script>", "b": "$\\frac{$ 温度 °C", "c": "=cmd()%[1]", "x0": "x'; DROP--"}
    make_table().rename(columns={old: f"{new}_t" if old != "x0" else new for old, new in names.items()}).to_csv(
        "table.csv", index=False
    )
    cli(*RUN, "data.targets=[*_t]")
    page = Path("out/report.html").read_text()
    assert "<script>" not in page and "http" not in page.replace('xmlns="http://www.w3.org/2000/svg"', "")
    drawn = [ElementTree.fromstring(svg) for svg in re.findall(r"<figure.*?>(.*?)<figcaption", page, re.DOTALL)]
    assert {f"{names['a']}_t", f"{names['b']}_t", names["x0"]} <= {text for svg in drawn for text in svg.itertext()}
    assert "\"'=cmd()" in Path("out/plots/targets.csv").read_text()
    (run,) = logged_runs()
    assert sorted(run.data.metrics.values()) == sorted([*metrics("out").values(), run.data.metrics["learning_curve"]])


def test_a_file_as_a_spreadsheet_saves_it_gives_the_same_metrics(folder):
    clean = experiment.run(config(*TABLE, "data.time=day"), "clean")
    text = (
        make_table()
        .rename(columns=lambda name: f" {name.upper()} ")
        .to_csv(sep=";", decimal=",", index=False, date_format="%d.%m.%Y")
    )
    Path("table.csv").write_text(f"My data\n\n{text}\n;;;;;;;;;\n", encoding="utf-8-sig", newline="\r\n")
    saved = experiment.run(config(*TABLE, "data.time=day"), "saved")
    assert {key.lower(): value for key, value in saved.items()} == clean


def test_names_and_lists_as_people_type_them(cli):
    make_table().rename(columns={"a": "température (°C)"}).to_csv("données (1).csv", index=False)
    cli(*RUN, "data.path=données (1).csv", "data.targets=[température (°C),b,c]", "weights=[2,1,1]")
    assert load_scaler("out/scaler.json").weights == [0.5, 0.25, 0.25]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["data.targets=[a,colur]"], "Did you mean 'colour'"),
        (["data.targets=[a,colour]"], "target 'colour' holds 'blue'|target 'colour' holds '(red|green)'"),
        (["data.targets=[]"], "data.targets is empty"),
        (["data.targets=[1e3,a]"], "put it in quotes"),
        (["data.targets=[a]", "data.group=site"], "data.metric=groups"),
        *(([f"data.{role}=a"], f"both data.targets and data.{role}") for role in ("id", "group", "sample_weight")),
        (["data.path=missing.csv"], "does not exist"),
        (["data.path=empty.csv"], "is empty"),
        (["data.path=short.csv"], "8 usable rows are too few"),
        (["data.path=odd.csv"], "'b' should hold numbers, but row 4 has 'high'"),
        (["data.path=copy.csv"], "'twin' is a copy of the target 'a'"),
        (["data.path=https://me:secret@example.invalid/x.csv"], "credentials"),
        (["data.test_path=table.csv"], "also a training row"),
        (["data.time=colour"], "would not sort as time"),
        (["data.time=day", "split.gap=3"], "a duration"),
        (["split.gap=3D"], "Set data.time"),
        (["weights=1"], "weights=\\[1,5\\]"),
        (["data.targets=[r[t-1],温度]"], "in quotes"),
        (["evaluate.reference.weights=[1,2]"], "evaluate.reference.weights has 2 values"),
        (["split=time"], "Set data.time"),
        (["scaler=standart"], "Could not find 'scaler/standart'"),
        (["scaler=none,standard"], "add -m"),
        (["model.rate=1"], "model.rate is not a setting"),
        (["+model.learning_rat=1"], "Did you mean 'learning_rate'"),
        (["+typo=1"], "typo is not a setting"),
        (["+split.typo=1"], "split.typo is not a setting"),
        (["model.learning_rate=nan"], "model.learning_rate is nan"),
        (["weights=[1,nan,1]"], "finite"),
        (["weights=wind"], "not a target"),
        (["table.csv"], "not KEY=VALUE"),
        (["hydra.run.dir=mine"], "not from a run"),
    ],
)
def test_a_mistake_gets_one_line(refused, overrides, message):
    table = make_table()
    Path("empty.csv").touch()
    Path("mine/plots").mkdir(parents=True)
    table[:8].to_csv("short.csv", index=False)
    table.assign(twin=table["a"]).to_csv("copy.csv", index=False)
    table.assign(b=table["b"].astype(str).mask(table.index == 3, "high")).to_csv("odd.csv", index=False)
    line = refused(*RUN, *overrides)
    assert re.search(message, line), line
    assert "secret" not in line and not Path("out/metrics.json").exists()


def test_help_imports_nothing_heavy():
    done = shell(sys.executable, "-X", "importtime", "-m", "cosboost", "--help")
    assert "cosboost run -m" in done.stdout
    assert not re.search(r"\b(numpy|pandas|hydra|mlflow|pydantic)\b", done.stderr)
