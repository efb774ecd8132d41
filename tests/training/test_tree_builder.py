from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from cosboost._utils.communicator import LOCAL
from cosboost._utils.threads import Workers
from cosboost.model.features import Features
from cosboost.model.forest import CATEGORIES, FEATURE, MISSING_LEFT, MISSING_RIGHT, RULE, Forest
from cosboost.training.params import TableSize, automatic_params
from cosboost.training.tree_builder import Round, TreeBuilder
from cosboost.training.tree_learner import BinnedFeatures, TreeLearner


def features(seed, gaps_everywhere):
    rng = np.random.default_rng(seed)
    X = np.stack(
        [*rng.normal(size=(2, 3000)), rng.integers(-2, 3, 3000), rng.integers(90 + 20 * gaps_everywhere, size=3000)]
    )
    X[(rng.random(X.shape) < 0.1) & (np.array([[1], [0], [0], [1]], bool) | gaps_everywhere)] = np.nan
    return Features(X.astype(np.float32))


@pytest.mark.parametrize("width", [1, 3, 20])
def test_rows_reach_the_leaves_that_lightgbm_finds(width):
    """New rows have gaps where training had none, and categories that it never saw."""
    X, new, rng = features(0, False), features(1, True), np.random.default_rng(2)
    learner = TreeLearner(
        BinnedFeatures(X, np.arange(4), {3: 90}, 255),
        {"num_leaves": 40, "min_data_per_group": 5, "min_child_samples": 5},
    )
    shapes = [learner.grow(rng.normal(size=3000).astype(np.float32), np.ones(3000, np.float32))[0] for _ in range(11)]
    trees = [tree._replace(leaves=rng.integers(99, size=(len(tree.splits) + 1, width)).astype("f4")) for tree in shapes]
    forest, pred = Forest.concatenate(trees), np.zeros((3000, width), np.float32)
    forest.add_to(pred, new)
    leaves = learner.boosters[0].predict(new.dense.T, pred_leaf=True).T
    assert_array_equal(pred, sum(tree.leaves[leaf] for tree, leaf in zip(trees, leaves, strict=True)))
    assert set(forest.splits[:, RULE]) == {MISSING_LEFT, MISSING_RIGHT, CATEGORIES}
    assert forest.is_valid(4, width)


@pytest.mark.parametrize("hessians", [1, 4])
@pytest.mark.parametrize("reg_lambda", [0.0, 1e12])
def test_a_leaf_takes_the_newton_step_drawn_towards_its_parent(reg_lambda, hessians):
    X, rng = features(0, False), np.random.default_rng(3)
    gradient, hessian = rng.normal(0.1, size=(3000, 4)), rng.uniform(1, 2, (3000, hessians))
    learner = TreeLearner(BinnedFeatures(X, np.arange(4), {3: 90}, 255), {"num_leaves": 8})
    params = replace(
        automatic_params("default", "auto", TableSize(1, 1, 1, 0, 1))[0], learning_rate=0.5, reg_lambda=reg_lambda
    )
    (tree,) = TreeBuilder("shared", params, rng, LOCAL, Workers(1), np.zeros(4)).grow(
        [Round(learner, X, gradient, hessian)]
    )
    leaf = learner.boosters[0].predict(X.dense.T, pred_leaf=True).ravel()
    rows = [(leaf == k) | (reg_lambda > 0) for k in range(8)]
    assert_allclose(tree.leaves, [-0.5 * gradient[r].sum(axis=0) / hessian[r].sum(axis=0) for r in rows], atol=1e-6)


def test_the_second_of_two_trees_learns_what_the_first_leaves():
    """Under squared error, the step that follows the first tree's is known exactly."""
    X, rng = features(0, False), np.random.default_rng(4)
    gradient, ones = rng.normal(size=(3000, 3)) + X.dense[1, :, None], np.ones((3000, 1))
    learner = TreeLearner(BinnedFeatures(X, np.arange(4), {3: 90}, 255), {"num_leaves": 8}, n_lanes=2)
    params = replace(automatic_params("default", "auto", TableSize(1, 1, 1, 0, 1))[0], learning_rate=0.5, reg_lambda=0)
    builder = TreeBuilder("shared", params, rng, LOCAL, Workers(2), np.zeros(4))
    first, second = builder.grow([Round(learner, X, gradient, ones)] * 2)
    left, leaf = gradient + first.leaves[first.leaves_of(X)], second.leaves_of(X)
    assert_allclose(second.leaves, [-0.5 * left[leaf == k].mean(axis=0) for k in range(8)], atol=1e-5)


def test_rows_with_sparse_features_reach_the_leaves_that_lightgbm_finds():
    rng = np.random.default_rng(5)
    table = sparse.random_array(
        (3000, 40), density=0.1, random_state=rng, data_sampler=rng.standard_normal, format="csr"
    )
    table.data[::50] = np.nan
    X = Features.of(features(0, False).dense[:2], [table])
    learner = TreeLearner(BinnedFeatures(X, np.arange(42), {}, 255), {"num_leaves": 40, "min_child_samples": 5})
    tree, _ = learner.grow(rng.normal(size=3000).astype(np.float32), np.ones(3000, np.float32))
    expected = learner.boosters[0].predict(np.hstack([X.dense.T, X.sparse.toarray()]), pred_leaf=True)
    assert_array_equal(tree.leaves_of(X), expected.ravel())
    assert (tree.splits[:, FEATURE] >= 2).sum() > 20
