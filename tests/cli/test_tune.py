import json
import shlex
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx
from support import ROOT, TABLE, logged_runs, metrics

from cosboost.workflow import tuning
from cosboost.workflow.stages import load as load_stage
from cosboost.workflow.tracking import pages

TUNE = ["tune", *TABLE, "hydra.sweep.dir=sweep"]


def trials():
    return json.loads(Path("sweep/sweep.json").read_text())["trials"]


def children():
    return {
        pages.unranked_name(run.info.run_name): run for run in logged_runs() if "mlflow.parentRunId" in run.data.tags
    }


def write_space(text):
    shutil.copytree(ROOT / "conf", "conf")
    Path("conf/tune.yaml").write_text(text)


def test_a_search_is_a_sweep_that_ends_with_the_winners_command(cli, monkeypatch):
    loads, load = [], load_stage.load
    monkeypatch.setattr(load_stage, "load", lambda *settings: loads.append(1) or load(*settings))
    write_space("learning_rate: {times: [1, 4]}\nreg_lambda: {between: [0, 1e1]}\ntrees: {choices: [per_output]}")
    # One split for all targets leaves the default far behind. This file also lacks two of the searched settings.
    stump = "{start: constant, n_estimators: 1, num_leaves: 2, learning_rate: null, dask: null}"
    Path("conf/model/default.yaml").write_text(stump)
    name = shutil.copy("table.csv", "it's $HOME; a `table`.csv")
    printed = cli(*TUNE, f"data.path={name}", "data.drop=[day,site]", "--trials", 7)
    assert len(loads) == 1

    scores = {f"trial {i}" if i else "default": trial["valid"] for i, trial in enumerate(trials())}
    logged = children()
    assert {name: run.data.metrics["valid_reference_cosine"] for name, run in logged.items()} == approx(scores)
    assert len(logged) == 7 and {run.info.status for run in logged_runs()} == {"FINISHED"}
    ranking = pd.read_csv("sweep/comparison/ranking.csv")
    assert set(ranking["run"]) == {"default", *sorted(scores, key=scores.get)[-3:]}
    assert len(list(Path("sweep").glob("*/report.html"))) == len(list(Path("sweep").glob("*/model"))) == 4
    assert cli("compare").replace(str(Path.cwd()), "") in printed.replace(str(Path.cwd()), "")

    winner = max(scores, key=scores.get)
    assert ranking["run"][0] == winner != "default"
    program, *command = shlex.split(printed.splitlines()[-1])
    cli(*command, "hydra.run.dir=again")
    assert program == "cosboost" and metrics("again") == metrics(f"sweep/{winner.split()[1]}")


def test_ctrl_c_keeps_the_finished_trials_and_a_fixed_setting_is_not_searched(cli, monkeypatch):
    search = tuning.search

    def interrupted(*arguments):
        found = search(*arguments)
        yield from (next(found), next(found))
        raise KeyboardInterrupt

    monkeypatch.setattr(tuning, "search", interrupted)
    with pytest.raises(SystemExit, match="130"):
        cli(*TUNE, "model.num_leaves=5", "model.reg_lambda=null")
    default, trial = trials()
    assert default["model"] == {} and trial["model"] and not {"num_leaves", "reg_lambda"} & trial["model"].keys()
    assert {name: run.data.params["model.num_leaves"] for name, run in children().items()} == {
        "default": "5",
        "trial 1": "5",
    }
    assert "the best of 2 trials" in cli("compare")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--trials", 0], "at least 1"),
        (["model.num_leaves=4,8"], "several values"),
        (["hydra/launcher=joblib"], "runs its trials itself"),
        (["model.dask=scheduler"], "not on Dask"),
        (["data.path=absent.csv"], "does not exist"),
    ],
)
def test_a_search_that_cannot_work_is_refused_before_it_begins(refused, arguments, cause):
    assert cause in refused(*TUNE, *arguments)
    assert not Path("sweep").exists()


@pytest.mark.parametrize(
    ("space", "cause"),
    [("", "nothing to search"), ("[num_leaves]", "name a setting"), ("leaves: {times: [1, 2]}", "'num_leaves'?")],
)
def test_a_faulty_space_is_named(refused, space, cause):
    write_space(space)
    line = refused(*TUNE)
    assert cause in line and "tune.yaml" in line


def test_without_optuna_the_extra_is_named(refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    assert "cosboost[tune]" in refused(*TUNE)
