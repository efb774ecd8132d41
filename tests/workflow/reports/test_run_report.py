import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from pytest import approx
from support import ROOT, TABLE, TARGETS, config, make_table, shell

from cosboost import CosineRegressor, cosine_scorer
from cosboost.workflow import experiment

QUICK = [*TABLE, "model.n_estimators=4"]
PANEL = ["data.targets=[a]", "data.drop=[b,c]", "data.metric=groups", "data.center=true"]


def page(folder="out"):
    return Path(folder, "report.html").read_text("utf-8")


def key_figures():
    return dict(re.findall("<dt>(.*?)</dt><dd>(.*?)</dd>", page()))


def test_a_panel_shows_every_date_and_agrees_with_the_scorer(folder):
    flights = ROOT / "data" / "flights.parquet"
    found = experiment.run(config("data=flights", f"data.path='{flights}'", "model.n_estimators=4"), "out")
    scored = pd.read_parquet("out/predictions.parquet")
    daily = scored.groupby("_group").apply(lambda day: day["arr_delay"].corr(day["_true:arr_delay"]))
    listed = pd.read_csv("out/plots/groups.csv", index_col="group", parse_dates=True)["cosine"]
    assert list(listed.index) == list(daily.index) and list(listed) == approx(list(daily), abs=1e-6)
    assert "<h1>flights.parquet: Pearson within each date</h1>" in page()
    assert f"The worst is {daily.idxmin():%Y-%m-%d}, at {daily.min():.3f}" in page()
    assert key_figures()["Groups below zero"] == f"{(daily < 0).sum()} of {len(daily)}"
    assert key_figures()["Mean over standard deviation"] == f"{daily.mean() / daily.std():.2f}"

    rows, model = pd.read_parquet(flights).iloc[scored["_row"]], CosineRegressor.load("out/model")
    assert cosine_scorer(model, rows, rows["arr_delay"], groups=rows["date"]) == approx(found["cosine"], abs=1e-6)


def test_a_model_below_the_linear_one_is_not_green(cli):
    table = make_table()
    table[TARGETS] = table[["x0", "x1"]].to_numpy() @ [[1, 1, 2], [1, -1, 1]] + table[["c"]].to_numpy()
    table.to_csv("table.csv", index=False)
    printed = cli("run", *QUICK, "model.start=constant", "hydra.run.dir=out")
    for said in (printed, page()):
        assert "The model beats the constant" in said and "does not beat the linear model: it is worse" in said
    assert 'id="verdict" class="worse"' in page() and "start=constant · n_estimators=4" in page()


def test_the_interval_against_the_linear_model_is_paired(folder):
    found = experiment.run(config(*TABLE, "model.start=linear", "model.n_estimators=0"), "out")
    assert found["cosine_high"] - found["cosine_low"] > 0.01
    assert (found["ridge_lead_low"], found["ridge_lead_high"]) == approx((0, 0), abs=1e-6)
    assert 'id="verdict" class="level"' in page()


@pytest.mark.parametrize(
    ("setting", "words"), [("model=best", "the one that counts most"), ("split.folds=2", "not from the folds")]
)
def test_the_learning_curve_says_what_it_shows(folder, setting, words):
    experiment.run(config(*QUICK, setting), "out")
    assert words in page()


def test_thousands_of_groups_give_a_small_page(folder):
    make_table(30_000).assign(site=np.arange(30_000) // 3).to_csv("table.csv", index=False)
    experiment.run(config(*QUICK, *PANEL, "data.group=site"), "out")
    assert len(pd.read_csv("out/plots/groups.csv")) == 2000 and len(page()) < 50_000


def test_a_group_of_no_weight_is_not_listed(folder):
    table = make_table()
    table.assign(w=1.0 * (table["day"] != "2024-02-25")).to_csv("table.csv", index=False)
    found = experiment.run(config(*QUICK, *PANEL, "data.group=day", "data.time=day", "data.sample_weight=w"), "out")
    listed = pd.read_csv("out/plots/groups.csv", index_col="group")["cosine"]
    assert {"2024-02-24", "2024-02-26"} <= set(listed.index) and "2024-02-25" not in listed.index
    assert listed.mean() == approx(found["cosine"])


def test_the_evaluate_stage_imports_no_heavy_library_that_it_does_not_use(cli):
    Path("params.yaml").write_text(yaml.safe_dump(config(*QUICK)))
    for stage in ("load", "fit_scaler", "train"):
        cli("stage", stage)
    program = "import sys; from cosboost.cli.main import main; main(['stage', 'evaluate']); print(*sys.modules)"
    loaded = shell(sys.executable, "-c", program).stdout.split()
    assert "Model against baselines" in page("artifacts")
    assert not {"sklearn", "lightgbm", "scipy.stats", "matplotlib"} & set(loaded)
