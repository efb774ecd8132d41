import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.spatial import distance
from scipy.stats import pearsonr
from support import REFERENCE

from cosboost import InputError, cosine_score

TRUE, PRED = (np.array(REFERENCE["data"][name]) for name in ("test", "pred"))
RNG = np.random.default_rng(0)
T, P, W = RNG.normal(1, 1, 60), RNG.normal(1, 1, 60), RNG.integers(0, 4, 60)
GROUPS = RNG.choice(list("wxyz"), 60)


def test_reference_values():
    expected = REFERENCE["cosine"]
    assert cosine_score(TRUE, PRED) == approx(np.mean(expected["rows"]), rel=1e-12)
    assert cosine_score(TRUE, PRED, weights=[5, 3, 2]) == approx(np.mean(expected["rows_weighted"]), rel=1e-12)
    assert [cosine_score(t, p) for t, p in zip(TRUE.T, PRED.T, strict=True)] == approx(expected["columns"], rel=1e-12)
    case = REFERENCE["grouped"]
    assert cosine_score(case["true"], case["pred"], groups=case["groups"]) == approx(case["mean_cosine"], rel=1e-12)


def test_weighted_cosine_is_scipys():
    weights = [0.2, 7, 0]
    expected = np.mean([1 - distance.cosine(t, p, weights) for t, p in zip(TRUE, PRED, strict=True)])
    assert cosine_score(TRUE, PRED, weights=weights) == approx(expected)
    assert cosine_score(T, P, sample_weight=W) == approx(1 - distance.cosine(T, P, W))
    assert cosine_score(T, P, sample_weight=W, center=True) == approx(1 - distance.correlation(T, P, W))


def test_centred_forms_are_pearson():
    assert cosine_score(TRUE, PRED, center=True) == approx(np.mean([r for r, _ in map(pearsonr, TRUE, PRED)]))
    assert cosine_score(T, P, center=True) == approx(pearsonr(T, P)[0])
    by_group = [pearsonr(T[g == GROUPS], P[g == GROUPS])[0] for g in "wxyz"]
    assert cosine_score(T, P, groups=GROUPS, center=True) == approx(np.mean(by_group))


@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize(("shape", "groups"), [((20, 3), None), ((60,), None), ((60,), GROUPS)])
def test_whole_weights_repeat_rows(shape, groups, center):
    true, pred, weight = T.reshape(shape), P.reshape(shape), W[: shape[0]]
    rows = np.repeat(np.arange(shape[0]), weight)
    repeated = cosine_score(true[rows], pred[rows], groups=None if groups is None else groups[rows], center=center)
    assert cosine_score(true, pred, sample_weight=weight, groups=groups, center=center) == approx(repeated)


@pytest.mark.parametrize("factor", [1e-320, 1e-200, 1e-80, 1e80, 1e300])
def test_any_size_of_value(factor):
    assert cosine_score(np.array([[3.0, 4]]) * factor, [[4, 3]]) == approx(0.96, rel=1e-3 if factor < 1e-308 else 1e-12)


@pytest.mark.parametrize(("dtype", "size"), [(np.float32, 1e30), (np.float16, 1e4), (np.int8, 30), (np.int64, 2e18)])
def test_narrow_types_do_not_overflow(dtype, size):
    true, pred = (np.array([[3, 4], [4, 3]]) * size).astype(dtype)
    assert cosine_score([true], [pred]) == approx(0.96, rel=1e-3)


def test_a_vector_against_itself_stays_within_one():
    rows = np.random.default_rng(1).normal(size=(300, 1, 7))
    assert max(cosine_score(row, row) for row in rows) == 1
    assert min(cosine_score(row, -row) for row in rows) == -1


def test_a_zero_vector_scores_zero_and_counts():
    assert cosine_score([[0, 0], [1, 0]], [[1, 1], [2, 0]]) == 0.5
    assert cosine_score(T, np.full(60, 0.1), center=True) == 0


def test_columns_are_matched_by_name():
    true, pred = pd.DataFrame(TRUE, columns=list("abc")), pd.DataFrame(PRED, columns=list("abc"))
    named = cosine_score(true, pred[list("cab")], weights={"c": 2, "a": 5, "b": 3})
    assert cosine_score(true, pred, weights=pd.Series({"c": 2, "a": 5, "b": 3})) == named
    assert named == approx(np.mean(REFERENCE["cosine"]["rows_weighted"]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y_true": np.where(TRUE == 12, np.inf, TRUE)}, "y_true has inf in row 1, column 1"),
        ({"y_pred": np.where(PRED == 3, np.inf, PRED)}, "y_pred has inf in row 2, column 1"),
        ({"y_pred": PRED[:2]}, "shape"),
        ({"y_true": [["a", "b"]]}, "table of numbers"),
        ({"weights": [1, -1, 1]}, "position 1"),
        ({"weights": [1, 1]}, "3 targets"),
        ({"weights": {"a": 1}}, "named targets"),
        ({"sample_weight": [0, 0, 0, 0]}, "all zero"),
        ({"groups": [1, 1, 2, 2]}, "single target"),
        ({"y_true": [1, 2], "y_pred": [1, 2], "groups": ["a", None]}, "no label in row 1"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        cosine_score(**{"y_true": TRUE, "y_pred": PRED} | arguments)
