import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy.optimize import approx_fprime
from support import REFERENCE

from cosboost import InputError, finite_difference
from cosboost.metrics.vectors import VectorLayout
from cosboost.training.objectives import make_objective
from cosboost.training.objectives.losses import cosine_differences

SCHEMES = ["central", "forward", "backward"]
KAPPA = 0.5
# A new objective joins this list with the softness of the loss that it differentiates; None is squared error.
OBJECTIVES = [("cosine", "central", KAPPA), ("squared_error", "central", None), ("cosine_textbook", "central", 0.0)]
OBJECTIVES += [("cosine_fd", scheme, KAPPA) for scheme in SCHEMES]


def slow_loss(true, pred, weight, groups, center, kappa):
    """The summed loss, one vector at a time, straight from its definition."""
    total, weight = 0.0, weight / weight.max()
    for label in np.unique(groups):
        rows = (groups == label) & (weight > 0)
        if rows.any():
            t, p, n = true[rows].ravel(), pred[rows].ravel(), rows.sum()
            outer, w = (
                (weight[rows][0], np.ones(len(t))) if true.shape[1] > 1 else (1, weight[rows] / weight[rows].mean())
            )
            if center:
                t, p = t - np.average(t, weights=w), p - np.average(p, weights=w)
            if kappa is None:
                total += outer * np.sum(w * (p - t) ** 2) / 2 / n
            elif t.any():
                total += outer * (
                    1 - np.sum(w * p * t) / np.sqrt(np.sum(w * t * t) * (np.sum(w * p * p) + n * kappa**2))
                )
    return total


@pytest.mark.parametrize(("name", "scheme", "kappa"), OBJECTIVES)
@pytest.mark.parametrize("metric", ["rows", "column", "groups"])
@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_battery(name, scheme, kappa, metric, center, weighted):
    rng = np.random.default_rng(0)
    true, pred = rng.normal(size=(2, 24, 3 if metric == "rows" else 1))
    true[5] = 0
    groups = {"rows": np.arange(24), "column": np.zeros(24), "groups": rng.integers(3, size=24)}[metric]
    weight = rng.integers(0, 4, 24) if weighted else np.ones(24)
    layout = VectorLayout.of(true.shape, weight if weighted else None, groups if metric == "groups" else None, center)
    before, objective = (true.copy(), pred.copy()), make_objective(name, scheme, KAPPA)
    gradient, hessian = objective(layout, true, pred)
    numerical = approx_fprime(
        pred.ravel(), lambda p: slow_loss(true, p.reshape(true.shape), weight, groups, center, kappa)
    )
    assert_allclose(gradient.ravel(), numerical, atol=1e-5)
    assert_array_equal((true, pred), before)
    assert np.isfinite(np.hstack(objective(layout, true, np.zeros_like(pred)))).all()
    if name != "cosine_textbook":
        assert (hessian[weight > 0] > 0).all()


@pytest.mark.parametrize("case", [*REFERENCE["derivatives"].values(), *REFERENCE["row_wise"]])
def test_reference_derivatives_of_a_row(case):
    true, pred = (np.array([case[name]], float) for name in ("true", "pred"))
    layout = VectorLayout.of(true.shape)
    assert_allclose(make_objective("cosine", "central", 0.0)(layout, true, pred)[0][0], case["gradient"], 1e-10, 1e-14)
    for expected in case.get("finite_differences", ()):
        step = expected["h"] * np.sqrt(pred.size) / np.linalg.norm(pred)
        for scheme in SCHEMES:
            first, second, _, _ = cosine_differences(layout, true, pred, 0.0, scheme, step)
            assert_allclose([first, second], [expected[scheme]["first"], expected[scheme]["second"]], 1e-9, 1e-12)


@pytest.mark.parametrize("name", ["whole_column", "grouped"])
def test_reference_derivatives_of_a_column(name):
    case = REFERENCE[name]
    true, pred = (np.array(case[key])[:, None] for key in ("true", "pred"))
    layout = VectorLayout.of(true.shape, groups=case.get("groups"))
    assert_allclose(make_objective("cosine", "central", 0.0)(layout, true, pred)[0][:, 0], case["gradient"], 1e-12)
    second = make_objective("cosine_textbook", "central", 0.0)(layout, true, pred)[1]
    assert_allclose(second[:, 0], case["hessian_diagonal"], atol=1e-6)


@pytest.mark.parametrize(("scheme", "order"), [("central", 2), ("forward", 1), ("backward", 1)])
def test_each_scheme_shows_its_order_of_error(scheme, order):
    coarse, fine = (np.array(finite_difference(np.exp, 1.0, scheme=scheme, step=h)) - np.e for h in (0.02, 0.01))
    assert np.log2(coarse / fine) == approx([order, order], abs=0.05)
    case = REFERENCE["derivatives"]["general"]
    true, pred = (np.array([case[name]], float) for name in ("true", "pred"))
    exact = np.array([case["gradient"], case["hessian_diagonal"]])
    coarse, fine = (
        np.linalg.norm(cosine_differences(VectorLayout.of(true.shape), true, pred, 0.0, scheme, h)[:2] - exact, axis=1)
        for h in (0.02, 0.01)
    )
    assert np.log2(coarse / fine) == approx([order, order], abs=0.05)


def test_finite_difference_reference_values():
    for case in REFERENCE["x_squared_at_4"]:
        for scheme in SCHEMES:
            found = finite_difference(lambda x: x**2, 4, scheme=scheme, step=case["h"])
            assert found == approx((case[scheme]["first"], case[scheme]["second"]))
    case = REFERENCE["derivatives"]["general"]
    true = np.array(case["true"]) / np.linalg.norm(case["true"])
    first, hessian = finite_difference(lambda p: 1 - p @ true / np.linalg.norm(p), case["pred"], full_hessian=True)
    assert_allclose(first, case["gradient"], atol=1e-7)
    assert_allclose(hessian, case["hessian"], atol=1e-6)


def test_finite_difference_by_row_and_by_element():
    x = np.arange(6.0).reshape(3, 2)
    for f in (lambda x: x**3, lambda x: (x**3).sum(axis=1), lambda x: (x**3).sum()):
        assert_allclose(finite_difference(f, x), (3 * x**2, 6 * x), atol=1e-4)
    with pytest.raises(InputError, match="returned shape"):
        finite_difference(lambda x: x.sum(axis=0), x)
