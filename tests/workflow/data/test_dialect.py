"""`predict` reads a file as the run read its table."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import config

from cosboost.workflow import experiment

SETTINGS = ["data=table", "data.path=table.csv", "data.targets=[a,b]", "data.missing=[-200]", "model.n_estimators=0"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A run on decimal commas and day-first dates."""
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=200)
    x, noise = rng.normal(size=(2, 200))
    table = pd.DataFrame({"day": days, "x": x, "a": x + noise, "b": np.linspace(-2, 2, 200) - noise})
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("dialect"))
        table.to_csv("table.csv", sep=";", decimal=",", date_format="%d/%m/%Y", index=False)
        experiment.run(config(*SETTINGS), "out")
    return folder / "out"


@pytest.fixture
def predict(run, cli):
    def predict(text, *settings):
        Path("new.csv").write_text(text)
        cli("predict", run, "new.csv", "-o", "pred.csv", *settings)
        return pd.read_csv("pred.csv").to_numpy().tolist()

    return predict


def test_an_ambiguous_batch_is_read_as_in_training(predict):
    assert predict("day;x\n03/04/2024;1,234\n03/04/2024;-200\n") == predict("day,x\n2024-04-03,1.234\n2024-04-03,\n")
    assert predict("day;x\n03/04/2024;1.234\n") == predict("day,x\n2024-04-03,1234\n")


def test_the_file_and_the_settings_outrank_the_training(predict):
    expected = predict("day,x\n2024-03-04,1.5\n2024-03-13,1.5\n")
    assert predict("day;x\n03/04/2024;1.5\n03/13/2024;1.5\n") == expected
    assert predict("day;x\n03/04/2024;1,5\n", "data.date_format=month-first") == expected[:1]
    assert predict("day;x\n03/04/2024;1,5\n") != expected[:1]


def test_a_closing_total_is_refused(run, refused):
    Path("new.csv").write_text("name,day,x\nA,2024-03-04,1.5\nTotal,,1.5\n")
    assert "labelled 'Total'" in refused("predict", run, "new.csv", "-o", "pred.csv")
    assert not Path("pred.csv").exists()


def test_predict_imports_no_tool_of_the_workflow(run, tmp_path):
    code = "import sys; from cosboost.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", code, "predict", run, run.parent / "table.csv", "-o", tmp_path / "pred.csv"]
    loaded = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    assert not {"hydra", "mlflow", "dvc", "lightgbm", "sklearn", "pydantic"} & set(loaded)
