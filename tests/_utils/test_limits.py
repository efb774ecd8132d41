import numpy as np
import pytest

from cosboost import CosineRegressor, InputError
from cosboost._utils import limits


@pytest.mark.parametrize("variables", [{"NODE": "2"}, {"CPU": "1"}])
def test_a_slurm_jobs_memory_is_respected(variables, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "2")
    for per, megabytes in variables.items():
        monkeypatch.setenv(f"SLURM_MEM_PER_{per}", megabytes)
    assert limits.memory_limit() == 2 * 2**20
    X = np.random.default_rng(0).normal(size=(20_000, 20))
    with pytest.raises(InputError, match="this process may use"):
        CosineRegressor().fit(X, X[:, :2])


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/job/step", {"job/memory.max": "5000", "job/step/memory.max": "max"}),
        ("0::/", {"memory.max": "5000"}),
        ("3:cpu:/other\n4:memory:/job", {"memory/job/memory.limit_in_bytes": "5000"}),
    ],
)
def test_a_containers_memory_is_respected(own, files, tmp_path, monkeypatch):
    for name, content in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(limits, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "CGROUP_ROOT", tmp_path)
    assert limits.memory_limit() == 5000
