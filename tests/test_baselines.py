from itertools import permutations

import numpy as np
import pytest
from pytest import approx
from support import REFERENCE

from cosboost import constant_baseline, cosine_score, pairwise_baseline
from cosboost.baselines import ConstantBaseline
from cosboost.metrics.vectors import VectorLayout


@pytest.mark.parametrize("case", REFERENCE["baselines"].values(), ids=list(REFERENCE["baselines"]))
def test_reference_values(case):
    train, test = np.array(case["train"], float), np.array(case["test"], float)
    assert pairwise_baseline(train) == approx(case["pairs_distinct"])
    assert pairwise_baseline(train, sample_weight=case["sample_weight"]) == approx(
        case["pairs_distinct_sample_weighted"]
    )
    assert constant_baseline(train, train) == approx(case["constant_in_sample"])
    assert constant_baseline(train, test) == approx(case["constant_train_to_test"])
    baseline = ConstantBaseline.fit(VectorLayout.of(train.shape), train)
    assert baseline.random_cosines(VectorLayout.of(test.shape), test).mean() == approx(
        case["random_draw_train_to_test"]
    )


@pytest.mark.parametrize("center", [False, True])
def test_pairwise_is_brute_force(center):
    y = np.random.default_rng(0).normal([1, 0, -1, 2], size=(12, 4))
    assert pairwise_baseline(y, center=center) == approx(
        np.mean([cosine_score([a], [b], center=center) for a, b in permutations(y, 2)])
    )
    column = y[:5, 0]
    assert pairwise_baseline(column, center=center) == approx(
        np.mean([cosine_score(column, order, center=center) for order in permutations(column)])
    )


def test_a_single_targets_constant_takes_its_sign_from_the_training_rows():
    test = np.array([3.0, 4.0, -1.0])
    assert constant_baseline([-1, -2, 1], test) == approx(cosine_score(test, -np.ones(3)))
    assert constant_baseline([-1, -2, 1], test, center=True) == 0
