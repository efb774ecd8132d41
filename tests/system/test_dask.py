"""Training on a real Dask cluster. LightGBM listens on every address, so only `make test-cluster` runs this.

With TABLES=DIR, the accuracy test also runs on that folder's beijing_air.parquet.
"""

import os
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from pytest import approx
from support import config, free_port, make_table, metrics, shell, started, wait_for

from cosboost import CosineRegressor
from cosboost.workflow import experiment

PARTS = ["data=table", "data.path=parts"]


@contextmanager
def cluster(n_workers):
    assert shell("ip", "route").stdout == "", "Run this through `make test-cluster`."
    address, quiet = f"tcp://127.0.0.1:{free_port()}", {"stderr": subprocess.DEVNULL}
    local = ["--host", "127.0.0.1", "--no-dashboard"]
    with ExitStack() as stack:
        stack.enter_context(started("dask", "scheduler", *local, "--port", address.rpartition(":")[2], **quiet))
        workers = ["--nworkers", n_workers, "--nthreads", 1, "--memory-limit", 0]
        stack.enter_context(started("dask", "worker", address, *local, *workers, **quiet))
        client = stack.enter_context(Client(address, timeout=60))
        client.wait_for_workers(n_workers, timeout=60)
        yield client, f"model.dask={address}"


def write_parts(table, cuts):
    Path("parts").mkdir(exist_ok=True)
    for i, rows in enumerate(np.split(np.arange(len(table)), (np.array(cuts) * len(table)).astype(int))):
        table.iloc[rows].to_parquet(f"parts/part-{i}.parquet", index=False)


def wide_table(n_rows, seed):
    rng, mixing = np.random.default_rng([1, seed]), np.random.default_rng(0).normal(size=(30, 10))
    X = rng.normal(size=(n_rows, 30))
    y = np.tanh(X) @ mixing + rng.normal(size=(n_rows, 10))
    return pd.DataFrame(X).add_prefix("x").join(pd.DataFrame(y).add_prefix("y"))


@pytest.mark.parametrize("cuts", [[0.25, 0.5, 0.75], [0.93]], ids=["even", "uneven"])
@pytest.mark.parametrize("name", ["synthetic", *(["beijing_air"] if os.environ.get("TABLES") else [])])
def test_two_workers_reach_the_single_process_cosine(folder, name, cuts):
    if name == "synthetic":
        table = make_table(100_000).assign(day=np.arange(100_000) // 10)
        table.loc[::1000, "a"] = np.nan
        settings = [*PARTS, "data.targets=[a,b,c]", "data.id=id", "data.time=day", "split.gap=5", "scaler=standard"]
    else:
        table = pd.read_parquet(Path(os.environ["TABLES"], "beijing_air.parquet"))
        settings = [*PARTS, "data.targets=[*_next24h]", "data.time=time"]
    write_parts(table, cuts)
    alone = experiment.run(config(*settings), "alone")
    with cluster(2) as (_, on_dask):
        shell("cosboost", "run", *settings, on_dask, "hydra.run.dir=together")
    together = metrics("together")
    print(f"\n{name}, cuts at {cuts}: {alone['cosine']:.4f} alone, {together['cosine']:.4f} on two workers")
    assert together.keys() == alone.keys() and together["rows_used"] == alone["rows_used"]
    for key in ("cosine", "cosine_low", "baseline_constant", "baseline_pairwise", "reference_cosine"):
        assert together[key] == approx(alone[key], abs=0.003)
    model, saved = CosineRegressor.load("together/model"), pd.read_parquet("together/predictions.parquet")
    scored = table.iloc[saved["_row"]]
    assert model.score(scored, scored) == approx(together["cosine"])


def test_files_sorted_by_site_reach_the_single_process_cosine(folder):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"height": np.sort(rng.uniform(0, 40, 60_000)), "site": np.repeat(list("pqrs"), 15_000)})
    table = table.assign(a=np.sin(table["height"]), b=np.cos(table["height"]), x=rng.normal(size=60_000))
    table[["a", "b"]] += 0.2 * rng.normal(size=(60_000, 2))
    write_parts(table, [0.25, 0.5, 0.75])
    settings = [*PARTS, "data.targets=[a,b]"]
    with cluster(2) as (_, on_dask):
        together = experiment.run(config(*settings, on_dask), "together")["cosine"]
    alone = experiment.run(config(*settings), "alone")["cosine"]
    print(f"\nSorted by site: {alone:.4f} alone, {together:.4f} on two workers")
    assert together == approx(alone, abs=0.003)


def test_each_of_four_workers_peaks_under_half_a_single_process(folder):
    Path("parts").mkdir()
    for i in range(8):
        wide_table(375_000, seed=i).to_parquet(f"parts/{i}.parquet")
    settings = [*PARTS, "data.targets=[y*]", "model.n_estimators=20"]
    with started("cosboost", "run", *settings, "hydra.run.dir=alone", stdout=subprocess.DEVNULL) as single:
        alone = os.wait4(single.pid, 0)[2].ru_maxrss / 1024
    with cluster(4) as (client, on_dask):
        shell("cosboost", "run", *settings, on_dask, "hydra.run.dir=together")
        statuses = client.run(Path("/proc/self/status").read_text).values()
    peaks = [int(status.split("VmHWM:")[1].split()[0]) / 1024 for status in statuses]
    print(f"\nPeak memory: {alone:.0f} MB alone, at most {max(peaks):.0f} MB on each of four workers")
    assert max(peaks) < alone / 2
    assert metrics("together")["cosine"] == approx(metrics("alone")["cosine"], abs=0.003)


def test_traffic_per_round_does_not_grow_with_the_rows(folder):
    def sent():
        return int(Path("/proc/net/dev").read_text().split("lo:")[1].split()[0])

    fixed = [*PARTS, "data.targets=[y*]", "model.early_stopping_rounds=0", "model.num_leaves=30", "model.max_bin=255"]
    traffic = []
    with cluster(2) as (_, on_dask):
        for n_rows in (100_000, 1_000_000):
            write_parts(wide_table(n_rows, seed=0), [0.5])
            costs = []
            for rounds in (4, 4, 104):  # The first run also compiles.
                before = np.array([sent(), time.monotonic()])
                experiment.run(config(*fixed, on_dask, f"model.n_estimators={rounds}"), "out")
                costs.append([sent(), time.monotonic()] - before)
            size, spent = (costs[2] - costs[1]) / 100
            print(f"\nA round on {n_rows:,} rows: {size / 1e6:.1f} MB, {spent * 1000:.0f} ms")
            traffic.append(size)
    assert traffic[1] == approx(traffic[0], rel=0.1)


def test_a_killed_worker_ends_the_run_and_the_cluster_can_be_used_again(folder):
    write_parts(make_table(50_000), [0.5])
    settings = [*PARTS, "data.targets=[a,b,c]", "data.id=id", "hydra.run.dir=out"]
    endless = ["model.n_estimators=1000000", "model.early_stopping_rounds=0"]
    with cluster(2) as (client, on_dask):
        victim = max(client.run(os.getpid).values())
        with started("cosboost", "run", *settings, on_dask, *endless, stderr=subprocess.PIPE, text=True) as run:
            wait_for(lambda: any("cosboost-" in str(keys) for keys in client.processing().values()))
            time.sleep(5)
            os.kill(victim, signal.SIGKILL)
            began, message = time.monotonic(), run.communicate(timeout=60)[1]
        print(f"\nThe run ended {time.monotonic() - began:.0f} s after the kill")
        assert run.returncode == 1 and message.count("\n") == 1 and "was lost, so no model was made" in message
        assert not list(Path("out").rglob("model*"))
        client.wait_for_workers(2, timeout=60)
        shell("cosboost", "run", *settings, on_dask)
    assert metrics("out")["cosine"] > 0.8
