"""The config as frozen, validated objects.

The defaults are in conf/, with two exceptions: a null `model` setting takes its value from `TrainingSettings`, and the
reading options have theirs in `ReadOptions`, because `cosboost predict` composes no config.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from cosboost.errors import InputError, suggestion
from cosboost.metrics.vectors import Metric
from cosboost.scalers.fitting import Method
from cosboost.training.objectives import ObjectiveName
from cosboost.training.objectives.differences import Scheme
from cosboost.training.settings import CHOICES, RANGES, check_parameters
from cosboost.workflow.read_options import DATE_ORDERS, SEPARATORS, ReadOptions

Names = Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value or ())]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Fraction = Annotated[float, Field(gt=0, lt=1)]
ScalerMethod = Literal["auto", Method]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class ReadConfig(Section, ReadOptions):  # type: ignore[misc]  # mypy misses that `Section` is frozen.
    """The reading options, validated."""

    @field_validator("missing", "categorical", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return () if value is None else (value,) if isinstance(value, str | int | float) else value

    @field_validator("sheet", mode="before")
    @classmethod
    def _name_of_digits(cls, value: object) -> object:
        return str(value) if isinstance(value, int) else value

    @field_validator("separator")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        if value is None or value in SEPARATORS or (len(value) == 1 and value not in '"\r\n'):
            return value
        raise ValueError(f"must be one character or one of {', '.join(SEPARATORS)}")

    @field_validator("header_line", mode="wrap")
    @classmethod
    def _rising_lines(cls, value: Any, validate: Callable[[Any], Any]) -> Any:
        with suppress(ValidationError):
            lines = validate(value)
            if lines is None or all(a < b for a, b in pairwise([0, *([lines] if isinstance(lines, int) else lines)])):
                return lines
        raise ValueError("must be a line's number, counted from 1, or a rising list of them")

    @field_validator("date_format")
    @classmethod
    def _order_or_pattern(cls, value: str | None) -> str | None:
        if value is None or value in DATE_ORDERS or "%" in value:
            return value
        raise ValueError("must be day-first, month-first or a strptime pattern such as %Y%m%d")


class DataConfig(ReadConfig):  # type: ignore[misc]
    path: str | None
    test_path: str | None
    targets: Names
    id: str | None
    time: str | None
    group: str | None
    sample_weight: str | None
    drop: Names
    metric: Metric | None
    center: bool


class SplitConfig(Section):
    kind: Literal["auto", "random", "group", "time"]
    test: Fraction
    valid: Fraction
    folds: Annotated[int, Field(ge=2, le=100)] | None
    gap: Weight | str | None
    seed: Annotated[int, Field(ge=0)]


class ScalerConfig(Section):
    method: ScalerMethod
    calibrate: bool


class WeightsConfig(Section):
    values: list[Weight] | dict[str, Weight] | None


class ObjectiveConfig(Section):
    name: ObjectiveName
    scheme: Scheme


class ModelConfig(Section):
    """Any of the `TrainingSettings`, checked by their own rules."""

    model_config = ConfigDict(extra="allow")
    dask: str | None
    refit: bool = False  # The conf/ of a project from release 0.1.0 lacks it.

    @property
    def parameters(self) -> dict[str, Any]:
        return {name: value for name, value in (self.model_extra or {}).items() if value is not None}

    @model_validator(mode="after")
    def _known(self) -> Self:
        known = {*CHOICES, *RANGES, "extra_trees", "refit"} - {"objective", "scheme"}
        for name in (self.model_extra or {}).keys() - known:
            raise InputError(f"model.{name} is not a setting.{suggestion(name, known)}")
        check_parameters(self.parameters, prefix="model.")
        return self


class ReferenceConfig(Section):
    scaler: ScalerMethod
    weights: list[Weight] | dict[str, Weight] | None


class EvaluateConfig(Section):
    reference: ReferenceConfig


class Config(Section):
    data: DataConfig
    split: SplitConfig
    scaler: ScalerConfig
    weights: WeightsConfig
    objective: ObjectiveConfig
    model: ModelConfig
    evaluate: EvaluateConfig


def parse[Parsed: BaseModel](kind: type[Parsed], config: Mapping[str, Any], *within: str) -> Parsed:
    """Validate a config, or the section of it that `within` names. The first fault becomes one line."""
    try:
        return kind.model_validate(config)
    except ValidationError as error:
        fault = error.errors()[0]
    if isinstance(cause := fault.get("ctx", {}).get("error"), InputError):
        raise cause
    name = ".".join(part for part in (*within, *fault["loc"]) if isinstance(part, str) and part.isidentifier())
    match fault["type"]:
        case "extra_forbidden":
            raise InputError(f"{name} is not a setting. Check its spelling in docs/configuration.md.")
        case "missing":
            raise InputError(f"{name} is missing from the config. Copy it from a config made by cosboost init.")
        case "string_type":
            fix = f"If that is a name, put it in quotes, as in \"{name}=['1e3','on']\" or \"{name}='2024'\"."
            raise InputError(
                f"{name} needs text, but got the {type(fault['input']).__name__} {fault['input']!r}. {fix}"
            )
    raise InputError(f"{name} is {fault['input']!r}: {fault['msg'].removeprefix('Value error, ').lower()}.")
