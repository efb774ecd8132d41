"""A fitted target scaler as plain values."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from cosboost._utils.typing import Matrix, Vector
from cosboost._utils.validation import as_column_weights, as_targets
from cosboost.model.storage import read_json, refusing_damage, write_json


@dataclass(frozen=True)
class Scaling:
    """z = (y − shift) · scale, with the settings that it was fitted under."""

    method: str
    weights: list[float] | None  # summing to 1
    calibrate: bool
    names: list[str] | None
    shift: Vector
    scale: Vector  # includes the square roots of the weights
    mean: Vector  # A target of weight zero is scaled to 0, and restored to its mean.

    @property
    def n_outputs(self) -> int:
        return len(self.scale)

    @property
    def requested_shares(self) -> Vector:
        return np.full(self.n_outputs, 1 / self.n_outputs) if self.weights is None else np.array(self.weights)

    def transform(self, y: Matrix) -> Matrix:
        z = y - self.shift
        z *= self.scale
        return z

    def inverse_transform(self, z: Matrix, out: Matrix | None = None) -> Matrix:
        has_weight = self.scale > 0
        y = np.divide(z, np.where(has_weight, self.scale, np.inf), out=out)
        y += np.where(has_weight, self.shift, self.mean)
        return y

    def to_dict(self) -> dict[str, Any]:
        settings = {"method": self.method, "weights": self.weights, "calibrate": self.calibrate, "targets": self.names}
        return settings | {name: getattr(self, name).tolist() for name in ("shift", "scale", "mean")}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        shift, scale, mean = as_targets([saved["shift"], saved["scale"], saved["mean"]], "The scaler")
        as_column_weights(saved["weights"], saved["targets"], len(scale))
        return cls(saved["method"], saved["weights"], saved["calibrate"], saved["targets"], shift, scale, mean)

    def save(self, path: Path) -> None:
        write_json(path, self.to_dict())

    @classmethod
    def load(cls, path: Path) -> Self:
        with refusing_damage(path):
            return cls.from_dict(read_json(path))
