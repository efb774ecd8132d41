"""Training pays for fine bins and patience where the data need them, and only there."""

import lightgbm
import numpy as np
import pytest

from cosboost import CosineRegressor, cosine_score


def table(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 30))
    X[:, 0] = rng.integers(200, size=4000)
    detail = {
        "codes": rng.normal(size=(200, 2))[X[:, 0].astype(int)],
        "pairs": np.sign(X[:, [1, 3]] * X[:, [2, 4]]),
        "smooth": np.tanh(X[:, 1:3]),
        "exceptions": -2 * X[:, 5:7] * (np.abs(X[:, [1]]) < 0.015),
    }[kind]
    y = detail + X[:, 5:7] + {"smooth": 1, "exceptions": 0.02}.get(kind, 0.2) * rng.normal(size=(4000, 2))
    return X, y / np.linalg.norm(y, axis=1, keepdims=True)


def fitted(X, y, **settings):
    return CosineRegressor(**settings).fit(X[:2500], y[:2500], eval_set=(X[2500:3200], y[2500:3200]))


@pytest.mark.parametrize("kind", ["codes", "pairs", "exceptions"])
def test_structure_behind_a_trend_is_learnt_as_well_as_by_lightgbm(kind):
    X, y = table(kind)
    plain = [lightgbm.LGBMRegressor(n_estimators=200, n_jobs=1, verbosity=-1).fit(X[:2500], t[:2500]) for t in y.T]
    theirs = cosine_score(y[3200:], np.column_stack([model.predict(X[3200:]) for model in plain]))
    model = fitted(X, y)
    assert model.params_["max_bin"] == 255
    assert 1 - model.score(X[3200:], y[3200:]) < 1.1 * (1 - theirs)


def test_smooth_noisy_targets_keep_the_quick_settings():
    params = fitted(*table("smooth")).params_
    assert params["max_bin"] < 64 and params["early_stopping_rounds"] < 20


def test_the_users_settings_are_never_changed():
    params = fitted(*table("pairs"), max_bin=15, num_leaves=5, early_stopping_rounds=8).params_
    assert (params["max_bin"], params["num_leaves"], params["early_stopping_rounds"]) == (15, 5, 8)
