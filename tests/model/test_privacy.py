"""Trying to get training rows and rare labels back out of what is saved."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from support import logged_runs

from cosboost import CosineRegressor


def staff(seed, n=600):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, 5)) * [9e3, 9, 4, 5, 2] + [6e4, 45, 9, 38, 0])
    table.columns = ["salary", "age", "tenure", "hours", "rating"]
    z = (table - table.mean()) / table.std()
    return table.assign(
        a=np.sin(2 * z["salary"]) + z["age"] * z["tenure"] + z["hours"] + z["rating"],
        b=np.cos(z["salary"] + z["age"]) + z["tenure"],
        email=[f"own{i}@example.invalid" if i < 500 else f"shared{i // 4}@example.invalid" for i in range(n)],
        team=rng.choice(["north", "south"], n),
    )


def stored_points(folder):
    """Each RBF centre and the rows' terms in its space, by the arithmetic that the format documents."""
    arrays = np.load(Path(folder, "arrays.npz"))
    for prefix in (name.removesuffix("centres") for name in arrays if name.endswith(".centres")):
        if len(centres := arrays[f"{prefix}centres"]):
            terms = arrays[f"{prefix}terms"][: centres.shape[1]]
            numeric = np.flatnonzero(terms[:, 1] < 0)
            assert len(numeric) >= 5
            yield terms[numeric], np.linalg.solve(arrays[f"{prefix}projection"], centres.T).T[:, numeric], arrays


def assert_holds_no_row(folder, table):
    text = b"".join(file.read_bytes() for file in Path(folder).rglob("*") if file.is_file())
    assert b"north" in text and b"@example.invalid" not in text

    def nearest(rows, terms, points, arrays):
        columns, is_compressed = terms[:, 0], terms[:, 1] == -1
        z = (rows.iloc[:, columns].to_numpy() - arrays["centre"][columns]) * arrays["scale"][columns]
        return cdist(points, z / (1 + is_compressed * z * z) ** 0.25).min(axis=1)

    found = list(stored_points(next(Path(folder).rglob("arrays.npz")).parent))
    assert found, "The model has no RBF features, so this would test nothing."
    for terms, points, arrays in found:
        own, strangers = (nearest(rows, terms, points, arrays) for rows in (table, staff(seed=1)))
        assert own.min() > 0.01 and np.median(own) > 0.8 * np.median(strangers)
        assert not np.isin(arrays["centre"][:5], table.iloc[:, :5]).any()


@pytest.mark.parametrize("preset", ["default", "best"])
def test_neither_the_model_folder_nor_the_mlflow_model_holds_a_row_or_a_rare_label(cli, preset):
    from mlflow.artifacts import download_artifacts

    table = staff(seed=0)
    CosineRegressor(preset=preset).fit(table.drop(columns=["a", "b"]), table[["a", "b"]]).save("library")
    assert_holds_no_row("library", table)

    table.to_csv("table.csv", index=False)
    cli("run", "data=table", "data.path=table.csv", "data.targets=[a,b]", f"model={preset}", "hydra.run.dir=out")
    assert_holds_no_row("out/model", table)
    assert_holds_no_row(download_artifacts(f"runs:/{logged_runs()[0].info.run_id}/model", dst_path="logged"), table)


def test_the_centres_and_their_seed_do_not_reveal_the_only_row_with_a_flag():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(2000, 6)), np.arange(2000) == 77])
    y = np.sin(0.5 * X[:, :6] @ rng.normal(size=(6, 3))) + 0.1 * rng.normal(size=(2000, 3))
    model = CosineRegressor().fit(X, y)._model
    terms, projection, centres = basis = model.predictor.smooth_models[0].basis
    points = np.linalg.solve(projection, centres.T).T

    draws = np.lib.stride_tricks.sliding_window_view(np.random.default_rng(0).standard_normal(20_000), points.size)
    replayed = draws[np.argmax(draws[:, ::7] @ (points[:, 0] - points[:, 0].mean()))].reshape(points.shape)
    solution, residuals, *_ = np.linalg.lstsq(np.column_stack([np.ones(len(points)), replayed]), points)
    assert residuals.max() < 1e-3, "The draws were not found, so this would test nothing."
    mean, covariance, flag = solution[0], solution[1:].T @ solution[1:], terms[:, 0] == 6
    guess, row = mean + covariance[flag][0] / mean[flag], basis.evaluate(model.encoder.encode(X), 77, 1)[:7, 0]
    assert np.abs(guess - row)[~flag].max() > 0.3
