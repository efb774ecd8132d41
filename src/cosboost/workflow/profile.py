"""Where a model scores well and where badly."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from cosboost.arrays import Vector
from cosboost.intervals import Tally
from cosboost.scalers import TargetScaler
from cosboost.workflow.predictions import Predictions


@dataclass(frozen=True)
class Profile:
    """Each part is None where the run has nothing to show: a whole column is one vector, with one angle."""

    angles: tuple[Vector, Vector] | None = None  # counts, and edges in degrees
    by_length: tuple[Vector, Vector] | None = None
    by_time: tuple[Vector, Vector] | None = None
    by_group: pd.Series | None = None

    @classmethod
    def of(cls, test: Predictions, scalers: list[TargetScaler]) -> Self:
        vectors, true, pred = test.vectors, test.scaled(test.true, scalers), test.scaled(test.pred, scalers)
        angles = by_length = by_time = by_group = None
        if vectors.metric != "column":
            cosines = vectors.cosines(true, pred)
            angles = np.histogram(np.degrees(np.arccos(cosines)).round(6), np.linspace(0, 180, 37))
            lengths = vectors.sums(vectors.cells(true) * vectors.units(true)) / np.sqrt(vectors.heights)
            tenths = np.array_split(np.argsort(lengths.astype(np.float32), kind="stable"), min(10, len(lengths)))
            medians = np.array([np.median(lengths[tenth]) for tenth in tenths])
            by_length = medians, np.round([cosines[tenth].mean() for tenth in tenths], 10)
        if test.in_time_order:
            middles = test.frame["_time"].groupby(test.block).median().to_numpy()
            by_time = middles, Tally.of(vectors, true, pred, test.block).block_scores.round(10)
        elif "_group" in test.frame:
            block, labels = pd.factorize(test.frame["_group"])
            by_group = pd.Series(Tally.of(vectors, true, pred, block).block_scores.round(10), labels.astype(str))
        return cls(angles, by_length, by_time, by_group)
