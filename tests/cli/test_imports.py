"""Most of a short command's time goes to imports, so each must do without the packages that it does not use."""

import sys

import pytest
from support import shell

IMPORTED = """
import sys
from cosboost.__main__ import program

program()
print(*(name for name, module in sys.modules.items() if module), file=sys.stderr)
"""
NEVER = {"sklearn", "scipy.stats", "scipy.optimize", "mlflow", "numba.np.linalg"}  # the last is Numba's compiler
UNUSED = {
    "configure": {"numpy"},
    "load": {"hydra", "scipy.special", "lightgbm"},
    "fit_scaler": {"hydra", "scipy.special", "lightgbm"},
    "train": {"hydra", "matplotlib"},
    "evaluate": {"hydra"},
    "track": {"hydra", "numpy"},
}


def imported(*arguments):
    return set(shell(sys.executable, "-c", IMPORTED, *arguments).stderr.split())


def test_the_loader_of_a_logged_model_needs_no_package_that_the_model_does_not_list():
    absent = "import sys; sys.modules.update(dict.fromkeys(['pyarrow', 'scipy', 'sklearn', 'lightgbm']))"
    found = shell(sys.executable, "-c", f"{absent}; from cosboost.workflow.tracking import pyfunc; print(pyfunc)")
    assert "pyfunc.py" in found.stdout


@pytest.mark.slow
def test_a_command_imports_only_what_it_uses(cli):
    cli("init", ".", "--data", "table.csv", "--targets", "a,b,c", "data.id=id", "model.n_estimators=2")
    for stage, unused in UNUSED.items():
        cli("stage", stage)  # This compiles the kernels and logs the run.
        modules = imported("stage", stage)
        assert "cosboost.cli.stage" in modules and not modules & (NEVER | unused), stage
    assert not imported("run") & NEVER  # MLflow is imported by the tracker's process.
