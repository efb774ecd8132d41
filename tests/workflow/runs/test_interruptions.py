"""A run that is stopped harms no earlier result, and running it again is all the recovery needed."""

import sys
from pathlib import Path

import pytest
from support import TABLE, config, logged_runs, metrics, shell

from cosboost import CosineRegressor
from cosboost.workflow import experiment
from cosboost.workflow.reports import run_report

RUN = ["run", *TABLE, "scaler=standard", "hydra.run.dir=out"]
# Runs the command, and signals it just after the named function has returned for the first time.
# If the function ran in the tracker's process, that gets the signal too.
SIGNAL_AFTER = """
import os, pkgutil, signal, sys
from cosboost.cli.main import main
from cosboost.workflow.tracking.store import quieten_mlflow

def stop(command=os.getpid()):
    for process in dict.fromkeys([command, os.getpid()]):
        os.kill(process, getattr(signal, sys.argv[2]))

quieten_mlflow()
owner, name = sys.argv[1].rsplit(".", 1)
function = getattr(owner := pkgutil.resolve_name(owner), name)
setattr(owner, name, lambda *a, **k: (function(*a, **k), stop())[0])
main(sys.argv[3:])
"""


def files(folder):
    return {file: file.read_bytes() for file in Path(folder).glob("[!.]*/**/*") if file.is_file()} | {
        file: file.read_bytes() for file in Path(folder).glob("[!.]*.*")
    }


@pytest.mark.parametrize(
    ("function", "signal"),
    [
        ("cosboost.workflow.stages.load.make_folds", "SIGKILL"),
        ("cosboost.workflow.runs.folder.RunFolder.write", "SIGKILL"),
        ("cosboost.training.tree_learner.parse_tree", "SIGINT"),
        ("numpy.savez", "SIGKILL"),
        ("cosboost.workflow.reports.charts.line", "SIGKILL"),
    ],
)
@pytest.mark.slow
def test_a_stop_in_any_stage_leaves_the_earlier_result(folder, function, signal):
    experiment.run(config(*TABLE), "out")
    earlier = files("out")
    done = shell(sys.executable, "-c", SIGNAL_AFTER, function, signal, *RUN, check=False)
    assert done.returncode == (-9 if signal == "SIGKILL" else 130) and "Traceback" not in done.stderr
    assert files("out") == earlier
    settings = config(*TABLE, "scaler=standard")
    assert experiment.run(settings, "out") == experiment.run(settings, "clean")


@pytest.mark.parametrize("function", ["alembic.op.add_column", "mlflow.MlflowClient.log_batch"])
@pytest.mark.slow
def test_a_kill_while_creating_the_store_or_logging(cli, function):
    Path("mlflow.db").unlink()
    assert shell(sys.executable, "-c", SIGNAL_AFTER, function, "SIGKILL", *RUN, check=False).returncode == -9
    finished = metrics("out")
    cli(*RUN)
    assert [run.data.metrics["cosine"] for run in logged_runs() if run.info.status == "FINISHED"] == [
        finished["cosine"]
    ]


def test_a_full_disk_costs_neither_the_earlier_result_nor_the_new_model(refused, monkeypatch):
    experiment.run(config(*TABLE), "out")
    earlier = files("out")
    monkeypatch.setattr(run_report, "write_batches", lambda *_: Path("/dev/full").write_text("no room"))
    assert "No space left" in refused(*RUN)
    assert files("out") == earlier
    assert CosineRegressor.load("out/.unfinished/model").scaler_.method == "standard"
