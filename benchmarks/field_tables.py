"""The field tables: those of a folder, or the shipped spectra and seeded look-alikes of the other kinds."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from benchmarks.field_rows import Rows
from benchmarks.tables import synthetic

SPECTRA = Path(__file__).parents[1] / "data" / "spectra.parquet"


class Table(NamedTuple):
    name: str
    train: Rows
    valid: Rows
    test: Rows


def from_folder(folder: Path) -> Iterator[Table]:
    """Each table that `datasets.json` describes."""
    for entry in json.loads((folder / "datasets.json").read_text()):
        read = _read_panel if entry["kind"] == "panel" else _read_arrays
        yield _split(entry["name"], *read(folder / entry["file"], entry))


def built_in() -> Iterator[Table]:
    for name, make in (
        ("synthetic_text", _text),
        ("spectra", _spectra),
        ("synthetic_genes", _genes),
        ("synthetic_assays", _assays),
        ("synthetic_panel", _panel),
    ):
        rows, order = make(np.random.default_rng(0))
        yield _split(name, rows, np.digitize(order, np.quantile(order, [0.64, 0.8])))


def word_counts(rng: np.random.Generator, n_rows: int, n_words: int, row_length: int) -> sparse.csr_array:
    """Rows of `row_length` different words. A word's chance of being drawn is about 1 / (10 + its rank)."""
    ranks = (10 * (1 + (n_words - row_length) / 10) ** rng.random((n_rows, row_length)) - 10).astype(np.int32)
    words = np.sort(ranks, axis=1) + np.arange(row_length, dtype=np.int32)  # The offsets separate repeated words.
    starts = np.arange(0, words.size + 1, row_length, dtype=np.int32)
    return sparse.csr_array((np.ones(words.size, np.float32), words.ravel(), starts), (n_rows, n_words))


def _split(name: str, rows: Rows, part: np.ndarray) -> Table:
    return Table(name, rows[part == 0], rows[part == 1], rows[part == 2])


def _read_arrays(path: Path, entry: dict) -> tuple[Rows, np.ndarray]:
    with np.load(path) as arrays:
        X = sparse.csr_array((arrays["X_data"], arrays["X_indices"], arrays["X_indptr"]), arrays["X_shape"])
        return Rows(X, arrays["y"].astype(np.float32), entry["center"]), arrays["part"]


def _read_panel(path: Path, entry: dict) -> tuple[Rows, np.ndarray]:
    frame = pd.read_parquet(path)
    X, y = frame.drop(columns=["date", "id", "target"]).to_numpy(np.float32), frame[["target"]].to_numpy(np.float32)
    day = frame["date"].to_numpy("datetime64[D]").astype(int)
    cuts = np.array([entry["validation_from"], entry["test_from"]], "datetime64[D]").astype(int)
    part = np.digitize(day, cuts)
    part[np.digitize(day + entry["embargo_days"], cuts) > part] = -1  # too close before a cut to be used
    return Rows(X, y, entry["center"], day), part


# Each of these returns rows, and the order in which they are split 64/16/20. Rows that tie stay together.


def _spectra(rng: np.random.Generator) -> tuple[Rows, np.ndarray]:
    frame = pd.read_parquet(SPECTRA)
    X = np.hstack([frame.select_dtypes("number").drop(columns="molecule"), np.stack(frame["fingerprint"])])
    order = rng.permutation(frame["molecule"].max() + 1)[frame["molecule"]]
    return Rows(sparse.csr_array(X, dtype=np.float32), np.stack(frame["spectrum"])), order


def _text(rng: np.random.Generator) -> tuple[Rows, np.ndarray]:
    """TF-IDF, to a squashed and noisy sum of word vectors."""
    X = sparse.csr_array(TfidfTransformer().fit_transform(word_counts(rng, 3000, 8000, 15)))
    y = np.tanh(X @ rng.standard_normal((8000, 96))) + 0.3 * rng.standard_normal((3000, 96))
    return Rows(X, y.astype(np.float32)), np.arange(3000)


def _genes(rng: np.random.Generator) -> tuple[Rows, np.ndarray]:
    """Log counts of 400 genes, to those of 1,500 others, in cells of eight types."""
    state = np.eye(8)[rng.integers(8, size=1500)] + 0.15 * rng.standard_normal((1500, 8))
    rates = np.exp(rng.normal(-2, 1.2, 1900) + state @ rng.normal(0, 0.7, (8, 1900)))
    expression = np.log1p(rng.poisson(rates)).astype(np.float32)
    return Rows(sparse.csr_array(expression[:, :400]), expression[:, 400:], center=True), np.arange(1500)


def _assays(rng: np.random.Generator) -> tuple[Rows, np.ndarray]:
    """Ten descriptors and a fingerprint, to nine assays. All but the first two are often unobserved."""
    descriptors, y = synthetic(2500, 10, 9)
    fingerprints = word_counts(rng, 2500, 1000, 40)
    y += fingerprints @ rng.normal(0, 0.15, (1000, 9))
    y[:, 2:][rng.random((2500, 7)) < np.linspace(0.3, 0.9, 7)] = np.nan
    X = sparse.hstack([sparse.csr_array(descriptors), fingerprints], "csr", np.float32)
    return Rows(X, y.astype(np.float32)), np.arange(2500)


def _panel(rng: np.random.Generator) -> tuple[Rows, np.ndarray]:
    """200 rows on each of 150 days, with a weak signal and a shock that each day's rows share."""
    X, y = synthetic(30_000, 16, 1)
    day = np.arange(30_000) // 200
    y += rng.normal(0, 2, (150, 1))[day] + rng.normal(0, 2, y.shape)
    return Rows(X.astype(np.float32), y.astype(np.float32), center=True, groups=day), day
