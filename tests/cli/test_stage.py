"""The pipeline under real DVC, in a project made by `cosboost init`."""

import json
import re
import shutil
import subprocess
from pathlib import Path

from support import ROOT, config, logged_runs, make_table, metrics, shell, started

from cosboost.workflow import experiment

INIT = ["init", ".", "--data", "table.csv", "--targets", "a,b,c", "data.id=id"]


def edit(path, old, new):
    assert old in Path(path).read_text()
    Path(path).write_text(Path(path).read_text().replace(old, new))


def repro(*arguments, **environment):
    """The stages that ran, besides the two that always do."""
    printed = shell("dvc", "repro", *arguments, **environment).stdout
    return [name for name in re.findall(r"Running stage '(\w+)'", printed) if name not in ("configure", "track")]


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
    edit("conf/config.yaml", "    scaler: mean_abs", "    scaler: standard")
    assert repro() == ["evaluate"] and len(logged_runs()) == 3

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
    edit("conf/config.yaml", "scaler: mean_abs", "scaler: standard")
    assert "overwrites nothing" in refused(*INIT)
    assert "Config: ./conf" in cli("run") and config()["scaler"]["method"] == "standard"


def test_a_kill_inside_a_stage_needs_only_another_repro(cli):
    cli(*INIT)
    with started("dvc", "repro", stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if "cosboost stage evaluate" in line)
    assert not Path("artifacts/metrics.json").exists()
    assert repro() == ["evaluate"]
    assert metrics("artifacts") == experiment.run(config(), "outputs/python")
