"""Where a model scores well and where badly."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from cosboost._utils.typing import Index, Vector
from cosboost.metrics.intervals import BlockScores
from cosboost.workflow.runs.predictions import ScaledPredictions


@dataclass(frozen=True)
class Breakdown:
    """Each part is None where the run has nothing to show: a whole column is one vector, with one angle."""

    angles: tuple[Vector, Vector] | None = None  # counts, and edges in degrees
    by_length: tuple[Vector, Vector] | None = None
    by_time: tuple[Vector, Vector] | None = None
    by_group: pd.Series | None = None

    @classmethod
    def of(cls, test: ScaledPredictions) -> Self:
        source, angles, by_length = test.source, None, None
        if source.metric != "column":
            cosines = source.layout.cosines(test.true, test.pred)
            angles = np.histogram(np.degrees(np.arccos(cosines)).round(6), np.linspace(0, 180, 37))
            by_length = _by_length(test, cosines)
        if source.in_time_order:
            middles = source.frame["_time"].groupby(source.block).median().to_numpy()
            return cls(angles, by_length, by_time=(middles, _scores_by(test, source.block)))
        if "_group" in source.frame:
            group, labels = pd.factorize(source.frame["_group"])
            return cls(angles, by_length, by_group=pd.Series(_scores_by(test, group), labels.astype(str)))
        return cls(angles, by_length)


def _by_length(test: ScaledPredictions, cosines: Vector) -> tuple[Vector, Vector]:
    """The median length and the mean cosine of each tenth of the vectors, from the shortest to the longest."""
    layout = test.source.layout
    lengths = layout.sums(layout.cells(test.true) * layout.units(test.true)) / np.sqrt(layout.squared_lengths)
    tenths = np.array_split(np.argsort(lengths.astype(np.float32), kind="stable"), min(10, len(lengths)))
    medians = np.array([np.median(lengths[tenth]) for tenth in tenths])
    return medians, np.round([cosines[tenth].mean() for tenth in tenths], 10)


def _scores_by(test: ScaledPredictions, block: Index) -> Vector:
    return BlockScores.of(test.source.layout, test.true, test.pred, block).block_scores.round(10)
