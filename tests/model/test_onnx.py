"""ONNX Runtime predicts what `predict` does."""

import json
import sys
from dataclasses import replace
from typing import get_args

import numpy as np
import onnx
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from released.archive import unpack
from scipy import sparse
from support import TABLE, TARGETS, import_unless_python_is_too_new, make_table, make_xy, shell

from cosboost import CosineRegressor, InputError
from cosboost.model.fitted import FittedModel
from cosboost.model.forest import CATEGORIES, FEATURE, RULE
from cosboost.model.onnx import export, features
from cosboost.model.onnx.graph import DOUBLE, IR_VERSION, OPSETS, Graph
from cosboost.scalers.fitting import Method

onnxruntime = import_unless_python_is_too_new("onnxruntime")

X, Y = make_xy()
RNG = np.random.default_rng
TREES = {"n_estimators": 12, "early_stopping_rounds": 0, "n_jobs": 1}
RUN_ALONE = """
import sys
sys.modules["cosboost"] = None
import numpy, onnxruntime
print(onnxruntime.InferenceSession("model.onnx").run(None, {"X": numpy.eye(2)})[0].tolist())
"""


def as_input(column, declared):
    if declared.type == "tensor(string)":
        return np.array(["" if pd.isna(label) else str(label) for label in column], object)
    if column.dtype.kind == "M":
        return (pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
    return np.array(list(column), float) if len(declared.shape) == 2 else column.to_numpy(float, na_value=np.nan)


def run(path, rows):
    session = onnxruntime.InferenceSession(path)
    if not isinstance(rows, pd.DataFrame):
        return session.run(None, {"X": rows.toarray() if sparse.issparse(rows) else rows})[0]
    return session.run(None, {given.name: as_input(rows[given.name], given) for given in session.get_inputs()})[0]


def assert_matches(found, expected):
    """To 1e-4 of each target's spread, so that a large offset hides nothing."""
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    size = np.maximum(expected.std(axis=0), 1e-9)
    assert_allclose(found / size, expected / size, rtol=0, atol=1e-4, equal_nan=False)


@pytest.fixture
def check(tmp_path):
    def exported_and_compared(model, rows):
        model.to_onnx(path := tmp_path / "model.onnx")
        onnx.checker.check_model(path, full_check=True)
        assert_matches(run(path, rows), model.predict(rows))
        return path

    return exported_and_compared


def with_surprises(rows):
    """Gaps in every column, an unseen label, and numbers far beyond the training range."""
    rows = rows.copy()
    rows.loc[rows.index[:20], "colour"] = "mauve"
    rows.loc[rows.index[20:26], "x0"] = [np.inf, -np.inf, 1e300, -1e35, 1e7, 500]
    return rows.mask(RNG(0).random(rows.shape) < 0.1)


@pytest.mark.parametrize(
    "settings",
    [{"scaler": name} for name in get_args(Method)]
    + [{"preset": "best"}, {"center": True}, {"trees": "per_output"}, {"weights": [1, 0, 2], "scaler": "standard"}]
    + [{"start": "linear"}, {"start": "constant"}, {"n_estimators": 0}, {"start": "constant", "n_estimators": 0}],
    ids=str,
)
def test_every_setting(check, settings):
    check(CosineRegressor(**TREES | settings).fit(X, Y + np.array([1, 0, 0.1])), with_surprises(X))


@pytest.mark.parametrize("y", [Y["a"], Y[["a"]], Y + 1e9], ids=["flat", "one_column", "large_offset"])
def test_shapes_and_units_of_targets(check, y):
    check(CosineRegressor(scaler="standard", center=True, **TREES).fit(X, y), with_surprises(X))


def test_non_negative_targets(check):
    model = CosineRegressor(**TREES).fit(X, Y.clip(lower=0))
    assert (run(check(model, X), X) == 0).any()


@pytest.mark.parametrize("offset", [0, 100])
def test_large_coefficients_that_cancel(check, offset):
    """The offset makes the first target, and so its coefficients, a small part of the whole."""
    rows = RNG(0).normal(size=(3000, 3))
    y = np.column_stack([np.cos(3 * rows[:, 0]), np.sin(rows[:, 0] + rows[:, 1]) + offset])
    check(CosineRegressor(n_estimators=0).fit(rows, y), rows)


@pytest.mark.parametrize("rank", [4, 70], ids=["target_basis", "rounded_leaves"])
def test_many_targets(check, tmp_path, rank):
    rows = RNG(0).normal(size=(600, 70))
    model = CosineRegressor(**TREES).fit(rows, np.tanh(rows[:, :rank]) @ RNG(1).normal(size=(rank, 70)))
    predictor = model._model.predictor
    assert predictor.target_basis is not None if rank == 4 else predictor.forest.leaves.dtype == np.int8
    model.save(tmp_path / "saved")
    saved = sum(file.stat().st_size for file in (tmp_path / "saved").iterdir())
    assert check(model, rows).stat().st_size < 2 * saved


def test_sparse_features(check):
    rows = sparse.random(600, 200, 0.1, "csr", random_state=0)
    y = rows @ RNG(0).normal(size=(200, 2)) + 5 * (rows[:, :2].toarray() > 0)
    model = CosineRegressor(**TREES).fit(rows, y)
    assert not len(model._model.encoder.dense)
    check(model, rows)
    beside = X.assign(counts=list(rows.toarray()))
    check(CosineRegressor(**TREES).fit(beside, y + Y[["a", "b"]]), beside)


def test_times_vectors_and_booleans(check):
    times = pd.Series(pd.to_datetime(RNG(0).integers(-(10**9), 2 * 10**9, 600), unit="s", utc=True))
    rows = pd.DataFrame({"when": times.dt.tz_convert("Asia/Tokyo"), "pair": list(X[["x0", "x2"]].to_numpy())})
    rows = rows.assign(flag=X["x1"] > 0, day=times.dt.tz_localize(None).dt.floor("D").mask(X["x1"] > 1))
    y = (
        np.column_stack([times.dt.hour > 11, times.dt.day_of_week > 4, times.dt.day_of_year > 99])
        + 0.3 * X[["x0"]].values
    )
    check(CosineRegressor(**TREES).fit(rows, y), rows)


def test_the_calendar_agrees_with_pandas():
    days = np.arange(np.datetime64("1599-12-25"), np.datetime64("2401-01-05")).astype("datetime64[s]")
    second = np.timedelta64(1, "s")
    within = days + second * RNG(0).integers(86_400, size=len(days))
    times = pd.DatetimeIndex(np.concatenate([days, days - second, within]))
    graph = Graph(["t"])
    graph.Concat(*features._time_parts(graph, "t"), axis=0, output="parts")
    given, parts = ([onnx.helper.make_tensor_value_info(name, DOUBLE, [None])] for name in ("t", "parts"))
    proto = onnx.helper.make_model(
        onnx.helper.make_graph(graph.nodes, "calendar", given, parts, list(graph.constants.values())),
        opset_imports=[onnx.helper.make_opsetid("", OPSETS[""])],
        ir_version=IR_VERSION,
    )
    (found,) = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, {"t": times.asi8.astype(float)})
    assert_array_equal(found, np.concatenate([times.day_of_year, times.day_of_week, times.hour]))


def test_rows_on_both_sides_of_every_threshold(check):
    """The float64 values next to where a feature's float32 changes, in columns with a large offset too."""
    rows = X[["x0", "x1"]].to_numpy() + np.array([0, 1.7e9])
    model = CosineRegressor(**TREES).fit(rows, Y)
    encoder, forest = model._model.encoder, model._model.predictor.forest
    column, thresholds = forest.splits[:, FEATURE], forest.thresholds
    halfway = (thresholds.astype(float) + np.nextafter(thresholds, np.float32(np.inf))) / 2
    edges = halfway / encoder.scale[column] + encoder.centre[column]
    near = []
    for steps in range(-3, 4):
        near.append(rows[: len(edges)].copy())
        near[-1][np.arange(len(edges)), column] = edges + steps * np.spacing(edges)
    assert (np.abs(model.predict(near[0]) - model.predict(near[-1])) > 1e-2).any()
    check(model, np.vstack(near))


def test_many_labels_and_their_spellings(check):
    codes = RNG(0).integers(70, size=3000)
    rows = pd.DataFrame({"shop": [f"Shop {code}" for code in codes], "size": pd.Categorical(codes % 4)})
    rows = rows.assign(region=np.where(codes % 3, "EU", "NA"), rare=[f"r{i}" for i in range(3000)])
    y = RNG(1).normal(size=(70, 2))[codes]
    model = CosineRegressor(start="constant", **TREES).fit(rows, y, eval_set=(rows, y))
    forest = model._model.predictor.forest
    assert len(forest.categories) > (forest.splits[:, RULE] == CATEGORIES).sum() > 8
    other = rows.assign(shop=rows["shop"].str.upper(), size=codes % 5.0, region=rows["region"].mask(codes % 2 == 0))
    check(model, pd.concat([rows, other, rows.assign(shop="unseen", region=None)]))


def test_a_gap_is_the_label_na_where_predict_takes_it_so(check):
    rows = X.assign(colour=X["colour"].replace("red", "NA"))
    check(CosineRegressor(**TREES).fit(rows, Y), with_surprises(rows))


def test_trees_without_splits(check):
    model = CosineRegressor(**TREES).fit(X, Y)
    fitted, forest = model._model, model._model.predictor.forest
    stump = forest.empty(3)._replace(
        trees=np.zeros((1, 2), np.int32), leaves=forest.leaves[:1], scales=forest.scales[:1]
    )
    for trees in [stump], [stump, forest, stump]:
        model._model = replace(fitted, predictor=replace(fitted.predictor, forest=forest.concatenate(trees)))
        check(model, with_surprises(X))


def test_names_that_the_graph_also_uses(check):
    rows = X.set_axis(["_0", "predictions", "größe (m) / 2", "_7"], axis=1)
    proto = onnx.load(check(CosineRegressor(**TREES).fit(rows, Y), rows))
    assert [given.name for given in proto.graph.input] == list(rows)
    assert {entry.key: json.loads(entry.value) for entry in proto.metadata_props} == {"targets": TARGETS}


@pytest.mark.parametrize("n_rows", [0, 1, export.MAX_BLOCK_ROWS, export.MAX_BLOCK_ROWS + 1])
def test_batches_of_any_size(check, n_rows):
    model = CosineRegressor(**TREES).fit(X, Y)
    assert_allclose(run(check(model, X), X[:n_rows]), model.predict(X)[:n_rows], atol=1e-4)


def test_models_of_the_first_release(check, tmp_path):
    models = unpack(tmp_path) / "models"
    for folder in (models / name for name in ("default", "best", "per_output", "single_centred")):
        facts, rows = json.loads(folder.with_suffix(".json").read_text()), pd.read_parquet(f"{folder}.parquet")
        path = check(CosineRegressor.load(folder), rows[facts["features"]])
        assert_matches(run(path, rows), np.array(facts["predictions"]))


def test_the_file_runs_without_cosboost(tmp_path):
    model = CosineRegressor(**TREES).fit(X[["x0", "x1"]].to_numpy(), Y)
    model.to_onnx(tmp_path / "model.onnx")
    found = json.loads(shell(sys.executable, "-c", RUN_ALONE, cwd=tmp_path).stdout)
    assert_allclose(found, model.predict(np.eye(2)), atol=1e-4)


def test_a_model_that_cannot_be_exported_says_why(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="position 1 has an empty name"):
        CosineRegressor(**TREES).fit(X.rename(columns={"x1": ""}), Y).to_onnx(tmp_path / "model.onnx")
    monkeypatch.setattr(export, "MAXIMUM_PROTOBUF", 1000)
    with pytest.raises(InputError, match="an ONNX file holds"):
        CosineRegressor(**TREES).fit(X, Y).to_onnx(tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_the_command_exports_a_run_and_replaces_only_an_export(cli, refused, folder):
    table = make_table()
    table.loc[::7, "x0"] = -200
    table.to_csv("table.csv", index=False)
    cli("run", *TABLE, "data.missing=[-200]", "model.n_estimators=12", "hydra.run.dir=run")
    for model in "run", "run/model":
        assert cli("export", model, "-o", "model.onnx").startswith("Wrote model.onnx")
    assert_matches(run("model.onnx", table), FittedModel.load(folder / "run" / "model").predict(table))
    before = (folder / "table.csv").read_bytes()
    assert "would be lost" in refused("export", "run", "-o", "table.csv")
    assert "would be lost" in refused("export", "run", "-o", "run")
    assert (folder / "table.csv").read_bytes() == before


def test_without_the_extra_the_error_names_the_install_command(refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    for name in [name for name in sys.modules if name.startswith(("cosboost.model.onnx", "cosboost.cli.export"))]:
        monkeypatch.delitem(sys.modules, name)
    assert "pip install 'cosboost[onnx]'" in refused("export", "run", "-o", "model.onnx")
