"""What the UI is given to show. tests/system/test_browser.py looks at the pages themselves."""

import html
import json
import os
import subprocess
import time
from pathlib import Path

import mlflow
import pandas as pd
from pytest import approx
from support import TABLE, client, config, logged_runs, metrics, shell

from cosboost import CosineRegressor
from cosboost.workflow import experiment
from cosboost.workflow.tracking import pages

SWEEP = ["run", "-m", *TABLE, "model.n_estimators=0", "hydra.sweep.dir=sweep"]


def by_name():
    return {run.info.run_name: run for run in logged_runs()}


def test_a_run_has_the_settings_used_its_data_set_and_a_named_model(cli):
    cli("run", *TABLE, "scaler=standard", "model.n_estimators=3", "hydra.run.dir=out")
    (run,), used = logged_runs(), CosineRegressor.load("out/model").params_
    assert run.info.run_name.startswith("scaler=standard model.n_estimators=3 data=")
    assert next(iter(run.data.metrics)) == "valid_reference_cosine"
    for name in ("learning_rate", "num_leaves", "reg_lambda", "n_estimators"):
        assert json.loads(run.data.params[f"model.{name}"]) == used[name]
    (table,) = (each.dataset for each in run.inputs.dataset_inputs)
    assert table.name == "table.csv" and shell("sha256sum", "table.csv").stdout.startswith(table.digest)
    model = client().get_logged_model(run.outputs.model_outputs[0].model_id)
    assert model.name.startswith("scaler=standard ") and model.name.endswith(" on table") and model.status == "READY"
    assert {metric.key: metric.value for metric in model.metrics} == metrics("out")
    rows = pd.read_csv("table.csv")
    by_id, by_run = (mlflow.pyfunc.load_model(uri) for uri in (model.model_uri, f"runs:/{run.info.run_id}/model"))
    assert by_id.predict(rows).equals(by_run.predict(rows))


def test_a_run_that_is_logged_later_keeps_its_own_times(cli):
    before = time.time()
    experiment.run(config(*TABLE, "model.n_estimators=0"), "out")
    after = time.time()
    cli("track", "out")
    (run,) = logged_runs()
    start, end = run.info.start_time / 1000, run.info.end_time / 1000
    assert before - 0.001 <= start < Path("out/scaler.json").stat().st_mtime < end <= after + 0.001


def test_a_sweep_is_ranked_and_what_the_user_wrote_stays(cli):
    cli(*SWEEP, "weights=[1,1000,1],[1,1,1]")
    first, second = pd.read_csv("sweep/comparison/ranking.csv")["run"]
    cli("compare")
    runs = by_name()
    assert set(runs) == {"sweep weights.values", f"#1 ★ {first}", f"#2 {second}"}
    sweep, leader = runs["sweep weights.values"], runs[f"#1 ★ {first}"]
    assert sweep.data.metrics == approx({name: leader.data.metrics[name] for name in (pages.SCORE, pages.TEST_SCORE)})
    assert sweep.data.params == leader.data.params and min(leader.data.params) == "choice.weights.values"
    link = f"**1.** [{first}](#/experiments/1/runs/{leader.info.run_id}?"
    assert link in html.unescape(sweep.data.tags[pages.DESCRIPTION])

    client().update_run(leader.info.run_id, name="mine")
    client().set_tag(sweep.info.run_id, pages.DESCRIPTION, "my notes")
    cli("compare")
    assert "mine" in by_name() and by_name()["sweep weights.values"].data.tags[pages.DESCRIPTION] == "my notes"


def test_a_sweep_with_a_failed_job_has_failed_and_says_why(refused):
    for swept, name in (("weights=wind,uniform", "weights"), ("data.id=no_such,missing", "data.id")):
        refused(*SWEEP, swept)
        sweep = by_name()[f"sweep {name}"]
        assert sweep.info.status == "FAILED"
        assert f"**Failed:** {swept.partition(',')[0]}: " in html.unescape(sweep.data.tags[pages.DESCRIPTION])


def test_a_description_fits_into_a_tag():
    description = pages.failure_description([("<" * 999, "|" * 999)] * 99)
    assert 0 < len(description) <= mlflow.utils.validation.MAX_TAG_VAL_LENGTH


def test_compare_ends_quietly_when_its_reader_has_gone(cli):
    cli(*SWEEP, "scaler=none,standard")
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe:
        done = subprocess.run(["cosboost", "compare"], stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (0, b"")


def test_the_summary_names_the_metric_as_the_report_does(cli):
    grouped = "data.targets=[a]", "data.metric=groups", "data.group=day", "data.center=true", "model.n_estimators=0"
    assert "\nPearson within each day, on " in cli("run", *TABLE, *grouped, "hydra.run.dir=out")
    assert "Pearson within each day" in Path("out/report.html").read_text()
