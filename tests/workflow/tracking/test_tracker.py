"""The process that logs to MLflow. A command starts one only in a fresh interpreter, so these tests start their own."""

import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
from support import TABLE, config, logged_runs, metrics, started, wait_for

from cosboost.errors import InputError
from cosboost.workflow import experiment
from cosboost.workflow.runs.folder import RunFolder
from cosboost.workflow.tracking import runs

RUN = ["cosboost", "run", *TABLE, "model.n_estimators=0"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def tracker_of(process):
    parent = psutil.Process(process.pid)
    return wait_for(lambda: Path("out").exists() and parent.children())[0]


@pytest.mark.slow
def test_ctrl_c_in_a_sweep_leaves_every_finished_job_logged(folder):
    with started(*RUN, "-m", "model.random_state=range(8)", "hydra.sweep.dir=sweep", **PIPES) as process:
        next(line for line in process.stdout if line.startswith("model.random_state=0"))
        wait_for(Path("sweep/1/.unfinished").exists)
        os.killpg(process.pid, signal.SIGINT)
        said = process.communicate()[1]
    assert (process.returncode, said) == (130, "Interrupted. Run the command again.\n")
    logged = {run.info.run_name: run for run in logged_runs()}
    assert logged.pop("sweep model.random_state").info.status == "FAILED"
    assert {run.info.status for run in logged.values()} == {"FINISHED"} and len(logged) < 8
    assert logged["model.random_state=0"].data.metrics["cosine"] == metrics("sweep/0")["cosine"]


def test_the_tracker_ends_with_a_killed_command(folder):
    with started(*RUN, "hydra.run.dir=out", **PIPES) as process:
        tracker_of(process)
        process.kill()
        assert process.communicate(timeout=30)[1] == ""  # The pipes close only when the tracker has ended too.
        assert not logged_runs()


def test_a_killed_tracker_costs_no_run(cli):
    with started(*RUN, "hydra.run.dir=out", **PIPES) as process:
        tracker_of(process).kill()
        said = process.communicate()[1]
    assert process.returncode == 1 and said.count("\n") == 1 and "cosboost track" in said
    assert "Logged" in cli("track", "out")


def test_a_job_that_was_replaced_is_not_logged_under_its_name(folder):
    settings = config(*TABLE, "model.n_estimators=0")
    experiment.run(settings, "out")
    digest = runs.result_hash(RunFolder(Path("out")), settings)
    experiment.run(config(*TABLE, "model.n_estimators=0", "scaler=none"), "out")
    with pytest.raises(InputError, match="another run has replaced it"):
        runs.log_job(RunFolder(Path("out")), settings, "first", "parent", digest)
    assert not logged_runs()
