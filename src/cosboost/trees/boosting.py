"""The boosting loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cosboost.arrays import Matrix
from cosboost.trees.forest import Forest
from cosboost.trees.grower import Grower
from cosboost.trees.rounds import Rounds

STRIDE = 4  # rounds between two looks at the validation rows
STAY = 6  # rounds on one shard, so that a short training never pays for binning them all
FEWEST_ROUNDS = 20  # The score often dips at first, while the trees relearn what the start left to them.
MEMORY = 0.7  # The model is a running average of the models at those looks, which evens out a high rate's noise.


@dataclass
class Shard:
    """Training rows that are visited together. A large table has several, which take turns."""

    features: Matrix
    start: Callable[[], Matrix]
    derivatives: Callable[[Matrix], tuple[Matrix, Matrix]]
    make_grower: Callable[[Matrix], Grower]
    trees_seen: int = 0

    @cached_property
    def grower(self) -> Grower:
        return self.make_grower(self.features)

    @cached_property
    def pred(self) -> Matrix:
        return self.start()

    def catch_up(self, trees: list[Forest]) -> Matrix:
        if len(trees) > self.trees_seen:
            Forest.join(trees[self.trees_seen :]).add_to(self.pred, self.features)
            self.trees_seen = len(trees)
        return self.pred


@dataclass
class Watch:
    """Follows the validation score, whose best is 1, and says when to stop."""

    features: Matrix
    score: Callable[[Matrix], float]  # of the trees' sum
    n_outputs: int
    patience: int  # rounds; 0 never stops, and keeps every round
    tolerance: float  # the share of the error that so many rounds must remove

    def __post_init__(self) -> None:
        self.latest, self.average = np.zeros((2, self.features.shape[1], self.n_outputs), np.float32)
        self.curve = [self.score(self.average)]
        self.best, self.at_best = 0, self.average

    def look(self, trees: list[Forest]) -> bool:
        """Take in the trees grown since the last look. True when it is time to stop."""
        if trees:
            Forest.join(trees).add_to(self.latest, self.features)
        self.average = np.float32(MEMORY) * self.average + np.float32(1 - MEMORY) * self.latest
        self.curve.append(self.score(self.average))
        # Among scores that the validation rows cannot tell apart, the latest has averaged the most trees.
        if not self.patience or not self._gains(self.curve[-1], max(self.curve), 2 * self.tolerance):
            self.best, self.at_best = len(self.curve) - 1, self.average
        looks = -(-self.patience // STRIDE)
        if not 0 < looks < len(self.curve) or len(self.curve) * STRIDE <= FEWEST_ROUNDS:
            return False
        # A score that still climbs out of a dip has not stalled, even below its best.
        climbing = self._gains(self.curve[-2], self.curve[-1], self.tolerance / looks)
        return not (climbing or self._gains(max(self.curve[:-looks]), max(self.curve), self.tolerance))

    @staticmethod
    def _gains(before: float, after: float, share: float) -> bool:
        return after - before > max(share * (1 - before), 1e-7)


def boost(
    shards: Sequence[Shard], rounds: Rounds, most_rounds: int, watch: Watch | None, tick: Callable[[], object]
) -> list[Forest]:
    """The trees of the best averaged model; without a `watch`, of the last one."""
    trees: list[Forest] = []
    ends = [0]  # how many trees there were at each look
    for done in range(1, most_rounds + 1):
        shard = shards[(done - 1) // STAY % len(shards)]
        trees += rounds.grow(shard.grower, shard.features, *shard.derivatives(shard.catch_up(trees)))
        tick()
        if done % STRIDE == 0 or done == most_rounds:
            ends.append(len(trees))
            if watch and watch.look(trees[ends[-2] :]):
                break
    best = watch.best if watch else len(ends) - 1
    # Averaging the models only weights their trees: the later a tree came, the fewer of them had it.
    return [
        Forest.join(trees[ends[look] : ends[look + 1]]).times(1 - MEMORY ** (best - look))
        for look in range(best)
        if ends[look + 1] > ends[look]
    ]
