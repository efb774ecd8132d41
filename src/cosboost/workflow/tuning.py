"""Searching the model's settings with Optuna. A trial is scored as a sweep's job is ranked, never on the test rows."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count
from numbers import Integral
from typing import Any, Self

import optuna

from cosboost.errors import DataWarning, InputError, suggestion
from cosboost.metrics.intervals import BlockScores
from cosboost.training.settings import CHOICES, RANGES, TrainingSettings, check_parameters
from cosboost.workflow.config import Config
from cosboost.workflow.data.dataset import Dataset
from cosboost.workflow.stages.evaluate import fit_references
from cosboost.workflow.stages.fit_scaler import fit_scaler
from cosboost.workflow.stages.train import FoldModels, train

SEARCHABLE = {*CHOICES, *RANGES, "extra_trees"} - {"objective", "scheme", "n_jobs"}
SCALABLE = RANGES.keys() - {"max_depth", "random_state"}  # Their automatic values are positive.


@dataclass(frozen=True)
class Dimension:
    """The values to try for one setting: an entry of conf/tune.yaml."""

    name: str
    kind: str
    values: list[Any]

    @classmethod
    def parse(cls, name: str, entry: object) -> Self:
        if name not in SEARCHABLE:
            raise InputError(f"{name} is not a model setting that can be searched.{suggestion(name, SEARCHABLE)}")
        match list(entry.items()) if isinstance(entry, dict) else None:
            case [("times", [int() | float() as low, int() | float() as high])] if name in SCALABLE:
                if not 0 < low <= high < float("inf"):
                    raise InputError(f"{name} has times: {[low, high]}, but needs positive factors, the lower first.")
                return cls(name, "times", [low, high])
            case [("between", [int() | float() as low, int() | float() as high])] if name in RANGES:
                values, kind = sorted([low, high]), "between"
            case [("choices", [_, *_] as choices)]:
                values, kind = list(choices), "choices"
            case _:
                forms = ["{times: [low, high]}"] * (name in SCALABLE) + ["{between: [low, high]}"] * (name in RANGES)
                raise InputError(f"{name} is {entry!r}, but must be {' or '.join([*forms, '{choices: [a, b]}'])}.")
        for value in values:
            check_parameters({} if value is None else {name: value})
        return cls(name, kind, values)

    def suggest(self, trial: optuna.Trial, automatic: Mapping[str, Any]) -> Any:
        """Numbers are rounded, so that the command which reproduces a trial is short."""
        if self.kind == "choices":
            return trial.suggest_categorical(self.name, self.values)
        value = trial.suggest_float(self.name, *self.values, log=self.kind == "times")
        number, low, high = RANGES[self.name]
        value = min(max(value * automatic[self.name] if self.kind == "times" else value, low), high)
        return round(value) if number is Integral else float(f"{value:.3g}")


@dataclass(frozen=True)
class Trial:
    number: int  # 0 for the default
    changes: dict[str, Any]  # to the config's model settings
    valid: BlockScores  # in the reference space, on validation or out-of-fold rows

    @property
    def name(self) -> str:
        return f"trial {self.number}" if self.number else "default"


def search(config: Config, dataset: Dataset, space: list[Dimension]) -> Iterator[Trial]:
    """The default, and then trials for as long as they are asked for. `model.random_state` seeds the search."""
    default = TrainingSettings(
        dataset.roles.center, config.objective.name, config.objective.scheme, **config.model.parameters
    )
    with _without_notes():
        scalings = fit_scaler(dataset, config.scaler, config.weights)
        references = fit_references(dataset, config.evaluate)
        model, valid, _ = train(dataset, scalings, config.objective, config.model)
    yield Trial(0, {}, valid.scaled(references).scores())

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=default.seed))
    for number in count(1):
        asked = study.ask()
        changes = {each.name: value for each in space if (value := each.suggest(asked, model.params)) is not None}
        with _without_notes():
            valid = FoldModels(dataset, scalings, replace(default, **changes)).validation_predictions()
        trial = Trial(number, changes, valid.scaled(references).scores())
        study.tell(asked, trial.valid.score)
        yield trial


def _without_notes() -> warnings.catch_warnings:
    """Every trial would repeat them. They show when the leaders are run in full."""
    return warnings.catch_warnings(action="ignore", category=DataWarning)
