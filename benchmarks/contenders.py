"""cosboost and its peers behind one signature: fit(train, valid, settings) returns a function that predicts."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn.ensemble import ExtraTreesRegressor

from benchmarks import field_peers
from benchmarks.field_rows import Rows
from benchmarks.tables import Part
from cosboost import CosineRegressor

THREADS = 2
MAX_ROUNDS = 5000
Predict = Callable[[pd.DataFrame], np.ndarray]


@dataclass
class Settings:
    """A boosted peer's usual settings, and the time that it may take."""

    seconds: float
    rate: float = 0.1
    bins: int = 255
    patience: int = 50
    tolerance: float = 0.0  # the share of the squared error that `patience` rounds must remove
    began: float = field(default_factory=time.perf_counter)

    @classmethod
    def of_cosboost(cls, seconds: float, train: Part, valid: Part) -> "Settings":
        """Those that cosboost chose for these rows."""
        own = CosineRegressor().fit(*train, eval_set=valid)._members[0].params
        return cls(seconds, own.learning_rate, own.max_bin, own.early_stopping_rounds, own.tolerance)

    @property
    def out_of_time(self) -> bool:
        return time.perf_counter() - self.began > self.seconds

    def stop(self, rmse: list[float]) -> bool:
        if len(rmse) <= self.patience:
            return self.out_of_time
        stalled = min(rmse[-self.patience :]) ** 2 >= (1 - self.tolerance) * min(rmse[: -self.patience]) ** 2
        return stalled or self.out_of_time


def cosboost_default(train: Part, valid: Part, _: Settings) -> Predict:
    return CosineRegressor(n_jobs=THREADS).fit(*train, eval_set=valid).predict


def cosboost_best(train: Part, valid: Part, _: Settings) -> Predict:
    return CosineRegressor(preset="best", n_jobs=THREADS).fit(*train, eval_set=valid).predict


def lightgbm_per_output(train: Part, valid: Part, settings: Settings) -> Predict:
    """The features are binned once for all targets. Targets that the time does not reach get one tree."""
    parameters = {"learning_rate": settings.rate, "max_bin": settings.bins, "metric": "rmse"}
    parameters |= {"num_threads": THREADS, "verbosity": -1}
    data = lightgbm.Dataset(train[0], train[1][:, 0], params=parameters).construct()
    watched = data.create_valid(valid[0], valid[1][:, 0], params=parameters).construct()
    models = []
    for target, valid_target in zip(train[1].T, valid[1].T, strict=True):
        booster = lightgbm.Booster(parameters, data.set_label(target.copy()))
        booster.add_valid(watched.set_label(valid_target.copy()), "valid")
        rmse: list[float] = []
        while not rmse or not (settings.stop(rmse) or len(rmse) == MAX_ROUNDS):
            booster.update()
            rmse.append(booster.eval_valid()[0][2])
        models.append((booster, int(np.argmin(rmse)) + 1))
    return lambda X: np.column_stack([model.predict(X, num_iteration=rounds) for model, rounds in models])


class _XGBoostStop(xgboost.callback.TrainingCallback):
    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def after_iteration(self, model, epoch, evals_log) -> bool:
        self.rmse = evals_log["valid"]["rmse"]
        return self.settings.stop(self.rmse)


def xgboost_vector_leaf(train: Part, valid: Part, settings: Settings, **further: float) -> Predict:
    options = {"enable_categorical": True, "max_bin": settings.bins + 1, "nthread": THREADS}
    data = xgboost.QuantileDMatrix(*train, **options)
    watched = [(xgboost.QuantileDMatrix(*valid, ref=data, **options), "valid")]
    parameters = {"multi_strategy": "multi_output_tree", "eta": settings.rate, "max_bin": settings.bins + 1}
    stop = _XGBoostStop(settings)
    model = xgboost.train(
        parameters | further | {"nthread": THREADS},
        data,
        MAX_ROUNDS,
        evals=watched,
        callbacks=[stop],
        verbose_eval=False,
    )
    return lambda X: model.inplace_predict(X, iteration_range=(0, int(np.argmin(stop.rmse)) + 1))


def xgboost_reduced(train: Part, valid: Part, settings: Settings) -> Predict:
    """With the splits found on one random projection of the gradient. XGBoost rounds their number down."""
    return xgboost_vector_leaf(train, valid, settings, multi_projection_ratio=1.001 / train[1].shape[1])


class _CatBoostStop:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def after_iteration(self, info) -> bool:
        return not self.settings.stop(info.metrics["validation"]["MultiRMSE"])


def catboost_multi_rmse(train: Part, valid: Part, settings: Settings) -> Predict:
    categorical = list(train[0].select_dtypes("category"))
    model = catboost.CatBoostRegressor(
        loss_function="MultiRMSE",
        iterations=MAX_ROUNDS,
        learning_rate=settings.rate,
        border_count=settings.bins - 1,
        cat_features=categorical,
        one_hot_max_size=255,  # several times faster than its target statistics
        thread_count=THREADS,
        allow_const_label=True,
        allow_writing_files=False,
        verbose=False,
    )
    model.fit(_coded(train[0]), train[1], eval_set=(_coded(valid[0]), valid[1]), callbacks=[_CatBoostStop(settings)])
    return lambda X: model.predict(_coded(X), thread_count=THREADS)


def extra_trees(train: Part, _: Part, __: Settings) -> Predict:
    model = ExtraTreesRegressor(100, min_samples_leaf=2, n_jobs=THREADS, random_state=0)
    model.fit(_coded(train[0]), train[1])
    return lambda X: model.predict(_coded(X))


def _on_numbers(peer: Callable, max_rows: int | None = None) -> Callable[[Part, Part, Settings], Predict]:
    """A peer of the field tables, on one-hot categories and on at most so many of the training rows."""

    def fit(train: Part, valid: Part, _: Settings) -> Predict:
        def numbers(X: pd.DataFrame) -> np.ndarray:
            return pd.get_dummies(X).to_numpy(float)

        rows = np.random.default_rng(0).permutation(len(train[1]))[:max_rows]
        predict = peer(Rows(numbers(train[0]), train[1])[rows], Rows(numbers(valid[0]), valid[1])[:max_rows], THREADS)
        return lambda X: np.vstack([predict(numbers(X.iloc[i : i + 5000])) for i in range(0, len(X), 5000)])

    return fit


def _coded(X: pd.DataFrame) -> pd.DataFrame:
    return X.assign(**{name: X[name].cat.codes for name in X.select_dtypes("category")})


BOOSTED_PEERS = {
    "LightGBM per output": lightgbm_per_output,
    "XGBoost vector leaf": xgboost_vector_leaf,
    "XGBoost reduced": xgboost_reduced,
    "CatBoost MultiRMSE": catboost_multi_rmse,
}
TREE_PEERS = BOOSTED_PEERS | {"ExtraTrees": extra_trees}
PEERS = TREE_PEERS | {
    "Ridge": _on_numbers(field_peers.ridge),
    "Kernel ridge": _on_numbers(field_peers.kernel_ridge, 6000),
    "MLP": _on_numbers(field_peers.mlp, 30_000),
}
OURS = {"cosboost": cosboost_default, "cosboost best": cosboost_best}
