"""cosboost replaces only what cosboost wrote."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from distributed import LocalCluster
from released.archive import unpack
from support import TABLE, client, config, logged_runs, make_table, make_xy, metrics

from cosboost import CosineRegressor, InputError
from cosboost.workflow import experiment

QUICK = [*TABLE, "model.n_estimators=0"]
RUN = ["run", *QUICK, "hydra.run.dir=out"]
SWEEP = ["run", "-m", *QUICK, "hydra.sweep.dir=out", "scaler=none"]


def put(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text('{"mine": 1}')


def kept(*names):
    return all(Path(name).is_file() and Path(name).read_text() == '{"mine": 1}' for name in names)


@pytest.mark.parametrize("mark", ["details.json", ".unfinished/notes.txt"])
def test_a_folder_that_only_looks_like_a_run_is_refused(refused, mark):
    names = [f"out/{name}" for name in (mark, "model/weights.bin", "plots/figure.svg", "config.yaml")]
    put(*names)
    assert "not from a run" in refused(*RUN)
    assert kept(*names)


def test_a_rerun_keeps_what_the_user_added_linked_or_edited(cli, refused):
    experiment.run(config(*QUICK, "data.time=day"), "out")
    Path("out/plots").rename("figures")
    Path("out/plots").symlink_to("../figures")
    put("figures/mine.svg", "out/model/notes.txt")
    cli(*RUN)
    assert kept("out/plots/mine.svg", "out/model/notes.txt") and Path("out/plots").is_symlink()
    assert Path("figures/baselines.svg").exists() and not Path("figures/by_time.svg").exists()
    assert not {"mine.svg", "notes.txt"} & {path.name for path in Path("mlartifacts").rglob("*")}
    assert client().list_artifacts(logged_runs()[0].info.run_id, "plots")

    put("out/config.yaml")
    assert "out/config.yaml" in refused(*RUN) and kept("out/config.yaml")


def test_a_released_run_and_comparison_are_replaced_around_the_users_files(cli, tmp_path):
    shutil.copytree(unpack(tmp_path / "released") / "work", ".", dirs_exist_ok=True)
    put("run/plots/mine.svg", "sweep/comparison/mine.txt", "sweep/notes/job.json")
    assert experiment.run(config(*QUICK, "data.missing=[-200,unknown]"), "run") == metrics("run")
    cli("compare", "sweep")
    assert kept("run/plots/mine.svg", "sweep/comparison/mine.txt")


@pytest.mark.parametrize(
    "name", ["out/sweep.json", "out/multirun.yaml", "multirun/latest.json", "out/comparison/ranking.csv"]
)
def test_a_sweep_keeps_files_of_the_same_name(cli, name):
    put(name)
    try:
        said = cli(*SWEEP)
    except SystemExit as refusal:
        said = refusal.code
    assert kept(name) and "would be lost" in said


def test_saving_a_model_keeps_another_librarys(folder):
    put("model/model.json")
    with pytest.raises(InputError, match="new or empty folder"):
        CosineRegressor(n_estimators=0).fit(*make_xy()).save("model")
    assert kept("model/model.json")


def test_a_dask_run_and_a_local_run_replace_each_other(folder):
    make_table(1500).to_parquet("table.parquet")
    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, processes=False, scheduler_kwargs={"dashboard": False}, **loopback) as cluster:
        for dask in ("null", cluster.scheduler_address, "null"):
            found = experiment.run(config(*QUICK, "data.path=table.parquet", f"model.dask={dask}"), "out")
            assert found == metrics("out") and len(pd.read_parquet("out/predictions.parquet")) == found["rows_scored"]
