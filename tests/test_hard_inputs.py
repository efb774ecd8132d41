"""Input that other tools misread or fail on without a word."""

import warnings
from typing import get_args

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support import make_table, make_xy

from cosboost import CosineRegressor, DataWarning, InputError, TargetScaler, cosine_score
from cosboost.scalers.fitting import Method

X, Y = make_xy()


@pytest.fixture(scope="module")
def model():
    return CosineRegressor("mean_abs").fit(X, Y)


@pytest.mark.parametrize("factor", [2.0**-600, 2.0**-20, 2.0**20, 2.0**600])
def test_units_change_nothing(factor):
    scaled = X.assign(x0=X["x0"] * factor)
    expected = CosineRegressor().fit(X, Y).predict(X)
    assert_allclose(CosineRegressor().fit(scaled, Y * factor).predict(scaled) / factor, expected, rtol=1e-9)


def test_small_steps_on_a_large_feature_are_seen():
    shifted = X.assign(x1=X["x1"] + 1.7e12)
    assert cosine_score(Y["b"], CosineRegressor().fit(shifted, Y["b"]).predict(shifted)) > 0.9


@pytest.mark.parametrize("value", [-np.inf, np.inf])
def test_a_bad_target_is_named(value):
    y = Y.copy()
    y.loc[7, "b"] = value
    with pytest.raises(InputError, match="row 7, column 'b'"):
        CosineRegressor().fit(X, y)


def test_columns_are_aligned_by_name(model):
    assert_array_equal(model.predict(X.iloc[:, ::-1].assign(extra=1)), model.predict(X))
    assert model.score(X, Y.iloc[:, ::-1]) == model.score(X, Y)
    with pytest.raises(InputError, match="lacks the column 'x1'"):
        model.predict(X.drop(columns="x1"))
    with pytest.raises(InputError, match="'x1' must hold numbers"):
        model.predict(X.assign(x1="high"))


def test_a_rows_prediction_never_depends_on_its_batch(model):
    rows = pd.concat([X] * 5, ignore_index=True)
    rows.loc[::7, "colour"] = "never seen"
    together = model.predict(rows)
    for i in [*range(0, 3000, 143), 2999]:
        assert_array_equal(model.predict(rows.iloc[[i]])[0], together[i])
    assert_array_equal(model.predict(rows.astype({"colour": "category"})[::-1])[::-1], together)
    assert_array_equal(model.predict(rows.to_numpy()), together)
    assert_array_equal(model.predict(rows.assign(colour=" " + rows["colour"].str.upper())), together)


def test_integer_categories_in_any_type():
    codes = X["colour"].map({"red": 30, "green": 10, "blue": 20})
    model = CosineRegressor().fit(X.assign(colour=codes.astype("category")), Y)
    expected = model.predict(X.assign(colour=codes.astype("category")))
    for kind in (int, float, str, "Int64"):
        assert_array_equal(model.predict(X.assign(colour=codes.astype(kind))), expected)
    assert not np.array_equal(model.predict(X.assign(colour=99)), expected)


def test_a_feature_with_many_categories_is_learnt():
    rng = np.random.default_rng(0)
    level = rng.integers(600, size=12_000)
    X, y = (
        pd.DataFrame({"c": pd.Categorical(level)}),
        rng.normal(size=(600, 3))[level] + 0.3 * rng.normal(size=(12_000, 3)),
    )
    assert CosineRegressor().fit(X[:10_000], y[:10_000]).score(X[10_000:], y[10_000:]) > 0.88


@pytest.mark.parametrize(
    "spoil", [lambda x: x.astype(str).mask(x.index == 3, "?"), lambda x: x.astype(str).str.replace(".", ",")]
)
def test_numbers_in_text_never_become_categories(spoil):
    with pytest.raises(InputError, match="'x0' holds numbers as text"):
        CosineRegressor().fit(X.assign(x0=spoil(X["x0"])), Y)


def test_durations_in_any_unit():
    seconds = pd.DataFrame({"wait": (X["x1"] * 1000).round().astype("m8[s]")})
    model = CosineRegressor().fit(seconds.astype("m8[ns]"), Y["b"])
    assert_array_equal(model.predict(seconds), model.predict(seconds.astype("m8[ns]")))


@pytest.mark.filterwarnings("ignore::cosboost.DataWarning")
@pytest.mark.parametrize("calibrate", [False, True])
def test_a_sparse_target_leaves_the_others_in_their_units(calibrate):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 3))
    y = np.column_stack([x[:, 1:], x[:, 0] > 2])
    pred = CosineRegressor(TargetScaler(calibrate=calibrate)).fit(x, y).predict(x)
    assert_allclose(pred[:, :2].std(axis=0), 1, atol=0.35)


def test_dates_booleans_and_nullable_columns_work_unprepared():
    table = make_table()
    y = np.where(table["day"].dt.day_of_week > 4, 1.0, -1.0)
    X = table[["day", "site"]].astype({"site": "Int64"}).assign(flag=table["x0"] > 0, empty=np.nan)
    X.loc[::9, "site"] = None
    model = CosineRegressor().fit(X[:450], y[:450])
    assert model.score(X[450:], y[450:]) > 0.95
    assert_array_equal(model.predict(X.astype({"day": str})), model.predict(X))
    with pytest.raises(InputError, match="'03/04/2024'"):
        model.predict(X.assign(day="03/04/2024"))


def test_an_outlier_in_a_new_row_cannot_run_away(model):
    assert np.abs(model.predict(X.assign(x0=np.inf, x1=-1e300))).max() < 5 * Y.abs().to_numpy().max()


def test_any_column_name(tmp_path):
    names = ["ret[t-1]", "温度", "a,b", '{"x": 1}']
    CosineRegressor().fit(X.set_axis(names, axis=1), Y).save(tmp_path)
    assert list(CosineRegressor.load(tmp_path).feature_names_in_) == names


@pytest.mark.parametrize("features", [np.ones((600, 2)), X[:6]])
def test_nothing_to_learn_gives_the_constant_and_says_so(features):
    y = Y[: len(features)] + 20
    with pytest.warns(DataWarning, match="Nothing was learnt"):
        pred = CosineRegressor().fit(features, y).predict(features)
    assert_array_equal(pred, np.tile(pred[0], (len(pred), 1)))
    assert cosine_score(y, pred) > 0.9


def test_a_target_among_the_features_is_refused():
    with pytest.raises(InputError, match="'b' is both a target and a feature"):
        CosineRegressor().fit(X.join(Y["b"]), Y)


def test_limits():
    with pytest.raises(InputError, match="limit is 100,000"):
        CosineRegressor().fit(np.ones((2, 100_001)), np.eye(2))
    with pytest.raises(InputError, match="limit is 50,000"):
        CosineRegressor().fit(np.eye(2), np.eye(2).repeat(25_001, axis=1))
    with pytest.raises(InputError, match="categories in 'id'"):
        CosineRegressor().fit(pd.DataFrame({"id": np.arange(100_001).astype(str)}), np.arange(100_001))
    with pytest.raises(InputError, match="needs about"):
        CosineRegressor().fit(np.eye(2), sparse.csr_array((10**7, 50_000)))
    with pytest.raises(InputError, match="limit is 16,777,216"):
        CosineRegressor().fit(sparse.csr_array((2, 2**24 + 1)), np.eye(2))


@pytest.mark.parametrize("seed", range(150))
def test_any_table_ends_in_a_right_result_or_a_clear_error(seed):
    rng = np.random.default_rng(seed)
    n, n_features, n_targets = rng.choice([1, 2, 9, 15, 60, 200]), rng.choice([1, 2, 40]), rng.choice([1, 1, 2, 9])
    X = rng.normal(size=(n, n_features)).round(rng.integers(3)) * 10.0 ** rng.integers(-30, 30, n_features)
    y = (rng.normal(size=(n, n_targets)) + rng.choice([0, 3])).round(rng.integers(3))
    y *= rng.random(y.shape) < rng.choice([0.05, 0.5, 1])
    X[rng.random(X.shape) < rng.choice([0, 0.3, 1])] = np.nan
    X, y = X.astype(rng.choice([np.float32, np.float64])), y.astype(rng.choice([np.float32, np.float64, np.int16]))
    y = y * 10.0 ** rng.choice([-150, 0, 150]) if y.dtype == np.float64 else y
    weight = rng.integers(0, 3, n) * 10.0 ** rng.integers(-100, 100) if rng.random() < 0.4 else None
    groups = rng.integers(rng.choice([2, 30]), size=n) if n_targets == 1 and rng.random() < 0.6 else None
    model = CosineRegressor(
        str(rng.choice(get_args(Method))),
        center=rng.random() < 0.3,
        objective=str(rng.choice(["cosine", "cosine_fd", "cosine_textbook", "squared_error"])),
        trees=str(rng.choice(["shared", "per_output"])),
        n_estimators=12,
    )
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        if weight is not None and not weight.any():
            with pytest.raises(InputError, match="all zero"):
                model.fit(X, y, weight, groups)
            return
        pred = model.fit(X, y, weight, groups).predict(X)
    assert pred.shape == y.shape
    assert np.isfinite(pred).all()
    assert -1 <= model.score(X, y, weight, groups) <= 1
    assert_array_equal(model.predict(X[:1]), pred[:1])


def test_arrow_targets_are_matched_by_name(model):
    y, shuffled = pa.Table.from_pandas(Y), pa.Table.from_pandas(Y[["c", "a", "b"]])
    assert cosine_score(y, shuffled) == pytest.approx(1)
    assert model.score(pa.Table.from_pandas(X), shuffled) == model.score(X, Y)
    assert_array_equal(model.scaler_.transform(shuffled), model.scaler_.transform(Y))
    by_name, in_order = (CosineRegressor().fit(X, y, eval_set=(X, valid)).predict(X) for valid in (shuffled, Y))
    assert_array_equal(by_name, in_order)


def test_masked_features_are_missing():
    numbers = X[["x0", "x1", "x2"]].to_numpy()
    masked = np.ma.masked_equal(np.nan_to_num(numbers, nan=1e20), 1e20)
    assert_array_equal(
        CosineRegressor().fit(masked, Y).predict(masked), CosineRegressor().fit(numbers, Y).predict(numbers)
    )


def test_a_column_of_dicts_gets_one_line():
    with pytest.raises(InputError, match="'tags' must hold a list of numbers"):
        CosineRegressor().fit(X.assign(tags=[{"k": 1}] * len(X)), Y)
