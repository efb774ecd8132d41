"""The fitted function from encoded features to scaled targets."""

from dataclasses import dataclass

import numpy as np

from cosboost.arrays import Matrix
from cosboost.start.model import Start
from cosboost.trees.forest import Forest


@dataclass(frozen=True)
class Predictor:
    """z = length · (the starts + the trees) + offset."""

    starts: list[Start]
    forest: Forest
    length: float = 1.0
    offset: float = 0.0

    def raw(self, features: Matrix) -> Matrix:
        pred = self.starts[0].predict(features)
        for start in self.starts[1:]:
            pred += start.predict(features)
        self.forest.add_to(pred, features)
        return pred

    def scaled(self, features: Matrix) -> Matrix:
        z = np.multiply(self.raw(features), self.length, dtype=np.float64)
        z += self.offset
        return z
