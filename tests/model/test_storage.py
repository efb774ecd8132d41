import hashlib
import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from released.archive import unpack
from support import make_xy

from cosboost import CosineRegressor, InputError, load_scaler

X, Y = make_xy()


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("released")) / "models" / "default"


@pytest.fixture
def saved(released, tmp_path):
    return shutil.copytree(released, tmp_path / "model")


def forge(folder, **arrays):
    """Change arrays and put the digests right, as only someone who meant to would."""
    np.savez(folder / "arrays.npz", **dict(np.load(folder / "arrays.npz")) | arrays)
    content = json.loads((folder / "model.json").read_text())
    del content["sha256"]
    content["files"]["arrays.npz"] = hashlib.sha256((folder / "arrays.npz").read_bytes()).hexdigest()
    (folder / "model.json").write_text(
        json.dumps(content | {"sha256": hashlib.sha256(json.dumps(content).encode()).hexdigest()})
    )


@pytest.mark.parametrize(
    "parameters",
    [
        {"scaler": "geometric_median", "weights": {"a": 1, "b": 2, "c": 0}},
        {"trees": "per_output", "center": True},
        {"preset": "best"},
        {"start": "constant"},
        {"n_estimators": 0},
        {"objective": lambda t, p: ((t - p) ** 2).sum(axis=1)},
    ],
)
def test_round_trip(parameters, tmp_path):
    model = CosineRegressor(**parameters).fit(X, Y)
    model.save(tmp_path / "first")
    CosineRegressor.load(tmp_path / "first").save(tmp_path / "second")
    loaded = CosineRegressor.load(tmp_path / "second")
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert loaded.score(X, Y) == model.score(X, Y)
    assert_array_equal(loaded.feature_importances_, model.feature_importances_)


@pytest.mark.parametrize("name", ["model.json", "scaler.json", "arrays.npz"])
@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b.replace(b"7", b"8", 1), None]
)
def test_damage_is_refused(saved, name, damage):
    if damage:
        (saved / name).write_bytes(damage((saved / name).read_bytes()))
    else:
        (saved / name).unlink()
    with pytest.raises(InputError, match=r"is damaged|no model\.json"):
        CosineRegressor.load(saved)


def test_a_newer_format_asks_for_an_upgrade(saved):
    for name, load in (
        ("scaler.json", lambda: load_scaler(saved / "scaler.json")),
        ("model.json", lambda: CosineRegressor.load(saved)),
    ):
        (saved / name).write_text((saved / name).read_text().replace('"format": 1', '"format": 99'))
        with pytest.raises(InputError, match="Upgrade cosboost"):
            load()


@pytest.mark.parametrize(
    ("name", "change"),
    [
        *(("splits", lambda a, k=k: a + np.eye(4, dtype="i4")[k] * 1000) for k in range(4)),
        *(("trees", lambda a, k=k: a + np.eye(2, dtype="i4")[k]) for k in range(2)),
        ("splits", np.negative),
        ("start0.terms", lambda a: a + 1000),
        *(
            (name, lambda a: a[:-1])
            for name in ("leaves", "thresholds", "categories", "centre", "start0.stretch", "start0.centres")
        ),
        ("leaves", lambda a: a.astype(object)),
    ],
)
def test_forged_arrays_never_reach_a_kernel(saved, name, change):
    forge(saved)
    CosineRegressor.load(saved)
    forge(saved, **{name: change(np.load(saved / "arrays.npz")[name])})
    with pytest.raises(InputError, match="is damaged"):
        CosineRegressor.load(saved)


def test_saving_replaces_a_model_and_nothing_else(saved):
    model = CosineRegressor().fit(X, Y)
    model.save(saved)
    assert_array_equal(CosineRegressor.load(saved).predict(X), model.predict(X))
    with pytest.raises(InputError, match="more than a model"):
        model.save(saved.parent)
    assert [path.name for path in saved.parent.iterdir()] == ["model"]
