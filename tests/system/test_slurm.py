"""A sweep through a real Slurm, onto an MLflow server with a PostgreSQL store. Run by `make test-cluster`."""

import getpass
import os
import socket
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from mlflow import MlflowClient
from support import free_port, shell, started, wait_for

SLURM = """
ClusterName=tests
SlurmctldHost={host}(127.0.0.1)
SlurmUser={user}
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
SlurmctldLogFile={home}/slurmctld.log
SlurmdLogFile={home}/slurmd.log
JobCompType=jobcomp/filetxt
JobCompLoc={home}/jobs.txt
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=ALL Default=YES State=UP
"""


@pytest.fixture
def home():
    """A short path, for sockets, that PostgreSQL's own user can enter."""
    with TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.fixture
def slurm(home, monkeypatch):
    (home / "slurm.conf").write_text(
        SLURM.format(host=socket.gethostname().split(".")[0], user=getpass.getuser(), home=home)
    )
    (home / "munge.key").write_bytes(os.urandom(128))
    (home / "munge.key").chmod(0o600)
    monkeypatch.setenv("SLURM_CONF", str(home / "slurm.conf"))
    munge = [f"--{name}={home}/munge.{name.split('-')[0]}" for name in ("socket", "key-file", "pid-file", "seed-file")]
    with ExitStack() as stack:
        stack.enter_context(started("/usr/sbin/munged", "--foreground", "--force", *munge))
        wait_for((home / "munge.socket").exists)
        for daemon in ("slurmctld", "slurmd"):
            stack.enter_context(started(f"/usr/sbin/{daemon}", "-D"))
        wait_for(lambda: "idle\n" in shell("sinfo", "-h", "-o", "%T", check=False).stdout)
        yield home / "jobs.txt"


@pytest.fixture
def server(home):
    programs, data = max(Path("/usr/lib/postgresql").glob("*/bin")), home / "postgres"
    shell("install", "-d", "-o", "postgres", data)
    as_postgres, database_port, port = ["runuser", "-u", "postgres", "--"], free_port(), free_port()
    shell(*as_postgres, programs / "initdb", "--auth=trust", data, cwd=home)
    control = [*as_postgres, programs / "pg_ctl", "-D", data, "-l", data / "log"]
    shell(*control, "-o", f"-p {database_port} -k {data} -h 127.0.0.1", "start", cwd=home)
    store, url = f"postgresql+psycopg2://postgres@127.0.0.1:{database_port}/postgres", f"http://127.0.0.1:{port}"
    options = [
        "--backend-store-uri",
        store,
        "--artifacts-destination",
        home / "artifacts",
        "--port",
        port,
        "--workers",
        1,
    ]
    try:
        with started("mlflow", "server", *options, ready=f"{url}/health"):
            yield url
    finally:
        shell(*control, "-m", "immediate", "stop", cwd=home)


def test_a_sweep_of_six_jobs(slurm, server, tmp_path):
    sweep = ["run", "-m", "hydra/launcher=slurm", "scaler=mean_abs,standard,none", "weights=uniform,wind"]
    assert "leader" in shell("cosboost", *sweep, cwd=tmp_path, MLFLOW_TRACKING_URI=server).stdout
    wait_for(lambda: slurm.exists() and slurm.read_text().count("JobState=COMPLETED") == 6)

    client = MlflowClient(server)
    runs = client.search_runs([client.get_experiment_by_name("cosboost").experiment_id])
    (parent,) = [run.info.run_id for run in runs if "mlflow.parentRunId" not in run.data.tags]
    children = [run for run in runs if run.data.tags.get("mlflow.parentRunId") == parent]
    assert [run.info.status for run in children] == ["FINISHED"] * 6
    for run in children:
        assert run.info.artifact_uri.startswith("mlflow-artifacts:")
        assert {"scaler.json", "report.html"} <= {artifact.path for artifact in client.list_artifacts(run.info.run_id)}
    assert "ranking.csv" in {artifact.path for artifact in client.list_artifacts(parent)}
    assert "leader" in shell("cosboost", "compare", cwd=tmp_path, MLFLOW_TRACKING_URI=server).stdout
    assert not (tmp_path / "mlflow.db").exists()
