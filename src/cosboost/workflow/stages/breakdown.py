"""Where a model scores well and where badly."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from cosboost._utils.typing import Index, Vector
from cosboost.workflow.runs.predictions import ScaledPredictions


@dataclass(frozen=True)
class Breakdown:
    """Each part is None where the run has nothing to show: a whole column is one vector, with one angle."""

    angles: Vector | None = None  # counts in equal steps from 0° to 180°
    by_length: pd.Series | None = None
    by_time: pd.Series | None = None
    by_group: pd.Series | None = None  # in time order, if the rows have one

    @classmethod
    def of(cls, test: ScaledPredictions) -> Self:
        source, angles, by_length, by_time = test.source, None, None, None
        if source.metric != "column":
            cosines = source.layout.cosines(test.true, test.pred)
            angles = np.histogram(np.degrees(np.arccos(cosines)).round(6), np.linspace(0, 180, 37))[0]
            by_length = _by_length(test, cosines)
        if source.in_time_order:
            by_time = _scores_by(test, source.block)
            by_time.index = _middle_times(test, source.block)[by_time.index]
        return cls(angles, by_length, by_time, _by_group(test) if "_group" in source.frame else None)


def _by_length(test: ScaledPredictions, cosines: Vector) -> pd.Series:
    """The mean cosine of each tenth of the vectors by its median length, from the shortest to the longest."""
    layout = test.source.layout
    lengths = layout.sums(layout.cells(test.true) * layout.units(test.true)) / np.sqrt(layout.squared_lengths)
    tenths = np.array_split(np.argsort(lengths.astype(np.float32), kind="stable"), min(10, len(lengths)))
    medians = [np.median(lengths[tenth]) for tenth in tenths]
    return pd.Series([cosines[tenth].mean() for tenth in tenths], medians).round(10)


def _by_group(test: ScaledPredictions) -> pd.Series:
    group, labels = pd.factorize(test.source.frame["_group"])
    scores = _scores_by(test, group)
    if test.source.in_time_order:
        scores = scores[_middle_times(test, group)[scores.index].sort_values(kind="stable").index]
    return scores.set_axis(labels.astype(str)[scores.index])


def _middle_times(test: ScaledPredictions, block: Index) -> pd.Series:
    return test.source.frame["_time"].groupby(block).median()


def _scores_by(test: ScaledPredictions, block: Index) -> pd.Series:
    return pd.Series(*test.scores(block=block).block_scores).round(10)
