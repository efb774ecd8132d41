import shutil
import sys
import threading
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from sklearn import config_context
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import ROOT, make_xy, shell

from cosboost import CosineRegressor, InputError, TargetScaler, cosine_score, cosine_scorer
from cosboost.metrics.vectors import unit_rows
from cosboost.scalers.fitting import Method
from cosboost.training import ensemble
from cosboost.training.tree_learner import TreeLearner

X, Y = make_xy(1500)
TRAIN, VALID, TEST = ((X[rows], Y[rows]) for rows in (slice(900), slice(900, 1200), slice(1200, None)))


def fitted(**parameters):
    return CosineRegressor(**{"scaler": "mean_abs"} | parameters).fit(*TRAIN, eval_set=VALID)


def angle(y_true, y_pred):
    return np.arccos(np.clip(np.sum(y_true * y_pred, axis=1) / np.linalg.norm(y_pred, axis=1), -1, 1))


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"trees": "per_output"},
        {"preset": "best"},
        {"objective": "squared_error"},
        {"objective": "cosine_textbook"},
        {"objective": angle},
        {"objective": lambda t, p: 1e6 * np.abs(t - p).sum(axis=1), "trees": "per_output"},
        {"start": "constant"},
        {"center": True},
        {"subsample": 0.5, "extra_trees": True, "max_depth": 4},
    ],
)
def test_it_beats_a_linear_model(parameters):
    linear = fitted(start="linear", n_estimators=0, center=parameters.get("center", False))
    assert fitted(**parameters).score(*TEST) > linear.score(*TEST) + 0.1


@pytest.mark.parametrize("method", get_args(Method))
def test_predictions_are_in_the_targets_units(method):
    model = CosineRegressor(method, weights={"a": 1, "b": 2, "c": 3}).fit(
        TRAIN[0], TRAIN[1] + 5, eval_set=(VALID[0], VALID[1] + 5)
    )
    pred, true = model.predict(TEST[0]), TEST[1] + 5
    assert np.mean((pred - true)["b"] ** 2) < 0.6 * true["b"].var()
    assert_allclose(unit_rows(model.scaler_.transform(pred)), model.predict_direction(TEST[0]), atol=1e-9)
    assert model.score(TEST[0], true) == approx(cosine_score(*map(model.scaler_.transform, (true, pred))))


def test_the_learning_curve_scores_the_model_that_is_kept():
    model = fitted()
    assert dict(model.learning_curve_)[model.best_iteration_] == approx(model.score(*VALID), abs=1e-6)
    assert fitted(n_estimators=10, early_stopping_rounds=0).best_iteration_ == 10


def test_a_centred_single_target_keeps_its_level():
    y = Y["b"] + 1000
    pred = CosineRegressor(center=True).fit(X[:1200], y[:1200]).predict(X[1200:])
    assert pred.shape == (300,)
    assert np.mean((pred - y[1200:]) ** 2) < 0.2 * y.var()


def test_centred_groups_keep_their_spread_whatever_their_levels():
    rng, groups = np.random.default_rng(0), np.arange(2000) % 40
    x, level = rng.normal(size=2000), rng.normal(size=40)[groups]
    features = (x + 3 * level)[:, None]
    pred = CosineRegressor(center=True).fit(features, x - 5 * level, groups=groups).predict(features)
    assert pd.Series(pred).groupby(groups).std().mean() == approx(1, abs=0.3)


def test_a_scaler_from_moments_is_used_as_it_is():
    scaler = TargetScaler.from_moments({"a": 0, "b": 0, "c": 0}, {"c": 4, "a": 1, "b": 2}, "standard")
    assert_allclose(clone(CosineRegressor(scaler)).fit(*TRAIN).scaler_.scale_, [1, 0.5, 0.25])


def test_a_scaler_from_moments_follows_its_parameters():
    model = CosineRegressor(TargetScaler.from_moments([0, 0, 0], [1, 2, 4], "standard"))
    assert_allclose(clone(model).set_params(scaler__method="none").fit(*TRAIN).scaler_.scale_, 1)
    assert_allclose(clone(model).set_params(scaler__weights=[0, 0, 1]).fit(*TRAIN).scaler_.scale_, [0, 0, 0.25])
    assert_allclose(model.fit(*TRAIN).scaler_.scale_, [1, 0.5, 0.25])


def test_a_pipeline_transforms_the_validation_rows():
    def stretched(part):
        return part[0][["x0", "x1", "x2"]] * 1000 + 5000, part[1]

    (X_valid, y_valid), model = stretched(VALID), CosineRegressor("mean_abs")
    with config_context(enable_metadata_routing=True):
        model.set_fit_request(eval_X=True, eval_y=True)
        pipeline = make_pipeline(StandardScaler(), model, transform_input=["eval_X"])
        pipeline.fit(*stretched(TRAIN), eval_X=X_valid, eval_y=y_valid)
    assert dict(model.learning_curve_)[model.best_iteration_] == approx(
        model.score(pipeline[0].transform(X_valid), y_valid), abs=1e-6
    )
    assert model.score(pipeline[0].transform(X_valid), y_valid) > 0.8


def test_each_group_counts_equally():
    groups = np.arange(1500) % 20
    y = np.where(groups < 3, -1000, 1) * Y["b"]
    assert cosine_score(Y["b"], CosineRegressor().fit(X, y, groups=groups).predict(X)) > 0.7
    assert cosine_score(Y["b"], CosineRegressor().fit(X, y).predict(X)) < 0


@pytest.mark.parametrize("targets", [["a", "b", "c"], ["b"]])
def test_sample_weights_reach_the_scaler_and_the_loss(targets):
    wrong = (np.arange(1200) % 3 > 0)[:, None]
    y, weight = np.where(wrong, -5, 1) * Y[targets][:1200], np.where(wrong[:, 0], 1e-6, 1)
    model = CosineRegressor("mean_abs").fit(X[:1200], y, weight)
    assert model.score(TEST[0], TEST[1][targets]) > 0.75
    assert_allclose(1 / model.scaler_.scale_, Y[targets][:1200:3].abs().mean(), rtol=1e-3)


def test_without_an_eval_set_every_row_is_learnt_from():
    def direction(y):
        return CosineRegressor(start="constant", n_estimators=0).fit(X[:30], y).predict_direction(X[:1])[0]

    y = np.random.default_rng(0).normal(size=(30, 3))
    assert_allclose(direction(y), unit_rows(unit_rows(y).mean(axis=0, keepdims=True))[0], atol=1e-4)


def test_validation_rows_are_never_trained_on():
    """They are most of the rows, and alone hold a category and a region where the targets point the other way."""
    train, (X_valid, y_valid) = make_xy(400, seed=1), make_xy(3000, seed=2)
    marked = np.arange(3000) % 3 == 0
    X_valid = X_valid.assign(flag=marked, colour=X_valid["colour"].mask(marked, "pink"))
    y_valid = y_valid.mul(np.where(marked, -1, 1), axis=0)
    model = CosineRegressor("mean_abs").fit(train[0].assign(flag=False), train[1], eval_set=(X_valid, y_valid))
    assert model.score(X_valid[~marked], y_valid[~marked]) > 0.75
    assert model.score(X_valid[marked], y_valid[marked]) < -0.7
    assert_allclose(1 / model.scaler_.scale_, train[1].abs().mean())
    assert model.refit(X_valid, y_valid).score(X_valid[marked], y_valid[marked]) > -0.3


def test_refit_learns_from_the_new_rows_by_the_earlier_choices():
    model = fitted()
    before, earlier_pred = (model.params_, model.best_iteration_, model.scaler_.scale_.tolist()), model.predict(X)
    assert_allclose(model.refit(*TRAIN).predict(X), earlier_pred)
    assert model.refit(X, -Y).score(TEST[0], -TEST[1]) > 0.85
    assert (model.params_, model.best_iteration_, model.scaler_.scale_.tolist()) == before


def test_params_are_the_settings_that_training_used(tmp_path):
    model = fitted(num_leaves=7)
    assert model.params_.keys() == model.get_params(deep=False).keys() - {"n_jobs", "verbose"}
    assert model.params_["num_leaves"] == 7 and model.learning_rate is None
    assert [name for name, value in model.params_.items() if value is None] == ["weights"]
    assert_array_equal(fitted(**model.params_).predict(X), model.predict(X))
    model.save(tmp_path)
    assert CosineRegressor.load(tmp_path).params_ == model.params_


@pytest.mark.parametrize("grouped", [False, True])
def test_a_table_in_several_shards(grouped, monkeypatch):
    X, y = make_xy(9000)
    y, groups = (y["b"], np.arange(9000) % 500) if grouped else (y, None)
    whole = CosineRegressor("mean_abs").fit(X, y, groups=groups)
    monkeypatch.setattr(ensemble, "SHARD_ROWS", 1500)
    sharded = CosineRegressor("mean_abs").fit(X, y, groups=groups)
    true = TEST[1]["b"] if grouped else TEST[1]
    assert sharded.score(TEST[0], true) == approx(whole.score(TEST[0], true), abs=0.01)
    assert sharded.score(TEST[0], true) != whole.score(TEST[0], true)


def test_a_noisy_table_in_shards_gets_smaller_trees_and_more_patience(monkeypatch):
    X, noise = np.random.default_rng(0).normal(size=(2, 4000, 3))
    whole = CosineRegressor().fit(X, X + noise).params_
    monkeypatch.setattr(ensemble, "SHARD_ROWS", 1500)
    sharded = CosineRegressor().fit(X, X + noise).params_
    assert sharded["num_leaves"] < whole["num_leaves"]
    assert sharded["early_stopping_rounds"] > whole["early_stopping_rounds"]


@pytest.mark.parametrize("preset", ["default", "best"])
def test_the_thread_count_changes_nothing(preset, monkeypatch):
    threads, grow = set(), TreeLearner.grow

    def recorded(*arguments):
        threads.add(threading.get_ident())
        return grow(*arguments)

    monkeypatch.setattr(TreeLearner, "grow", recorded)
    X, y = make_xy(60_000 if preset == "default" else 400)
    one = CosineRegressor(preset=preset, n_jobs=1, n_estimators=30).fit(X, y).predict(X)
    assert len(threads) == 1
    assert_array_equal(CosineRegressor(preset=preset, n_jobs=4, n_estimators=30).fit(X, y).predict(X), one)
    assert len(threads) >= 2


def test_importances_find_the_features_that_matter():
    noise = np.random.default_rng(0).normal(size=1500)
    model = CosineRegressor().fit(X.assign(noise=noise), Y["b"])
    assert model.feature_importances_.sum() == approx(1)
    assert dict(zip(model.feature_names_in_, model.feature_importances_, strict=True))["x1"] > 0.7


@pytest.mark.parametrize("example", ["weather", "flights"])
@pytest.mark.slow
def test_every_softened_form_matches_the_analytic_one_in_any_units(example):
    if example == "weather":
        table = pd.read_csv(ROOT / "data" / "nyc_weather_change.csv").drop(columns="time_hour")
        y, groups = table.filter(like="next6h"), None
    else:
        table = pd.read_parquet(ROOT / "data" / "flights.parquet")
        y, groups = table[["arr_delay"]], table.pop("date")
    X, n = table.drop(columns=y.columns), len(table)
    parts = slice(int(0.64 * n)), slice(int(0.64 * n), int(0.8 * n)), slice(int(0.8 * n), None)

    def score(factor, **parameters):
        train, valid, test = ((X[p], y[p] * factor, None if groups is None else groups[p]) for p in parts)
        model = CosineRegressor("mean_abs", center=groups is not None, **parameters)
        return model.fit(*train[:2], groups=train[2], eval_set=valid).score(*test[:2], groups=test[2])

    analytic = score(1)
    for factor in (1e-4, 1e5):
        scores = [score(factor, objective="cosine_fd", scheme=scheme) for scheme in ("central", "forward", "backward")]
        assert [score(factor), *scores] == approx([analytic] * 4, abs=0.005)


def not_applying(estimator):
    if isinstance(estimator, CosineRegressor):
        reason = "Bins, leaf sizes and held-out rows count rows."
        return {f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")}
    return {"check_fit1d": "A single target may come flat.", "check_fit2d_predict1d": "A single target may come flat."}


@pytest.mark.filterwarnings("ignore::cosboost.DataWarning")
@parametrize_with_checks([CosineRegressor(), TargetScaler()], expected_failed_checks=not_applying)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_pipeline_grid_search_and_clone():
    pipeline = make_pipeline(SimpleImputer(), CosineRegressor(TargetScaler("standard")))
    grid = {"cosineregressor__scaler__method": ["none", "standard"], "cosineregressor__start": ["constant"]}
    search = GridSearchCV(clone(pipeline), grid, scoring=cosine_scorer, cv=2).fit(X.iloc[:, :3], Y)
    assert search.best_score_ > 0.9
    assert not hasattr(pipeline[-1].scaler, "scale_")


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"objective": "cosin"}, "Did you mean 'cosine'"),
        ({"learning_rate": float("nan")}, "learning_rate is nan"),
        ({"num_leaves": 10**6}, "from 2 to 4096"),
        ({"scaler": TargetScaler(weights=[1, 1, 1]), "weights": [1, 2, 3]}, "Set them on one"),
        ({"objective": lambda t, p: np.sum(t - p)}, "one value per row"),
        ({"objective": lambda t, p: np.log(p[:, 0])}, "not finite"),
    ],
)
def test_refusals(parameters, message):
    with pytest.raises(InputError, match=message):
        fitted(**parameters)


def test_the_library_loads_none_of_the_pipeline():
    code = "import sys, cosboost; [getattr(cosboost, name) for name in cosboost.__all__]; print(*sys.modules)"
    loaded = shell(sys.executable, "-c", code).stdout.split()
    assert "cosboost.estimator" in loaded
    assert not {"hydra", "mlflow", "dvc", "matplotlib", "distributed"} & set(loaded)


def test_a_read_only_install_works_without_a_cache(tmp_path):
    """Even root cannot make a folder where a file stands."""
    package = shutil.copytree(ROOT / "src", tmp_path / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [path.parent for path in package.rglob("__init__.py")]:
        (folder / "__pycache__").touch()
    code = "import cosboost; print(cosboost.__file__, cosboost.cosine_score([[3, 4]], [[4, 3]]))"
    done = shell(sys.executable, "-c", code, PYTHONPATH=str(package), HOME="/dev/null", XDG_CACHE_HOME="/dev/null")
    assert done.stdout.split() == [str(package / "cosboost" / "__init__.py"), "0.96"]
