import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from support import config, import_unless_python_is_too_new

from cosboost import InputError
from cosboost.workflow import experiment

anndata = import_unless_python_is_too_new("anndata")

CELLS = ["data=table", "data.path=cells.h5ad", "model.n_estimators=0"]


def names(prefix, n):
    return pd.Index([f"{prefix}{i}" for i in range(n)], dtype=object)


def write(path="cells.h5ad", genes=slice(None), form=sparse.csr_matrix, seed=0, layers=None, obsm=None):
    """Counts of 60 genes, which follow a dose and a kind of cell, and three proteins, which follow the counts."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(9).normal(size=(3, 60))
    dose, kind = rng.normal(size=300), rng.integers(2, size=300)
    counts = rng.poisson(np.exp(0.5 * np.outer(dose, effects[0]) + np.outer(kind, effects[1]) - 0.5)).astype(np.float32)
    kinds = pd.Categorical.from_codes(kind, pd.Index(["B", "T"], dtype=object))
    obs = pd.DataFrame({"dose": dose, "kind": kinds}, names("cell", 300))
    protein = pd.DataFrame(counts @ effects.T + rng.normal(size=(300, 3)), obs.index, names("p", 3))
    data = anndata.AnnData(
        form(counts[:, genes]),
        obs,
        pd.DataFrame(index=names("g", 60)[genes]),
        obsm={"protein": protein} | {key: make(counts) for key, make in (obsm or {}).items()},
        layers={key: make(counts) for key, make in (layers or {}).items()},
    )
    data.write_h5ad(path)
    return data


def test_sparse_counts_as_features_are_matched_by_gene(cli, refused):
    write()
    new = write("test.h5ad", genes=slice(None, None, -1), form=sparse.csc_matrix, seed=1)
    write("fewer.h5ad", genes=slice(1, None))
    found = experiment.run(config(*CELLS, "data.targets=[protein]", "data.test_path=test.h5ad"), "out")
    assert found["skill"] > 0.3 and found["target_correlation.protein[p1]"] > 0.5

    cli("predict", "out", "test.h5ad", "-o", "pred.h5ad")
    predicted, scored = anndata.read_h5ad("pred.h5ad").obsm["protein"], pd.read_parquet("out/predictions.parquet")
    assert list(predicted.index) == list(scored["obs_names"]) == list(new.obs_names)
    assert list(predicted) == ["p0", "p1", "p2"]
    assert_allclose(predicted, np.stack(scored["protein"]), atol=1e-3)
    assert "lacks the column 'g0'" in refused("predict", "out", "fewer.h5ad", "-o", "pred.h5ad")


@pytest.mark.slow
def test_a_sparse_feature_is_never_dense(folder):
    counts = sparse.random_array((2000, 50_000), density=2e-4, format="csr", random_state=0)  # 800 MB if it were
    obs, var = pd.DataFrame(index=names("cell", 2000)), pd.DataFrame(index=names("g", 50_000))
    protein = counts @ np.random.default_rng(0).normal(size=(50_000, 3))
    anndata.AnnData(counts, obs, var, obsm={"protein": protein}).write_h5ad("cells.h5ad")
    tracemalloc.start()
    try:
        experiment.run(config(*CELLS, "data.targets=[protein]"), "out")
        assert tracemalloc.get_traced_memory()[1] < 150e6
    finally:
        tracemalloc.stop()


def test_counts_as_targets_leave_out_what_was_computed_from_them(cli, capsys):
    data = write(obsm={"X_pca": lambda counts: np.linalg.svd(counts, full_matrices=False).U[:, :5]})
    found = experiment.run(config(*CELLS, "data.targets=[X]", "data.drop=[protein]"), "out")
    assert "Left out X_pca: by their names, computed from the targets" in capsys.readouterr().out
    assert found["lead_low"] > 0 and found["cosine"] == found["raw_cosine"]
    cli("predict", "out", "cells.h5ad", "-o", "pred.h5ad")
    predicted = anndata.read_h5ad("pred.h5ad")
    assert predicted.X.shape == data.shape and list(predicted.var_names) == list(data.var_names)


def normalised(counts):
    return np.log1p(100 * counts / counts.sum(axis=1, keepdims=True))


def scaled(counts):
    return (normalised(counts) - normalised(counts).mean(axis=0)) / normalised(counts).std(axis=0)


@pytest.mark.parametrize("layer", [sparse.csr_matrix, normalised, scaled])
@pytest.mark.parametrize(("target", "feature"), [("X", "other"), ("other", "X")])
def test_a_layer_that_is_a_copy_of_the_target_is_refused(folder, layer, target, feature):
    write(layers={"other": layer})
    with pytest.raises(InputError, match=f"'{feature}' holds a copy"):
        experiment.run(config(*CELLS, f"data.targets=[{target}]"), "out")


def test_a_layer_that_was_measured_apart_is_a_feature(cli):
    write(layers={"later": lambda counts: np.random.default_rng(0).poisson(2 * counts + 0.2)})
    assert experiment.run(config(*CELLS, "data.targets=[later]"), "out")["lead_low"] > 0
    cli("predict", "out", "cells.h5ad", "-o", "pred.h5ad")
    assert anndata.read_h5ad("pred.h5ad").layers["later"].shape == (300, 60)


def test_ordinary_targets_are_predicted_in_obs(cli):
    write()
    experiment.run(config(*CELLS, "data.targets=[dose]"), "out")
    cli("predict", "out", "cells.h5ad", "-o", "pred.h5ad", "--id", "")
    assert anndata.read_h5ad("pred.h5ad").obs["dose"].corr(write().obs["dose"].set_axis(map(str, range(300)))) > 0.8


def test_another_file_or_a_missing_extra_gets_one_line(refused, folder, monkeypatch):
    (folder / "cells.h5ad").write_text("a,b\n")
    assert "not a readable AnnData file" in refused("run", *CELLS, "data.targets=[X]")
    monkeypatch.setitem(sys.modules, "anndata", None)
    assert "cosboost[anndata]" in refused("run", *CELLS, "data.targets=[X]")
