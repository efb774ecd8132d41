"""The package as users install it: from a wheel and from a git URL, each into a clean environment."""

import os
import sys

import pandas as pd
import pytest
from support import ROOT, logged_runs, make_table, metrics, shell


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_in_an_empty_folder(source, tmp_path):
    shell(sys.executable, "-m", "venv", tmp_path / "env")
    pip, package = tmp_path / "env" / "bin" / "pip", f"git+{ROOT.as_uri()}"
    if source == "wheel":
        shell(pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        package = next(tmp_path.glob("*.whl"))
    shell(pip, "install", "--constraint", ROOT / "requirements.lock", package)
    work = tmp_path / "mes données à moi"
    work.mkdir()

    def run(*command, cwd=work):
        done = shell(*command, cwd=cwd, PATH=f"{pip.parent}{os.pathsep}{os.defpath}")
        assert done.stderr == ""
        return done.stdout

    assert "beats the constant" in run("cosboost", "run")
    assert "leader" in run("cosboost", "run", "-m", "scaler=mean_abs,standard")
    assert len(logged_runs(work)) == 4
    assert "leader" in run("cosboost", "compare")

    make_table().to_csv(work / "été.csv", index=False)
    run("cosboost", "init", "mon projet", "--data", "été.csv", "--targets", "a,b,c", "data.id=id")
    run("dvc", "repro", cwd=work / "mon projet")
    assert metrics(work / "mon projet" / "artifacts")["cosine"] > 0.7
    run("cosboost", "predict", "mon projet/artifacts/model", "été.csv", "-o", "prévu.csv")
    assert pd.read_csv(work / "prévu.csv").shape == (600, 4)
