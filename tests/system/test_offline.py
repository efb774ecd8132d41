"""The README's commands on a fresh clone, with no network. `make test-offline` runs this inside a namespace."""

import os
import re
import socket
import sys
from pathlib import Path

from pytest import approx
from support import ROOT, logged_runs, metrics, shell

# Several libraries stay silent when they see that they are under test, which would make this check an empty one.
AS_A_USER = ["env", *(f"-u{name}" for name in ("CI", "PYTEST_CURRENT_TEST", "PYTEST_VERSION", "DVC_NO_ANALYTICS"))]


def outside_calls(*command, cwd):
    """What the command printed, and its attempts on any other machine, name look-ups included."""
    log = cwd.parent / "calls.txt"
    done = shell(
        *AS_A_USER, "strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto", "-o", log, *command, cwd=cwd
    )
    calls = [line for line in log.read_text().splitlines() if "AF_INET" in line]
    return done, [line for line in calls if "htons(53)" in line or not re.search(r'"(127\.[\d.]+|::1)"', line)]


def test_the_namespace_has_only_loopback_and_the_trace_sees_a_look_up(tmp_path):
    assert "eth0" not in dict(socket.if_nameindex()).values()
    assert shell("ip", "route").stdout == ""
    knock = "import socket; socket.socket(type=socket.SOCK_DGRAM).connect(('127.0.0.1', 53))"
    assert outside_calls(sys.executable, "-c", knock, cwd=tmp_path)[1]


def test_make_run_and_a_sweep_call_nobody(tmp_path):
    clone = tmp_path / "clone"
    shell("git", "clone", "-q", ROOT, clone)
    (clone / ".venv").symlink_to(Path(sys.prefix))
    environment = "ENV=" + os.fspath(next(Path(sys.prefix).glob("built-in-*")).relative_to(ROOT))
    make_run = ["make", "run", environment, "--old-file", environment.removeprefix("ENV=")]

    done, calls = outside_calls(*make_run, cwd=clone)
    assert (calls, done.stderr) == ([], "")
    assert metrics(clone / "artifacts")["cosine"] == approx(0.62, abs=0.015)
    assert shell("git", "status", "--porcelain", cwd=clone).stdout == "", "Run `make run` and commit dvc.lock."
    assert "Running stage 'train'" not in shell(*make_run, cwd=clone).stdout
    assert len(logged_runs(clone)) == 1

    done, calls = outside_calls("cosboost", "run", "-m", "scaler=mean_abs,standard", "weights=uniform,wind", cwd=clone)
    assert (calls, done.stderr) == ([], "")
    assert len(logged_runs(clone)) == 6
