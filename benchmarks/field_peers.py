"""The field tables' peers. Each is fit(train, valid, threads), and returns a function that predicts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial, wraps

import lightgbm
import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.preprocessing import StandardScaler

from benchmarks.field_rows import Features, Rows
from benchmarks.mlp import MLP

Predict = Callable[[Features], np.ndarray]
Score = Callable[[np.ndarray], float]  # of predictions for the validation rows
MAX_BOOSTERS = 32
MAX_SPLIT_TARGETS = 64
MAX_SQUARE = 12_000  # the longest side of a square matrix that is factorised
MAX_DENSE_FEATURES = 5000


def peer(standardise: bool) -> Callable:
    """Give a learner vectors of equal length and a validation score, and clip it at zero if no target is negative."""

    def decorate(learn: Callable[[Rows, Rows, Score, int], Predict]) -> Callable[[Rows, Rows, int], Predict]:
        @wraps(learn)
        def fit(train: Rows, valid: Rows, threads: int) -> Predict:
            prepare = _standardiser(train.X) if standardise else lambda X: X
            floor = 0 if not train.center and np.nanmin(train.y) >= 0 else -np.inf
            parts = (
                replace(rows, X=prepare(rows.X), y=rows.unit(rows.y).astype(np.float32)) for rows in (train, valid)
            )
            predict = learn(*parts, lambda y_pred: valid.score(np.maximum(y_pred, floor)), threads)
            return lambda X: np.maximum(predict(prepare(X)), floor)

        return fit

    return decorate


@peer(standardise=True)
def ridge(train: Rows, valid: Rows, score: Score, _: int) -> Predict:
    spread = float(StandardScaler(with_mean=False).fit(train.X).var_.sum())

    def with_constant(X: Features) -> Features:
        return sparse.hstack([X, sparse.csr_array(np.full((X.shape[0], 1), spread**0.5, np.float32))], "csr")

    def fit(penalty: float, rows: np.ndarray | slice, y: np.ndarray) -> Predict:
        X = train.X[rows]
        if not sparse.issparse(X) or y.shape[1] == 1 or min(X.shape) > MAX_SQUARE:
            return Ridge(penalty * spread).fit(X, y).predict
        # Sparse features' default solver takes one target at a time. This one takes all, but fits no intercept.
        model = Ridge(penalty * spread, solver="cholesky", fit_intercept=False).fit(with_constant(X), y)
        return lambda X: model.predict(with_constant(X))

    def fit_all(penalty: float) -> Predict:
        return _on_observed(partial(fit, penalty), train.y)

    return _tune(fit_all, lambda predict: score(predict(valid.X)), penalty=3.0 ** np.arange(-6, 7))[0]


@peer(standardise=True)
def kernel_ridge(train: Rows, valid: Rows, score: Score, _: int) -> Predict:
    distances_from = partial(euclidean_distances, Y=train.X, squared=True)
    distances, valid_distances = distances_from(train.X), distances_from(valid.X)
    typical = float(distances.mean())

    def fit(penalty: float, sharpness: float) -> Predict:
        slope = sharpness * float(np.exp(-sharpness))  # at a typical distance; a flatter kernel needs less penalty

        def fit_rows(rows: np.ndarray | slice, y: np.ndarray) -> Predict:
            gamma, mean = sharpness / typical, y.mean(axis=0)
            model = KernelRidge(penalty * slope, kernel="precomputed")
            model.fit(np.exp(-gamma * distances[rows][:, rows]), y - mean)
            return lambda distances: model.predict(np.exp(-gamma * distances[:, rows])) + mean

        return _on_observed(fit_rows, train.y)

    grids = {"sharpness": (0.1, 0.4, 1, 2, 4), "penalty": [3.0**power for power in range(-4, 5)]}
    predict = _tune(fit, lambda predict: score(predict(valid_distances)), **grids)[0]
    return lambda X: predict(distances_from(X))


@peer(standardise=False)
def lightgbm_boosters(train: Rows, valid: Rows, score: Score, threads: int) -> Predict:
    """A booster for each target, or for each principal component. The first four components choose the settings."""
    fixed = {"num_threads": threads, "verbosity": -1, "max_bin": 63, "min_data_in_leaf": 10, "feature_fraction": 0.3}
    y, valid_y, n_outputs = train.y, valid.y, train.y.shape[1]
    if reduced := n_outputs > MAX_BOOSTERS:
        pca = PCA(MAX_BOOSTERS, svd_solver="randomized", random_state=0).fit(_filled(y))
        y, valid_y = pca.transform(_filled(y)), pca.transform(_filled(valid_y))
    data = lightgbm.Dataset(_for_lightgbm(train.X), params=fixed).construct()  # binned once
    watched = data.create_valid(_for_lightgbm(valid.X), params=fixed).construct()

    @cache
    def boost(column: int, **settings: object) -> lightgbm.Booster:
        parts = [_labelled(data, y[:, column]), _labelled(watched, valid_y[:, column])]
        stop = lightgbm.early_stopping(20, verbose=False)
        return lightgbm.train(fixed | settings, parts[0], 1000, parts[1:], callbacks=[stop])

    def fit(n_boosters: int, **settings: object) -> Predict:
        boosters = [boost(column, **settings) for column in range(n_boosters)]

        def predict(X: Features) -> np.ndarray:
            outputs = np.column_stack([booster.predict(_for_lightgbm(X), num_threads=threads) for booster in boosters])
            return outputs @ pca.components_[:n_boosters] + pca.mean_ if reduced else outputs

        return predict

    grids = {"extra_trees": (True, False), "num_leaves": (7, 15, 31, 63)}
    settings = _tune(partial(fit, 4 if reduced else n_outputs), lambda predict: score(predict(valid.X)), **grids)[1]
    return fit(y.shape[1], **settings)


@peer(standardise=False)
def extra_trees(train: Rows, valid: Rows, score: Score, threads: int) -> Predict:
    """Ten trees choose the leaf size for 100. Splits see at most 64 principal components; leaves see all targets."""
    dense = sparse.issparse(train.X) and train.X.shape[1] <= MAX_DENSE_FEATURES  # much faster
    X, split_on = train.X.toarray(order="F") if dense else train.X, _filled(train.y)
    if split_on.shape[1] > MAX_SPLIT_TARGETS:
        split_on = PCA(MAX_SPLIT_TARGETS, svd_solver="randomized", random_state=0).fit_transform(split_on)
    observed, share = ~np.isnan(train.y), 0.1 if X.shape[1] > 100 else 0.5

    def fit(n_trees: int, leaf: int) -> Predict:
        forest = ExtraTreesRegressor(n_trees, min_samples_leaf=leaf, max_features=share, n_jobs=threads, random_state=0)
        forest.fit(X, split_on.squeeze())
        members = _leaves(forest, X)
        neighbours = (members / np.maximum(members.sum(axis=0), 1)).T.tocsr().astype(np.float32)

        def predict(X: Features) -> np.ndarray:
            """The mean of the training rows in the same leaves, over their observed cells."""
            weights = _leaves(forest, X.toarray() if dense else X) @ neighbours
            total = weights @ observed if not observed.all() else n_trees
            return weights @ np.nan_to_num(train.y) / np.maximum(total, 1e-9)

        return predict if train.y.shape[1] > 1 else forest.predict

    sizes = [max(size, size * len(train.y) // 8000) for size in (1, 2, 5)]
    return fit(100, **_tune(partial(fit, 10), lambda predict: score(predict(valid.X)), leaf=sizes)[1])


@peer(standardise=True)
def mlp(train: Rows, valid: Rows, score: Score, _: int) -> Predict:
    def fit(dropout: float) -> Predict:
        return (
            MLP(dropout, train.center)
            .fit(sparse.csr_array(train.X, dtype=np.float32), train.y, lambda model: score(model.predict(valid.X)))
            .predict
        )

    return _tune(fit, lambda predict: score(predict(valid.X)), dropout=(0.1, 0.4))[0]


def peers_for(train: Rows) -> dict[str, Callable[[Rows, Rows, int], Predict]]:
    """Kernel ridge needs a square matrix of the rows, and the MLP's loss is the cosine of a row."""
    peers = {"ridge": ridge, "kernel ridge": kernel_ridge, "LightGBM": lightgbm_boosters, "ExtraTrees": extra_trees}
    if len(train.y) > MAX_SQUARE:
        del peers["kernel ridge"]
    return peers | {"MLP": mlp} if train.groups is None else peers


def _tune(fit: Callable[..., Predict], score: Callable[[Predict], float], **grids: Sequence) -> tuple[Predict, dict]:
    """Start in the middle of the grids, and move one setting at a time for as long as the score rises."""
    settings = {name: grid[len(grid) // 2] for name, grid in grids.items()}
    best_score = score(best := fit(**settings))
    for name, grid in grids.items():
        middle = len(grid) // 2
        for values in (grid[:middle][::-1], grid[middle + 1 :]):
            for value in values:
                if (found := score(predict := fit(**settings | {name: value}))) <= best_score:
                    break
                best, best_score, settings[name] = predict, found, value
            if settings[name] != grid[middle]:
                break
    return best, settings


def _on_observed(fit: Callable[[np.ndarray | slice, np.ndarray], Predict], y: np.ndarray) -> Predict:
    """One fit(rows, their targets) for all targets or, where there are gaps, one for each on its observed rows."""
    if not np.isnan(y).any():
        return fit(slice(None), y)
    models = [fit(rows, y[rows, column, None]) for column, rows in enumerate(map(np.flatnonzero, ~np.isnan(y.T)))]
    return lambda X: np.column_stack([predict(X) for predict in models])


def _standardiser(X: Features) -> Callable[[Features], Features]:
    """Standardise the columns that are mostly non-zero, and fill gaps with the mean. Sparse columns keep their size."""
    if not sparse.issparse(X):
        scaler = StandardScaler().fit(X)
        return lambda X: np.nan_to_num(scaler.transform(X), copy=False)
    full = np.bincount(X.indices, minlength=X.shape[1]) > X.shape[0] / 2
    if not full.any():
        return lambda X: X
    standardise = _standardiser(X[:, full].toarray())
    return lambda X: sparse.hstack([sparse.csr_array(standardise(X[:, full].toarray())), X[:, ~full]], "csr")


def _filled(y: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(y), np.nanmean(y, axis=0), y)


def _for_lightgbm(X: Features) -> np.ndarray | sparse.csr_matrix:
    return sparse.csr_matrix(X) if sparse.issparse(X) else X


def _labelled(data: lightgbm.Dataset, target: np.ndarray) -> lightgbm.Dataset:
    """The same binned features with another target, whose unobserved rows have no weight."""
    data.set_label(np.nan_to_num(target))
    return data.set_field("weight", np.isfinite(target).astype(np.float32))


def _leaves(forest: ExtraTreesRegressor, X: Features) -> sparse.csr_array:
    """(n_samples, the nodes of all trees): 1 at each of a row's leaves."""
    starts = np.cumsum([0, *(tree.tree_.node_count for tree in forest)])
    nodes = forest.apply(X) + starts[:-1]
    rows = np.arange(0, nodes.size + 1, len(forest))
    return sparse.csr_array((np.ones(nodes.size, np.float32), nodes.ravel(), rows), (len(nodes), starts[-1]))
