import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import psutil
import pytest
from pytest import approx
from support import ROOT, TABLE, client, logged_runs, metrics, shell, wait_for

from cosboost.workflow.stages import load as load_stage
from cosboost.workflow.tracking.pages import unranked_name

SWEEP = ["run", "-m", *TABLE, "hydra.sweep.dir=sweep"]


def family():
    runs = logged_runs()
    (parent,) = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    return parent, {
        unranked_name(run.info.run_name): run
        for run in runs
        if run.data.tags.get("mlflow.parentRunId") == parent.info.run_id
    }


def test_an_inflated_weight_has_the_highest_own_cosine_and_does_not_win(cli, monkeypatch):
    loads, load = [], load_stage.load
    monkeypatch.setattr(load_stage, "load", lambda *settings: loads.append(1) or load(*settings))
    printed = cli(*SWEEP, "weights=[1,1,1],[1,1000,1],[1,1.01,1]")
    ranking = pd.read_csv("sweep/comparison/ranking.csv", index_col="run")
    inflated = "weights.values=[1,1000,1]"
    assert ranking["own"].idxmax() == inflated
    assert list(ranking["verdict"]) == ["leader", "no clear difference", "worse"] and ranking.index[2] == inflated
    assert ranking.loc[inflated, "test_in_space_of_3"] == approx(metrics("sweep/1")["cosine"], abs=1e-6)
    assert ranking.loc[inflated, "test"] == approx(metrics("sweep/1")["reference_cosine"], abs=1e-6)
    assert len(loads) == 1

    parent, children = family()
    assert set(children) == set(ranking.index)
    assert {run.info.status for run in (parent, *children.values())} == {"FINISHED"}
    assert {"ranking.csv", "ranking.svg", "trade_off.svg"} <= {
        a.path for a in client().list_artifacts(parent.info.run_id)
    }
    command = shlex.split(printed.split("Reproduce the leader: ")[1].splitlines()[0])
    assert command[:3] == ["dvc", "exp", "run"] and command[4::2] == [*TABLE, ranking.index[0]]
    assert cli("compare").replace(str(Path.cwd()), "") in printed.replace(str(Path.cwd()), "")


def test_a_failed_job_is_recorded_and_the_rest_go_on(refused):
    assert "1 of 2 jobs failed" in refused(*SWEEP, "weights=wind,uniform")
    _, children = family()
    assert children["weights=uniform"].info.status == "FINISHED"
    assert children["weights=wind"].info.status == "FAILED"
    assert "not a target" in children["weights=wind"].data.tags["error"]


@pytest.mark.parametrize(
    ("swept", "part"),
    [
        ("split.seed=range(2)", "split"),
        ("evaluate.reference.scaler=none,standard", "reference"),
        ("data.center=true,false", "data"),
    ],
)
def test_unlike_runs_are_not_ranked(cli, refused, swept, part):
    assert "Not ranked" in cli(*SWEEP, swept)
    assert f"differ in their {part}" in refused("compare", "sweep")


@pytest.mark.slow
def test_the_joblib_launcher_gives_what_a_single_run_gives(folder, cli):
    done = shell("cosboost", *SWEEP, "hydra/launcher=joblib", "scaler=none,standard")
    assert done.stderr == ""
    assert [run.info.status for run in family()[1].values()] == ["FINISHED"] * 2
    cli("run", *TABLE, "scaler=standard", "hydra.run.dir=single")
    assert metrics("sweep/1") == metrics("single")
    assert not Path("artifacts").exists()


def test_a_misspelt_option_starts_no_sweep(refused):
    assert "scaler/standrd" in refused(*SWEEP, "scaler=none,standrd")
    assert "There is no sweep" in refused("compare")


def test_a_slurm_sweep_onto_the_embedded_store_is_refused(refused):
    assert "cannot log to an SQLite store" in refused(*SWEEP, "hydra/launcher=slurm", "scaler=none,standard")
    assert not logged_runs()


def test_hydras_own_sweep_settings(cli):
    shutil.copytree(ROOT / "conf", "conf")
    with Path("conf/config.yaml").open("a") as file:
        file.write("  job: {chdir: true}\n  sweeper:\n    params: {scaler: 'none,standard', weights: '[1,2,1]'}\n")
    cli(*SWEEP, "model.n_estimators=0")
    assert set(family()[1]) == {"scaler=none", "scaler=standard"}
    assert {run.data.params["weights.values"] for run in family()[1].values()} == {"1:2:1"}
    assert list(Path().rglob("mlflow.db")) == [Path("mlflow.db")]


def test_a_job_returns_its_validation_score_to_the_sweeper(refused, caplog):
    caplog.set_level("INFO", "hydra.experimental.callbacks")
    callback = "+hydra.callbacks.log._target_=hydra.experimental.callbacks.LogJobReturnCallback"
    refused(*SWEEP, callback, "model.n_estimators=0", "weights=uniform,wind")
    returned = [float(line.split()[-1]) for line in caplog.messages if "return value" in line]
    assert returned == [metrics("sweep/0")["valid_reference_cosine"], -1]


@pytest.mark.slow
def test_a_killed_submitit_job_is_logged_and_the_rest_are_ranked(refused, monkeypatch):
    def kill_the_first():
        (log,) = wait_for(lambda: sorted(Path("sweep/.submitit").glob("*/*_log.out"))[:1])
        controller = psutil.Process(int(log.parent.name))
        for process in wait_for(controller.children):
            process.kill()

    monkeypatch.setattr("submitit.Job._results_timeout_s", 1)
    with ThreadPoolExecutor(1) as pool:
        killing = pool.submit(kill_the_first)
        line = refused(*SWEEP, "model.n_estimators=0", "hydra/launcher=submitit_local", "scaler=none,standard")
    killing.result()
    assert "1 of 2 jobs failed" in line and "killed" in line
    assert sorted(run.info.status for run in family()[1].values()) == ["FAILED", "FINISHED"]
    assert len(pd.read_csv("sweep/comparison/ranking.csv")) == 1
