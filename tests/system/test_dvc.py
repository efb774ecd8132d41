"""The pipeline under real DVC, in a project made by `cosboost init`."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from omegaconf import OmegaConf
from released.archive import unpack
from support import ROOT, config, logged_runs, make_table, metrics, shell, started

from cosboost.cli.main import STAGES
from cosboost.workflow import experiment

INIT = ["init", ".", "--data", "table.csv", "--targets", "a,b,c", "data.id=id"]


def edit(path, old, new):
    assert old in Path(path).read_text()
    Path(path).write_text(Path(path).read_text().replace(old, new))


def repro(*arguments, **environment):
    """The stages that ran, besides the two that always do."""
    printed = shell("dvc", "repro", *arguments, **environment).stdout
    return [name for name in re.findall(r"Running stage '(\w+)'", printed) if name not in ("configure", "track")]


def dvc(*arguments):
    shell("dvc", *arguments)


def params():
    return OmegaConf.to_container(OmegaConf.load("params.yaml"))


def commit():
    shell("git", "add", "-A")
    shell("git", "commit", "-q", "-m", "save")


def test_repro_misses_no_edit_and_repeats_no_work(cli, tmp_path):
    cli(*INIT)
    assert repro() == ["load", "fit_scaler", "train", "evaluate"]
    assert metrics("artifacts") == experiment.run(config(), "outputs/python")
    commit()
    assert repro() == [] and len(logged_runs()) == 1
    assert shell("git", "status", "--porcelain").stdout == ""

    shown = json.loads(shell("dvc", "metrics", "show", "--json").stdout)
    assert shown[""]["data"]["artifacts/metrics.json"]["data"] == metrics("artifacts")
    shell("dvc", "plots", "show")
    assert "valid_cosine" in Path("dvc_plots/index.html").read_text()

    edit("conf/model/default.yaml", "num_leaves: null", "num_leaves: 4")
    assert repro() == ["train", "evaluate"]
    edit("conf/config.yaml", "    scaler: auto", "    scaler: standard")
    assert repro() == ["evaluate"] and len(logged_runs()) == 3
    scores = metrics("artifacts")
    edit("conf/model/default.yaml", "refit: false", "refit: true")
    assert "The kept model learnt from all 600 rows" in shell("dvc", "repro").stdout
    assert metrics("artifacts") == scores

    make_table(seed=1).to_csv("data/other.csv", index=False)
    edit("conf/data/own.yaml", "table.csv", "other.csv")
    assert repro("load") == ["load"]
    assert not Path("artifacts/metrics.json").exists()
    make_table(seed=2).to_csv("data/other.csv", index=False)
    assert repro("load") == ["load"]

    source = shutil.copytree(ROOT / "src", tmp_path / "checkout" / "src")
    assert repro("load", PYTHONPATH=str(source)) == []
    edit(source / "cosboost" / "training" / "params.py", "n_estimators=5000", "n_estimators=4000")
    assert repro("load", PYTHONPATH=str(source)) == ["load"]


def test_an_experiment_honours_its_overrides(cli, folder, monkeypatch):
    monkeypatch.chdir(folder.rename(folder.with_name("plain")))  # DVC's --temp fails in a path with accents.
    cli(*INIT)
    commit()
    shell("dvc", "exp", "run", "--temp", "-S", "scaler=standard")
    (run,) = logged_runs()
    assert run.data.params["scaler.method"] == "standard"
    assert run.data.metrics["cosine"] == experiment.run(config("scaler=standard"), "outputs/python")["cosine"]


def test_init_keeps_two_tables_of_one_name_apart(cli):
    Path("later").mkdir()
    make_table(seed=1).to_csv("later/table.csv", index=False)
    cli(*INIT, "data.test_path=later/table.csv")
    assert experiment.run(config(), "out")["rows_read"] == 1200


def test_init_overwrites_nothing_and_checks_first(cli, refused):
    assert "Did you mean 'colour'" in refused("init", "new", "--data", "table.csv", "--targets", "a,colur")
    assert not Path("new").exists()
    Path(".gitignore").write_text("mine")
    cli(*INIT)
    assert Path(".gitignore").read_text().startswith("mine\n")
    edit("conf/config.yaml", "scaler: auto", "scaler: standard")
    assert "overwrites nothing" in refused(*INIT)
    assert "Config: ./conf" in cli("run") and config()["scaler"]["method"] == "standard"


def test_a_kill_inside_a_stage_needs_only_another_repro(cli):
    cli(*INIT)
    with started("dvc", "repro", stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if "cosboost stage evaluate" in line)
    assert not Path("artifacts/metrics.json").exists()
    assert repro() == ["evaluate"]
    assert metrics("artifacts") == experiment.run(config(), "outputs/python")


def test_params_hold_until_conf_changes(cli):
    cli(*INIT)
    edit("params.yaml", "num_leaves: null", "num_leaves: 4")
    edit("conf/config.yaml", "# Every", "# Each")
    assert "keeps model.num_leaves: 4" in cli("stage", "configure") and params()["model"]["num_leaves"] == 4
    edit("conf/config.yaml", "- scaler: auto", "- scaler: none")
    assert "model.num_leaves: 4 with null" in cli("stage", "configure") and params() == config()


def test_a_released_project_keeps_an_edit_to_params(cli, tmp_path):
    shutil.copytree(unpack(tmp_path / "released") / "project", ".", dirs_exist_ok=True)
    edit("params.yaml", "num_leaves: null", "num_leaves: 4")
    edited = Path("params.yaml").read_text()
    cli("stage", "configure")
    assert params()["model"]["num_leaves"] == 4
    Path("params.yaml").write_text(edited)
    edit("conf/config.yaml", "- scaler: mean_abs", "- scaler: none")
    cli("stage", "configure")
    assert params() == config()


def test_a_fresh_clone_pulls_its_table_and_keeps_an_applied_experiment(cli, tmp_path, monkeypatch):
    cli(*INIT)
    Path("dvc.yaml").write_text(Path("dvc.yaml").read_text().partition("  load:")[0])  # Only configure is needed.
    dvc("add", "data/table.csv")
    dvc("remote", "add", "-d", "shelf", tmp_path / "shelf")
    dvc("push", "data/table.csv")
    commit()
    dvc("exp", "run", "-n", "trial", "-S", "scaler=standard")
    shell("git", "reset", "--hard")
    dvc("exp", "apply", "trial")
    commit()
    shell("git", "clone", ".", tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    dvc("repro", "--pull")
    assert Path("data/table.csv").exists() and params()["scaler"]["method"] == "standard"


def test_a_checkout_after_an_interruption_is_not_taken_for_a_run(cli, refused, capsys, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    cli(*INIT)
    edit("conf/model/default.yaml", "n_estimators: null", "n_estimators: 0")
    for name in STAGES:
        cli("stage", name)
    dvc("commit", "-f")
    edit("conf/config.yaml", "- scaler: auto", "- scaler: standard")
    for name in ("configure", "fit_scaler"):
        cli("stage", name)
    dvc("commit", "-f", "configure", "fit_scaler")
    monkeypatch.setattr("cosboost.workflow.stages.train.train", interrupt)
    with pytest.raises(SystemExit):
        cli("stage", "train")
    said = capsys.readouterr().err
    dvc("checkout", "-f")
    assert "mixes two runs: scaler.json" in refused("track", "artifacts")
    assert "mixes two runs" in refused("predict", "artifacts", "table.csv", "-o", "pred.csv")
    assert "untouched" not in said and "dvc repro" in said


def test_init_takes_settings_as_run_does(cli, refused):
    assert "not a target" in refused(*INIT, "weights={z:1}") and not Path("conf").exists()
    settings = ["model.n_jobs=1", "scaler=standard", "split=cv", "split.folds=3", "split.seed=7", "weights=[1,2,1]"]
    cli(*INIT, *settings, "evaluate.reference.scaler=none", "model.reg_lambda=1e-7")
    found = config()
    assert found == params() and found["model"]["n_jobs"] == 1 and found["model"]["reg_lambda"] == 1e-7
    assert (found["scaler"]["method"], found["evaluate"]["reference"]["scaler"]) == ("standard", "none")
    assert (found["split"]["folds"], found["weights"]["values"]) == (3, [1, 2, 1])
    assert config("split=random")["split"]["seed"] == 7
