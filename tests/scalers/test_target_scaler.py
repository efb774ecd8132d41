from typing import get_args

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from support import REFERENCE

from cosboost import DataWarning, InputError, TargetScaler, load_scaler
from cosboost.metrics.vectors import unit_rows
from cosboost.scalers.fitting import Method
from cosboost.scalers.iterative import median_step
from cosboost.scalers.moments import WeightedColumns
from cosboost.scalers.normal import folded_mean

METHODS = get_args(Method)
TRAIN, WEIGHTS = np.array(REFERENCE["data"]["train"]), np.array(REFERENCE["data"]["weights"])
NAMED = {
    "normal_multiplicative": {"method": "normal"},
    "joint_median_mean_abs": {"method": "geometric_median"},
    "calibrated": {"calibrate": True},
    "joint_median_calibrated": {"method": "geometric_median", "calibrate": True},
}


def skewed(seed=0, n=500):
    rng = np.random.default_rng(seed)
    return np.column_stack([rng.lognormal(0, 1.5, n) * 1e3, rng.standard_t(2, n), rng.exponential(1e-3, n) - 5e-4])


@pytest.mark.parametrize(("kind", "name"), [(k, name) for k, cases in REFERENCE["scalers"].items() for name in cases])
def test_reference_values(kind, name):
    expected = REFERENCE["scalers"][kind][name]
    scaler = TargetScaler(weights=WEIGHTS if kind == "weighted" else None, **NAMED.get(name, {"method": name}))
    scaler.fit(TRAIN)
    tolerance = 1e-8 if "calibrated" in name or "median" in name else 1e-12
    assert_allclose(scaler.shift_, expected["shift"], rtol=tolerance, atol=1e-14)
    assert_allclose(scaler.scale_, expected["scale"], rtol=tolerance)
    assert_allclose(scaler.shares(TRAIN), expected["train_shares"], rtol=tolerance)


def test_reference_values_from_moments():
    for case in REFERENCE["folded_normal_mean"]:
        scaler = TargetScaler.from_moments([case["mean"]], [case["std"]], "normal")
        assert 1 / scaler.scale_[0] == approx(case["value"], rel=1e-12)
    for case in REFERENCE["keep_mean_from_moments"]:
        scaler = TargetScaler.from_moments(case["mean"], case["std"], "normal_keep_mean")
        assert_allclose([scaler.shift_, scaler.scale_], [case["shift"], case["scale"]], rtol=1e-8, atol=1e-14)


@pytest.mark.parametrize("case", REFERENCE["geometric_median"].values(), ids=list(REFERENCE["geometric_median"]))
def test_reference_geometric_medians(case):
    columns = WeightedColumns.of(np.array(case["rows"], float), None)
    centre = columns.mean()
    for _ in range(1000):
        centre, _ = median_step(columns, centre, np.ones(len(centre)))
    assert_allclose(centre, case["median"], atol=1e-8)


def test_conditions_one_and_two_hold_on_skewed_data():
    y = skewed()
    assert_allclose(np.abs(TargetScaler().fit_transform(y)).mean(axis=0), 1, rtol=1e-12)
    z = TargetScaler(weights=[5, 3, 2]).fit_transform(y)
    assert_allclose(np.abs(z[:, None] * z[None]).mean(axis=(0, 1)), WEIGHTS, rtol=1e-12)


def test_keep_mean_keeps_means_and_levels_sizes():
    y = skewed()
    z = TargetScaler("normal_keep_mean").fit_transform(y)
    assert_allclose(z.mean(axis=0), y.mean(axis=0), rtol=1e-7)
    assert_allclose(folded_mean(z.mean(axis=0), z.std(axis=0)), folded_mean(y.mean(axis=0), y.std(axis=0)).max())


@pytest.mark.parametrize("seed", range(5))
def test_no_constant_scores_after_the_geometric_median(seed):
    z = TargetScaler("geometric_median", WEIGHTS).fit_transform(skewed(seed))
    assert np.linalg.norm(unit_rows(z).mean(axis=0)) < 1e-6


def test_the_median_of_one_even_column_is_a_midpoint():
    assert TargetScaler("geometric_median").fit([1, 2, 4, 100]).shift_ == approx([3])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("calibrate", [False, True])
def test_battery(method, calibrate, tmp_path):
    y = pd.DataFrame(skewed(n=100) * [1e-3, 1, 1e3], columns=["p", "q", "r"])
    before, weight = y.copy(), np.random.default_rng(0).integers(0, 3, 100)
    scaler = TargetScaler(method, {"r": 2, "p": 5, "q": 3}, calibrate).fit(y, sample_weight=weight)
    assert_allclose(scaler.inverse_transform(scaler.transform(y[["r", "p", "q"]])), y, rtol=1e-9)
    repeated = TargetScaler(method, WEIGHTS, calibrate).fit(y.to_numpy().repeat(weight, axis=0))
    assert_allclose([scaler.shift_, scaler.scale_], [repeated.shift_, repeated.scale_], rtol=1e-7, atol=1e-12)
    scaler._scaling.save(tmp_path / "scaler.json")
    assert_allclose(load_scaler(tmp_path / "scaler.json").transform(y), scaler.transform(y), rtol=0)
    assert y.equals(before)
    if calibrate:
        assert_allclose(scaler.shares(y, weight), WEIGHTS, rtol=1e-8)


@pytest.mark.parametrize("method", ["mean_abs", "standard", "normal", "geometric_median"])
def test_units_do_not_matter(method):
    y = skewed()
    assert_allclose(
        TargetScaler(method).fit_transform(y * [1e-200, 1, 1e200]), TargetScaler(method).fit_transform(y), atol=1e-8
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("value", [0, 0.1])
def test_a_dead_column_is_named_and_not_blown_up(method, value):
    y = pd.DataFrame(skewed(), columns=["p", "q", "r"]).assign(q=value)
    with pytest.warns(DataWarning, match="'q' is constant"):
        scaler = TargetScaler(method).fit(y)
    assert scaler.scale_[1] <= 10 + 1e-9
    assert_allclose(scaler.inverse_transform(scaler.transform(y)), y, rtol=1e-6)


def test_a_target_of_weight_zero_comes_back_as_its_mean():
    scaler = TargetScaler(weights=[1, 0, 1]).fit(TRAIN)
    assert_allclose(scaler.inverse_transform(scaler.transform(TRAIN))[:, 1], TRAIN[:, 1].mean())


def test_calibration_says_when_the_data_are_too_sparse():
    case = REFERENCE["no_solution"]["calibrated"]
    with pytest.warns(DataWarning, match="1 reaches 0.1 of 0.5"):
        scaler = TargetScaler(weights=case["weights"], calibrate=True).fit(case["rows"])
    assert np.isfinite(scaler.scale_).all()


def test_refusals():
    y = pd.DataFrame(TRAIN, columns=["temp", "wind_u", "rain"])
    with pytest.raises(InputError, match="Did you mean 'wind_u'"):
        TargetScaler(weights={"wind_x": 1}).fit(y)
    with pytest.raises(InputError, match="lacks wind_u, rain"):
        TargetScaler(weights={"temp": 1}).fit(y)
    with pytest.raises(InputError, match="Did you mean 'standard'"):
        TargetScaler("standart").fit(y)
    with pytest.raises(InputError, match="geometric_median"):
        TargetScaler.from_moments([0], [1], "geometric_median")
