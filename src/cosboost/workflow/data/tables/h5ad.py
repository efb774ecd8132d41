"""AnnData files. `obs` gives ordinary columns; `X` and each key of `obsm` and `layers` is a vector column."""

import warnings
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cosboost._utils.vector_columns import as_column, as_matrix
from cosboost.errors import InputError
from cosboost.workflow.data.tables.source import Source
from cosboost.workflow.data.vectors import VectorInfo

SUFFIX = ".h5ad"
INDEX = "obs_names"


def open_h5ad(path: Path) -> Source:
    read = _anndata().io.read_elem
    with _opened(path) as file:
        obs, genes = read(file["obs"]), list(map(str, read(file["var"]).index))
        obs = obs.assign(**{INDEX: obs.index})
        places = _places(file, list(obs))
        vectors = {
            name: VectorInfo(elements=_column_order(file[place]), is_layer=False)
            if place.startswith("obsm/")
            else VectorInfo(elements=genes, is_layer=True)
            for name, place in places.items()
        }

    def scan(wanted: Mapping[str, object], size: int | None) -> Generator[pa.Table]:
        with _opened(path) as file:
            matrices = {name: _row_reader(file[places[name]]) for name in wanted if name in places}
            for first in range(0, len(obs), size := size or 1_000_000):
                rows = slice(first, first + size)
                columns = [as_column(matrices[n](rows)) if n in matrices else obs[n].iloc[rows] for n in wanted]
                yield pa.table([pa.array(column) for column in columns], list(wanted))

    return Source([*obs, *places], scan, vectors=vectors, index=INDEX)


def write_h5ad(path: Path, table: pd.DataFrame, vectors: Mapping[str, VectorInfo]) -> int:
    """Each column goes where it is read from, and the index gives `obs_names`. Returns the number of rows."""
    names = pd.Index(table.index.astype("string").fillna(""), dtype=object).rename(None)  # 0.12 cannot write `str`.
    vectors = {name: info for name, info in vectors.items() if name in table}
    parts: dict[str, Any] = {"var": pd.DataFrame(index=names[:0]), "obsm": {}, "layers": {}}
    for name, info in vectors.items():
        matrix, elements = as_matrix(table[name]), pd.Index(info["elements"] or [], dtype=object)
        if info["is_layer"]:
            parts["var"], parts["layers"][name] = pd.DataFrame(index=elements), matrix
        else:
            parts["obsm"][name] = pd.DataFrame(matrix, names, elements) if len(elements) else matrix
    with warnings.catch_warnings(action="ignore"):  # of ids that repeat, as they may
        obs = table.drop(columns=list(vectors)).set_axis(names)
        _anndata().AnnData(parts["layers"].pop("X", None), obs, **parts).write_h5ad(path)
    return len(table)


def _places(file: Any, taken: list[str]) -> dict[str, str]:
    """Each matrix's place in the file, by its key. Where two share a key, the place is the name."""
    places = [f"{group}/{key}" for group in ("obsm", "layers") for key in file.get(group, ())]
    places = [place for place in ("X", *places) if place in file and _is_matrix(file[place])]
    keys = [place.rpartition("/")[2] for place in places]
    return {key if (keys + taken).count(key) == 1 else place: place for key, place in zip(keys, places, strict=True)}


def _is_matrix(element: Any) -> bool:
    encoding = element.attrs.get("encoding-type")
    return encoding in ("csr_matrix", "csc_matrix", "dataframe") or len(getattr(element, "shape", None) or ()) == 2


def _column_order(element: Any) -> list[str] | None:
    return list(map(str, element.attrs.get("column-order", ()))) or None


def _row_reader(element: Any) -> Callable[[slice], Any]:
    """Takes rows from a matrix, which stays on disk if it is stored by rows."""
    read = _anndata().io.read_elem
    match element.attrs.get("encoding-type"):
        case "csr_matrix":
            element = _anndata().io.sparse_dataset(element)
        case "csc_matrix":
            element = read(element).tocsr()
        case "dataframe":
            try:
                element = read(element).to_numpy(np.float64, na_value=np.nan)
            except (TypeError, ValueError):
                raise InputError(f"{element.name[1:]} holds more than numbers. Add its key to data.drop.") from None
    return element.__getitem__


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import h5py

    try:
        with h5py.File(path, "r") as file:
            yield file
    except (OSError, KeyError, AttributeError) as error:
        raise InputError(f"{path} is not a readable AnnData file. Write it again with anndata 0.8 or later.") from error


def _anndata() -> ModuleType:
    try:
        import anndata
    except ImportError:
        raise InputError("AnnData files need the anndata extra. Install it: pip install 'cosboost[anndata]'.") from None
    return anndata
