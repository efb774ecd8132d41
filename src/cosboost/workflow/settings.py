"""The config as frozen, validated objects. The defaults are in conf/, and nowhere else."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from cosboost.cosine import Metric
from cosboost.errors import InputError, suggestion
from cosboost.objectives import ObjectiveName
from cosboost.objectives.differences import Scheme
from cosboost.parameters import CHOICES, RANGES, check_parameters
from cosboost.scalers import Method
from cosboost.workflow.tables import ReadOptions

Names = Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value or ())]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Fraction = Annotated[float, Field(gt=0, lt=1)]
Parsed = TypeVar("Parsed", bound=BaseModel)


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Data(ReadOptions):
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


class Split(Section):
    kind: Literal["auto", "random", "group", "time"]
    test: Fraction
    valid: Fraction
    folds: Annotated[int, Field(ge=2, le=100)] | None
    gap: Weight | str | None
    seed: Annotated[int, Field(ge=0)]


class Scaler(Section):
    method: Method
    calibrate: bool


class Weights(Section):
    values: list[Weight] | dict[str, Weight] | None


class Objective(Section):
    name: ObjectiveName
    scheme: Scheme


class Model(Section):
    """Any of the estimator's training parameters, which the estimator's own rules check."""

    model_config = ConfigDict(extra="allow")
    dask: str | None

    @property
    def parameters(self) -> dict[str, Any]:
        return {name: value for name, value in (self.model_extra or {}).items() if value is not None}

    @model_validator(mode="after")
    def _known(self) -> Self:
        known = {*CHOICES, *RANGES, "extra_trees"} - {"objective", "scheme"}
        for name in (self.model_extra or {}).keys() - known:
            raise InputError(f"model.{name} is not a setting.{suggestion(name, known)}")
        check_parameters(self.parameters, prefix="model.")
        return self


class Reference(Section):
    scaler: Method
    weights: list[Weight] | dict[str, Weight] | None


class Evaluate(Section):
    reference: Reference


class Settings(Section):
    data: Data
    split: Split
    scaler: Scaler
    weights: Weights
    objective: Objective
    model: Model
    evaluate: Evaluate


def parse(kind: type[Parsed], config: Mapping[str, Any], *within: str) -> Parsed:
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
