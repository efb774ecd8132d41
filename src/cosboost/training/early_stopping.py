"""Deciding from the validation score when boosting stops, and how many rounds are kept."""

from dataclasses import dataclass, field

EVALUATION_PERIOD = 4  # rounds
MIN_ROUNDS = 20  # The score often dips at first, while the trees relearn the part of the ridge fit left to them.


@dataclass
class EarlyStopping:
    """Follows a score whose best is 1. Its first value is that of round 0."""

    patience: int  # rounds; 0 never stops, and keeps every round
    tolerance: float  # the share of the error that `patience` rounds must remove
    scores: list[float] = field(default_factory=list)
    best: int = 0  # the evaluation to keep

    def update(self, score: float) -> bool:
        """Record an evaluation. True if it is now the one to keep."""
        self.scores.append(score)
        # Among scores that the validation rows cannot tell apart, the latest has averaged the most trees.
        keep = not self.patience or not _improves(score, max(self.scores), 2 * self.tolerance)
        if keep:
            self.best = len(self.scores) - 1
        return keep

    @property
    def should_stop(self) -> bool:
        scores, window = self.scores, -(-self.patience // EVALUATION_PERIOD)
        if not 0 < window < len(scores) or len(scores) * EVALUATION_PERIOD <= MIN_ROUNDS:
            return False
        recovering = _improves(scores[-2], scores[-1], self.tolerance / window)  # even if still below its best
        return not (recovering or _improves(max(scores[:-window]), max(scores), self.tolerance))


def _improves(before: float, after: float, share_of_error: float) -> bool:
    return after - before > max(share_of_error * (1 - before), 1e-7)
