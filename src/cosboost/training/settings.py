"""What a user may set about training, with the defaults and the values allowed."""

from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any, get_args

import numpy as np

from cosboost._utils.limits import MAX_LEAVES
from cosboost.errors import InputError, check_choice
from cosboost.training.objectives import ObjectiveName
from cosboost.training.objectives.differences import Scheme
from cosboost.training.objectives.losses import Loss
from cosboost.training.params import BoostingParams, Preset, StartKind, TableSize, Trees, automatic_params

MIN_ROWS = 10  # to learn more than a constant from
OWN_LOSS = "own loss: "  # and its name, in saved settings
CHOICES = {"objective": ObjectiveName, "scheme": Scheme, "trees": Trees, "preset": Preset, "start": StartKind}
RANGES: dict[str, tuple[type, float, float]] = {
    "n_estimators": (Integral, 0, 1e7),
    "early_stopping_rounds": (Integral, 0, 1e7),
    "learning_rate": (Real, 1e-6, 10),
    "num_leaves": (Integral, 2, MAX_LEAVES),
    "max_depth": (Integral, -1, MAX_LEAVES),
    "min_child_samples": (Integral, 1, 1e9),
    "colsample_bytree": (Real, 1e-6, 1),
    "subsample": (Real, 0.01, 1),
    "reg_lambda": (Real, 0, 1e12),
    "max_bin": (Integral, 2, 65535),
    "n_jobs": (Integral, -1, 4096),
    "random_state": (Integral, 0, 2**32),
}


@dataclass(frozen=True)
class TrainingSettings:
    """The parameters of `CosineRegressor`, apart from the scaler's. None leaves one to `automatic_params`."""

    center: bool = False
    objective: ObjectiveName | Loss = "cosine"
    scheme: Scheme = "central"
    trees: Trees = "shared"
    preset: Preset = "default"
    start: StartKind = "auto"
    n_estimators: int | None = None
    early_stopping_rounds: int | None = None
    learning_rate: float | None = None
    num_leaves: int | None = None
    max_depth: int | None = None
    min_child_samples: int | None = None
    colsample_bytree: float | None = None
    subsample: float | None = None
    reg_lambda: float | None = None
    max_bin: int | None = None
    extra_trees: bool | None = None
    n_jobs: int | None = None
    random_state: int = 0
    verbose: int = 1

    def __post_init__(self) -> None:
        check_parameters(vars(self))

    @property
    def seed(self) -> int:
        return int(self.random_state) % 2**30  # LightGBM's seeds are 32-bit integers.

    def boosting_params(self, table: TableSize) -> list[BoostingParams]:
        """For each model to average: the preset's values for a table of this size, overridden by those set here."""
        given = {name: value for name in _OVERRIDES if (value := getattr(self, name)) is not None}
        start = self.start
        if table.n_rows < MIN_ROWS:
            start, given = "constant", given | {"n_estimators": 0}
        automatic = automatic_params(
            self.preset, start, table if self.trees == "shared" else replace(table, n_outputs=1)
        )
        if given.get("n_estimators") == 0 and start != "auto":  # Without trees or RBF features, all would be alike.
            automatic = automatic[:1]
        return [replace(params, **given, given=frozenset(given)) for params in automatic]

    def to_dict(self) -> dict[str, Any]:
        """As plain values. A user's loss is only needed to train, so it appears by name."""
        plain = {name: value.item() if isinstance(value, np.generic) else value for name, value in vars(self).items()}
        if callable(self.objective):
            plain["objective"] = OWN_LOSS + getattr(self.objective, "__name__", type(self.objective).__name__)
        return plain

    def as_used(self, params: BoostingParams) -> dict[str, Any]:
        """`to_dict` with the automatic values filled in, and without those that cannot change the model."""
        used = replace(self, **{name: getattr(params, name) for name in _OVERRIDES}).to_dict()
        return {name: value for name, value in used.items() if name not in ("n_jobs", "verbose")}


_OVERRIDES = [field.name for field in fields(BoostingParams) if hasattr(TrainingSettings, field.name)]


def check_parameters(parameters: dict[str, Any], prefix: str = "") -> None:
    for name, value in parameters.items():
        if name in CHOICES and not (name == "objective" and callable(value)):
            check_choice(prefix + name, value, get_args(CHOICES[name]))
        elif name in ("center", "extra_trees") and value not in (True, False, None):
            raise InputError(f"{prefix}{name} is {value!r}, but must be True or False.")
        elif name in RANGES and value is not None:
            kind, low, high = RANGES[name]
            if not (isinstance(value, kind) and low <= value <= high):  # type: ignore[operator]
                number = "a whole number" if kind is Integral else "a number"
                raise InputError(f"{prefix}{name} is {value!r}, but must be {number} from {low:.10g} to {high:.10g}.")
