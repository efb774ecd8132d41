"""The fitted function from encoded features to scaled targets."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cosboost._utils.typing import Matrix
from cosboost.model.forest import Forest
from cosboost.model.smooth import Basis, SmoothModel

_SMOOTH_ARRAYS = ("terms", "stretch", "centres", "coefficients", "intercept")  # their names in arrays.npz


@dataclass(frozen=True)
class Predictor:
    """z = length · (the smooth models + the forest) + offset."""

    smooth_models: list[SmoothModel]
    forest: Forest
    length: float = 1.0
    offset: float = 0.0

    def raw(self, features: Matrix) -> Matrix:
        pred = self.smooth_models[0].predict(features)
        for smooth in self.smooth_models[1:]:
            pred += smooth.predict(features)
        self.forest.add_to(pred, features)
        return pred

    def scaled(self, features: Matrix) -> Matrix:
        z = np.multiply(self.raw(features), self.length, dtype=np.float64)
        z += self.offset
        return z

    def is_valid(self, n_features: int, n_outputs: int) -> bool:
        """Whether every index stays inside its array. The kernels do not check."""
        parts: list[Forest | SmoothModel] = [self.forest, *self.smooth_models]
        return bool(self.smooth_models) and all(part.is_valid(n_features, n_outputs) for part in parts)

    def to_saved(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Values for JSON, and arrays."""
        arrays = self.forest._asdict()
        for i, (basis, *weights) in enumerate(self.smooth_models):
            arrays |= {f"start{i}.{name}": part for name, part in zip(_SMOOTH_ARRAYS, (*basis, *weights), strict=True)}
        return {"n_starts": len(self.smooth_models), "length": self.length, "offset": self.offset}, arrays

    @classmethod
    def from_saved(cls, saved: dict[str, Any], arrays: dict[str, Any]) -> Self:
        smooth_models = []
        for i in range(saved["n_starts"]):
            *basis, coefficients, intercept = (arrays[f"start{i}.{name}"] for name in _SMOOTH_ARRAYS)
            smooth_models.append(SmoothModel(Basis(*basis), coefficients, intercept))
        forest = Forest(*(arrays[name] for name in Forest._fields))
        return cls(smooth_models, forest, float(saved["length"]), float(saved["offset"]))
