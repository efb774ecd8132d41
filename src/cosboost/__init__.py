"""Gradient boosting for people who are scored by cosine similarity."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cosboost.baselines import constant_baseline, pairwise_baseline
    from cosboost.drop_in import CosineObjective
    from cosboost.errors import DataWarning, InputError
    from cosboost.estimator import CosineRegressor
    from cosboost.metrics.cosine import cosine_score
    from cosboost.metrics.scorer import cosine_scorer
    from cosboost.scalers.target_scaler import TargetScaler, load_scaler
    from cosboost.training.objectives.differences import finite_difference

__version__ = "0.1.0"
__all__ = [
    "CosineObjective",
    "CosineRegressor",
    "DataWarning",
    "InputError",
    "TargetScaler",
    "constant_baseline",
    "cosine_score",
    "cosine_scorer",
    "finite_difference",
    "load_scaler",
    "pairwise_baseline",
]

# Each name is imported when it is first used, so that the command line starts at once.
_MODULES = {
    "CosineObjective": "drop_in",
    "CosineRegressor": "estimator",
    "DataWarning": "errors",
    "InputError": "errors",
    "TargetScaler": "scalers.target_scaler",
    "constant_baseline": "baselines",
    "cosine_score": "metrics.cosine",
    "cosine_scorer": "metrics.scorer",
    "finite_difference": "training.objectives.differences",
    "load_scaler": "scalers.target_scaler",
    "pairwise_baseline": "baselines",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'cosboost' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"cosboost.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
