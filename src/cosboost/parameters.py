"""The values that the estimator's parameters may take."""

from numbers import Integral, Real
from typing import Any, get_args

from numpy.random import RandomState

from cosboost.errors import InputError, check_choice
from cosboost.limits import MOST_LEAVES
from cosboost.objectives import ObjectiveName
from cosboost.objectives.differences import Scheme
from cosboost.recipes import Preset, StartKind
from cosboost.trees.rounds import Trees

CHOICES = {"objective": ObjectiveName, "scheme": Scheme, "trees": Trees, "preset": Preset, "start": StartKind}
RANGES: dict[str, tuple[type, float, float]] = {
    "n_estimators": (Integral, 0, 1e7),
    "early_stopping_rounds": (Integral, 0, 1e7),
    "learning_rate": (Real, 1e-6, 10),
    "num_leaves": (Integral, 2, MOST_LEAVES),
    "max_depth": (Integral, -1, MOST_LEAVES),
    "min_child_samples": (Integral, 1, 1e9),
    "colsample_bytree": (Real, 1e-6, 1),
    "subsample": (Real, 0.01, 1),
    "reg_lambda": (Real, 0, 1e12),
    "max_bin": (Integral, 2, 65535),
    "n_jobs": (Integral, -1, 4096),
    "random_state": (Integral, 0, 2**32),
}


def check_parameters(parameters: dict[str, Any], prefix: str = "") -> None:
    for name, value in parameters.items():
        if name in CHOICES and not (name == "objective" and callable(value)):
            check_choice(prefix + name, value, get_args(CHOICES[name]))
        elif name in ("center", "extra_trees") and value not in (True, False, None):
            raise InputError(f"{prefix}{name} is {value!r}, but must be True or False.")
        elif name in RANGES and value is not None and not isinstance(value, RandomState):
            kind, low, high = RANGES[name]
            if not (isinstance(value, kind) and low <= value <= high):  # type: ignore[operator]
                number = "a whole number" if kind is Integral else "a number"
                raise InputError(f"{prefix}{name} is {value!r}, but must be {number} from {low:.10g} to {high:.10g}.")
