import numpy as np
import pytest
from pytest import approx
from scipy.signal import lfilter

from cosboost import cosine_score
from cosboost.metrics.intervals import BlockScores, assign_blocks
from cosboost.metrics.vectors import VectorLayout

N = 1600


def draw(kind, rng, n=N):
    """Truth, predictions and units, for rows that are independent, grouped or autocorrelated."""
    noise, units = rng.normal(size=(2, n, 2)), np.arange(n)
    if kind == "grouped":
        units //= 40
        noise = 0.4 * noise + rng.normal(size=(2, n // 40, 2))[:, units]
    if kind == "autocorrelated":
        noise = lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], noise, axis=1)
    return noise[0] + noise[1], noise[0], units


@pytest.mark.parametrize("n_targets", [1, 2])
@pytest.mark.parametrize("kind", ["independent", "grouped", "autocorrelated"])
@pytest.mark.slow
def test_intervals_cover_at_close_to_their_rate(kind, n_targets):
    rng = np.random.default_rng(0)
    truth = cosine_score(*(y[:, :n_targets] for y in draw(kind, rng, 500 * N)[:2]))
    covered = []
    for _ in range(300):
        true, pred, units = draw(kind, rng, 200 if kind == "independent" else N)
        true, pred, block = true[:, :n_targets], pred[:, :n_targets], assign_blocks(units, kind == "autocorrelated")
        low, high = BlockScores.of(VectorLayout.of(true.shape), true, pred, block).interval()
        covered.append(low <= truth <= high)
    print(f"{kind}, {n_targets} targets: {np.mean(covered):.3f}")
    assert 0.91 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize(("n_targets", "grouped"), [(2, False), (1, False), (1, True)])
def test_block_sums_give_the_score(n_targets, grouped, center):
    rng = np.random.default_rng(1)
    true, pred, units = draw("grouped", rng)
    true, pred, weight = true[:, :n_targets] + 1, pred[:, :n_targets], rng.integers(0, 3, N)
    groups = units if grouped else None
    scores = BlockScores.of(
        VectorLayout.of(true.shape, weight, groups, center), true, pred, assign_blocks(units, False)
    )
    assert scores.score == approx(cosine_score(true, pred, sample_weight=weight, groups=groups, center=center))


def test_a_difference_is_resampled_in_pairs():
    rng = np.random.default_rng(2)
    true, pred, units = draw("independent", rng)
    first, second = (
        BlockScores.of(VectorLayout.of(true.shape), true, p, assign_blocks(units, False)) for p in (pred, pred + 0.01)
    )
    assert np.ptp(first.interval(minus=second)) < np.ptp(first.interval()) / 5
