import numpy as np
import pytest

from cosboost.training.early_stopping import EVALUATION_PERIOD, FUTILE_ROUNDS, MIN_ROUNDS, EarlyStopping


def follow(scores, patience=12, tolerance=0.01, progress=None, **settings):
    """The rounds that ran, and those that were kept."""
    stopping = EarlyStopping(patience, tolerance, **settings)
    for pair in zip(scores, scores if progress is None else progress, strict=True):
        stopping.update(*pair)
        if stopping.should_stop:
            break
    return (len(stopping.scores) - 1) * EVALUATION_PERIOD, stopping.best * EVALUATION_PERIOD


RISE = list(np.linspace(0.1, 0.5, 11))  # to round 40


@pytest.mark.parametrize("patience", [8, 12, 40])
def test_it_stops_a_patience_after_the_peak_and_keeps_the_peak(patience):
    assert follow([*RISE, *np.linspace(0.4, 0.1, 50)], patience) == (40 + patience, 40)


def test_a_gain_below_the_tolerance_does_not_prolong_training():
    creeping = [*RISE, *(0.5 + 1e-4 * np.arange(1, 50))]
    assert follow(creeping) == (52, 52)
    assert follow(creeping, tolerance=1e-4) == (236, 236)


def test_it_waits_while_the_score_recovers_from_a_dip():
    assert follow([0.5, *np.linspace(0.1, 0.9, 30)]) == (120, 120)


def test_a_score_that_only_falls_keeps_no_trees():
    assert follow(np.linspace(0.5, 0, 20), patience=4) == (MIN_ROUNDS, 0)


def test_no_patience_runs_and_keeps_every_round():
    assert follow(np.linspace(0.5, 0, 20), patience=0) == (76, 76)


def test_it_goes_on_while_the_trees_catch_up_with_the_ridge_fit():
    assert follow([0.5] * 40, progress=[*RISE, *[0.5] * 29])[0] == 52


def test_trees_that_add_nothing_are_given_up_before_a_long_patience():
    flat, slow, fast = [0.5] * 90, np.linspace(0.3, 0.31, 90), np.linspace(0.3, 0.7, 90)
    assert follow(flat, 200, progress=slow, may_give_up=True)[0] == FUTILE_ROUNDS
    assert follow(flat, 200, progress=fast, may_give_up=True)[0] > 200


def test_it_stops_at_the_gain_that_calls_for_thorough_training():
    assert follow(RISE, max_gain=0.25)[0] == 24
