"""model.refit changes the kept model and nothing else, and a run says which rows that model learnt from."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import TABLE, TARGETS, config, logged_runs, make_table, metrics

from cosboost import CosineRegressor
from cosboost.model.fitted import FittedModel
from cosboost.workflow import experiment

QUICK = [*TABLE, "model.n_estimators=20"]
BY_DAY, TEST_FILE = ["data.time=day", "split.gap=1D"], ["data.path=early.csv", "data.test_path=late.csv"]
ALL = "all 600 rows, up to 2024-02-29."


@pytest.fixture
def latest(folder):
    """The table's last rows, which alone have a label that reverses the targets."""
    table = make_table()
    table.loc[540:, "colour"] = np.where(np.arange(60) % 4, "pink", "red")
    table.loc[table["colour"] == "pink", TARGETS] = [-3, -30, -0.3]
    for name, rows in {"table": table, "early": table[:500], "late": table[500:]}.items():
        rows.to_csv(f"{name}.csv", index=False)
    return table[table["colour"] == "pink"]


@pytest.mark.parametrize(
    ("overrides", "scored_model"),
    [
        (BY_DAY, "the 370 training rows, up to 2024-02-06."),
        ([*BY_DAY, *TEST_FILE], "the 390 training rows, up to 2024-02-08."),
        ([*BY_DAY, *TEST_FILE, "split.folds=2"], "the 500 training rows, up to 2024-02-19."),
    ],
    ids=["holdout", "test_file", "folds_and_test_file"],
)
def test_the_scores_stay_and_the_model_learns_from_the_latest_rows(latest, overrides, scored_model):
    experiment.run(config(*QUICK, *overrides), "plain")
    experiment.run(config(*QUICK, *overrides, "model.refit=true"), "refitted")
    for name in ("metrics.json", "predictions.parquet", "validation.parquet", "scaler.json", "model/scaler.json"):
        assert Path("refitted", name).read_bytes() == Path("plain", name).read_bytes()
    plain, refitted = (CosineRegressor.load(f"{name}/model") for name in ("plain", "refitted"))
    assert plain.score(latest, latest) < 0.3 and refitted.score(latest, latest) > 0.8
    assert (refitted.params_, refitted.best_iteration_) == (plain.params_, plain.best_iteration_)
    assert scored_model in plain._model.learnt_from and ALL in refitted._model.learnt_from


def test_the_model_of_a_cross_validation_has_learnt_from_all_rows_already(folder):
    for refit in ("false", "true"):
        experiment.run(config(*QUICK, "split.folds=2", f"model.refit={refit}"), refit)
    assert Path("true/model/model.json").read_bytes() == Path("false/model/model.json").read_bytes()
    assert "all 600 rows." in FittedModel.load(Path("false/model")).learnt_from


def test_a_single_target_within_groups_on_a_numeric_time(folder):
    make_table().assign(day=np.arange(600) // 10 + 20240000).to_csv("table.csv", index=False)
    panel = [*QUICK, "data.targets=[a]", "data.drop=[b,c]", "data.time=day", "data.group=day", "data.metric=groups"]
    assert experiment.run(config(*panel, "model.refit=true"), "refitted") == experiment.run(config(*panel), "plain")
    assert "all 600 rows, up to day 20240059." in FittedModel.load(Path("refitted/model")).learnt_from


def test_a_runs_model_is_refitted_in_python_as_the_run_would(latest):
    for refit in ("false", "true"):
        experiment.run(config(*QUICK, *BY_DAY, f"model.refit={refit}"), refit)
    table = pd.read_csv("table.csv")
    model = CosineRegressor.load("false/model").refit(table, table[TARGETS])
    assert model.predict(table) == pytest.approx(CosineRegressor.load("true/model").predict(table), abs=1e-5)
    assert model._model.learnt_from is None


def test_the_terminal_the_report_and_mlflow_say_which_rows(cli):
    printed = cli("run", *QUICK, *BY_DAY, "model.refit=true", "hydra.run.dir=run")
    (run,) = logged_runs()
    assert ALL in printed and ALL in Path("run/report.html").read_text() and ALL in run.data.tags["learnt_from"]
    assert run.data.metrics["cosine"] == metrics("run")["cosine"]
