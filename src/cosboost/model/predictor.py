"""The fitted function from encoded features to scaled targets."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cosboost._utils.typing import Matrix
from cosboost.model.features import Features
from cosboost.model.forest import Forest
from cosboost.model.smooth import Basis, SmoothModel, matmul

_SMOOTH_ARRAYS = (*Basis._fields, *SmoothModel._fields[1:])  # their names in arrays.npz


@dataclass(frozen=True)
class Predictor:
    """z = length · (the smooth models + the forest) · target_basis + offset."""

    smooth_models: list[SmoothModel]
    forest: Forest
    target_basis: Matrix | None = None  # float32 (rank, n_outputs), with orthonormal rows
    non_negative: bool = False  # Predictions are clipped at zero.
    length: float = 1.0
    offset: float = 0.0

    def raw(self, features: Features) -> Matrix:
        pred = self.smooth_models[0].predict(features)
        for smooth in self.smooth_models[1:]:
            pred += smooth.predict(features)
        self.forest.add_to(pred, features)
        if self.target_basis is not None:
            coordinates, pred = pred, np.empty((len(pred), self.target_basis.shape[1]), np.float32)
            matmul(coordinates, self.target_basis, pred)
        return np.maximum(pred, 0, out=pred) if self.non_negative else pred

    def write_scaled(self, features: Features, z: Matrix) -> None:
        np.multiply(self.raw(features), self.length, out=z, dtype=np.float64)
        z += self.offset

    def is_valid(self, n_dense: int, n_sparse: int, n_outputs: int) -> bool:
        """Whether every index stays inside its array. The kernels do not check."""
        if (basis := self.target_basis) is not None:
            if (basis.dtype, basis.shape[1:]) != (np.float32, (n_outputs,)) or not np.isfinite(basis).all():
                return False
            n_outputs = len(basis)
        return (
            bool(self.smooth_models)
            and all(smooth.is_valid(n_dense, n_sparse, n_outputs) for smooth in self.smooth_models)
            and self.forest.is_valid(n_dense + n_sparse, n_outputs)
        )

    def to_saved(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Values for JSON, and arrays."""
        arrays = self.forest._asdict() | ({} if self.target_basis is None else {"target_basis": self.target_basis})
        for i, (basis, *weights) in enumerate(self.smooth_models):
            arrays |= {f"start{i}.{name}": part for name, part in zip(_SMOOTH_ARRAYS, (*basis, *weights), strict=True)}
        saved = {name: getattr(self, name) for name in ("non_negative", "length", "offset")}
        return {"n_starts": len(self.smooth_models), **saved}, arrays

    @classmethod
    def from_saved(cls, saved: dict[str, Any], arrays: dict[str, Any]) -> Self:
        smooth_models = []
        for i in range(saved["n_starts"]):
            parts = [arrays[f"start{i}.{name}"] for name in _SMOOTH_ARRAYS]
            smooth_models.append(SmoothModel(Basis(*parts[:3]), *parts[3:]))
        forest, basis = Forest(*(arrays[name] for name in Forest._fields)), arrays.get("target_basis")
        return cls(smooth_models, forest, basis, saved["non_negative"], float(saved["length"]), float(saved["offset"]))
