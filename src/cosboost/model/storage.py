"""The files of a model folder: `model.json`, `scaler.json` and `arrays.npz`, with no pickle.

Each JSON file is an object with a `format` number and the `sha256` of the rest of it; `model.json` also holds the
digests of the other two files, so a folder cannot be cut short, edited or mixed with another unnoticed.
"""

import hashlib
import io
import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cosboost._utils.files import atomic_write
from cosboost.errors import InputError

FORMAT = 2
FILES = MODEL, SCALER, ARRAYS = "model.json", "scaler.json", "arrays.npz"
_DAMAGE = (KeyError, IndexError, TypeError, ValueError, AttributeError, FileNotFoundError, zipfile.BadZipFile)


class Contents(NamedTuple):
    description: dict[str, Any]
    scaler: dict[str, Any]
    arrays: dict[str, Any]


class _Unreadable(InputError):
    """Already explained, so an enclosing `refusing_damage` passes it on."""


def write_folder(folder: Path, contents: Contents) -> None:
    if folder.exists() and not _is_replaceable(folder):
        raise InputError(f"{folder} exists and holds more than a model of cosboost's. Choose a new or empty folder.")
    with atomic_write(folder) as draft:
        draft.mkdir()
        # Rounded leaves compress to a tenth, whereas floats only take time.
        has_rounded = any(array.dtype == np.int8 for array in contents.arrays.values())
        (np.savez_compressed if has_rounded else np.savez)(draft / ARRAYS, **contents.arrays)
        write_json(draft / SCALER, contents.scaler)
        digests = {name: _digest((draft / name).read_bytes()) for name in (ARRAYS, SCALER)}
        write_json(draft / MODEL, contents.description | {"files": digests})


def _is_replaceable(folder: Path) -> bool:
    """Empty, or holding only a model, even a damaged one. Other libraries also name their file model.json."""
    if not folder.is_dir() or not (names := {path.name for path in folder.iterdir()}) <= set(FILES):
        return False
    return not names or (MODEL in names and bool(re.match(rb'{\s*"format": \d', (folder / MODEL).read_bytes())))


def read_folder(folder: Path) -> Contents:
    if not (folder / MODEL).is_file():
        raise InputError(f"{folder} is not a model folder: it has no {MODEL}. Give the folder that save() wrote.")
    description = read_json(folder / MODEL)
    with refusing_damage(folder):
        files = {name: (folder / name).read_bytes() for name in (ARRAYS, SCALER)}
        if changed := [name for name, content in files.items() if _digest(content) != description["files"][name]]:
            raise ValueError(f"{changed[0]} has changed since it was saved")
        arrays = dict(np.load(io.BytesIO(files[ARRAYS]), allow_pickle=False))
        return Contents(description, json.loads(files[SCALER]), arrays)


def write_json(path: Path, content: dict[str, Any]) -> None:
    content = {"format": FORMAT} | content
    text = json.dumps(content | {"sha256": _digest(json.dumps(content).encode())}, indent=1, ensure_ascii=False)
    with atomic_write(path) as draft:
        draft.write_bytes(f"{text}\n".encode())


def read_json(path: Path) -> dict[str, Any]:
    with refusing_damage(path):
        content = json.loads(path.read_bytes())
        if content["format"] > FORMAT:
            raise _Unreadable(
                f"{path} has format {content['format']}, and this release reads up to {FORMAT}. Upgrade cosboost."
            )
        if content.pop("sha256") != _digest(json.dumps(content).encode()):
            raise ValueError("it has changed since it was saved")
        return content


@contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    """Turn whatever a malformed file raises into one error that names it."""
    try:
        yield
    except _Unreadable:
        raise
    except _DAMAGE as error:
        raise _Unreadable(f"{path} is damaged ({error}). Restore it from a copy, or train again.") from None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
