"""The boosting loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any

import numpy as np

from cosboost._utils.typing import Matrix
from cosboost.model.features import Features
from cosboost.model.forest import Forest
from cosboost.training.early_stopping import EVALUATION_PERIOD, EarlyStopping
from cosboost.training.tree_builder import Round, TreeBuilder
from cosboost.training.tree_learner import TreeLearner

EMA_DECAY = 0.7  # The model kept is a moving average of those at each evaluation, which damps a high rate's noise.


@dataclass
class Shard:
    """The rows that one tree is grown on. A large table has several shards, which take turns."""

    features: Features
    initial_pred: Callable[[], Matrix]
    derivatives: Callable[[Matrix], tuple[Matrix, Matrix]]
    make_learner: Callable[[], TreeLearner]
    n_trees_added: int = 0
    _state: tuple[TreeLearner, Matrix] | None = None

    def after(self, trees: list[Forest]) -> Round:
        """The derivatives after these trees, of which only the new ones are evaluated."""
        learner, pred = self._state = self._state or (self.make_learner(), self.initial_pred())
        if len(trees) > self.n_trees_added:
            Forest.concatenate(trees[self.n_trees_added :]).add_to(pred, self.features)
            self.n_trees_added = len(trees)
        return Round(learner, self.features, *self.derivatives(pred))


@dataclass
class Validation:
    """The moving average of the trees' sum on the validation rows, scored at each evaluation."""

    features: Features
    n_outputs: int
    scores: Callable[[Matrix], tuple[float, float]]  # the arguments of `stopping.update`
    stopping: EarlyStopping

    def __post_init__(self) -> None:
        self.latest, self.average = np.zeros((2, len(self.features), self.n_outputs), np.float32)
        self.evaluate([])

    def evaluate(self, new_trees: list[Forest]) -> None:
        if new_trees:
            Forest.concatenate(new_trees).add_to(self.latest, self.features)
        self.average = np.float32(EMA_DECAY) * self.average + np.float32(1 - EMA_DECAY) * self.latest
        if self.stopping.update(*self.scores(self.average)):
            self.best_average = self.average


def boost(
    shards: Sequence[Shard],
    builder: TreeBuilder,
    max_rounds: int,
    rounds_at_once: int,
    validation: Validation | None,
    on_rounds: Callable[[int], object],
) -> list[Forest]:
    """The trees of the averaged model that validates best; without `validation`, of the last one."""
    trees: list[Forest] = []
    ends = [0]  # the number of trees at each evaluation
    for done in (*range(0, max_rounds, rounds_at_once), max_rounds):
        turns = [k % len(shards) for k in range(done, min(done + rounds_at_once, max_rounds))]
        jobs: list[Callable[[], Any]] = [partial(shards[k].after, trees) for k in dict.fromkeys(turns)]
        if done and (done % EVALUATION_PERIOD == 0 or done == max_rounds):
            ends.append(len(trees))
            jobs += [partial(validation.evaluate, trees[ends[-2] :])] if validation else []
        rounds = dict(zip(dict.fromkeys(turns), builder.workers.map(call, jobs), strict=False))
        if not turns or (validation and validation.stopping.should_stop):
            break
        trees += builder.grow([rounds[k] for k in turns])
        on_rounds(len(turns))
    return _moving_average(trees, ends[: validation.stopping.best + 1] if validation else ends)


def _moving_average(trees: list[Forest], ends: list[int]) -> list[Forest]:
    """Averaging the models only weights their trees: the later a tree came, the fewer of the models had it."""
    last = len(ends) - 1
    return [
        Forest.concatenate(trees[ends[k] : ends[k + 1]]).scaled_by(1 - EMA_DECAY ** (last - k))
        for k in range(last)
        if ends[k + 1] > ends[k]
    ]
