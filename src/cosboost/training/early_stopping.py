"""Deciding from the validation score when boosting stops, and how many rounds are kept."""

from dataclasses import dataclass, field

EVALUATION_PERIOD = 4  # rounds
MIN_ROUNDS = 24  # The score often dips at first, while the trees relearn the part of the ridge fit left to them.
FUTILE_ROUNDS = 36  # From then on, trees that add nothing are given up without waiting out the patience.
MIN_GAIN = 2e-4  # the share of the error below which a gain is nothing


@dataclass
class EarlyStopping:
    """Follows a score whose best is 1. Its first value is that of round 0."""

    patience: int  # rounds; 0 never stops, and keeps every round
    tolerance: float  # the share of the error that `patience` rounds must remove
    may_give_up: bool = False  # on trees that add nothing
    max_gain: float = 1.0  # Stop once this share of the first error is gone.
    scores: list[float] = field(default_factory=list)
    progress: list[float] = field(default_factory=list)
    best: int = 0  # the evaluation to keep

    def update(self, score: float, progress: float) -> bool:
        """Record an evaluation. True if it is now the one to keep.

        `progress` is another score, which shows the trees improving while they still count for little in the first.
        """
        self.scores.append(score)
        self.progress.append(progress)
        # Among scores that the validation rows cannot tell apart, the latest has averaged the most trees.
        keep = not self.patience or not _improves(score, max(self.scores), 2 * self.tolerance)
        if keep:
            self.best = len(self.scores) - 1
        return keep

    @property
    def should_stop(self) -> bool:
        rounds = (len(self.scores) - 1) * EVALUATION_PERIOD
        if not self.patience:
            return False
        if self._gained(self.max_gain) or (self.may_give_up and rounds >= FUTILE_ROUNDS and self._is_futile):
            return True
        return rounds >= max(MIN_ROUNDS, self.patience) and self._stalled(self.scores) and self._stalled(self.progress)

    @property
    def keeps_trees(self) -> bool:
        return self.best > 0 and (not self.patience or self._gained(MIN_GAIN))

    def _gained(self, share_of_error: float) -> bool:
        return _improves(self.scores[0], max(self.scores), share_of_error)

    @property
    def _is_futile(self) -> bool:
        """Nothing is gained, and at its recent pace `progress` would not reach the first score within the patience."""
        pace = (self.progress[-1] - self.progress[-5]) / (4 * EVALUATION_PERIOD)
        return not self._gained(MIN_GAIN) and self.progress[-1] + pace * self.patience < self.scores[0]

    def _stalled(self, scores: list[float]) -> bool:
        window = -(-self.patience // EVALUATION_PERIOD)
        recovering = _improves(scores[-2], scores[-1], self.tolerance / window)  # even if still below its best
        return not (recovering or _improves(max(scores[:-window]), max(scores), self.tolerance))


def _improves(before: float, after: float, share_of_error: float) -> bool:
    return after - before > max(share_of_error * (1 - before), 1e-7)
