"""The model folder: `model.json`, `scaler.json` and `arrays.npz`, with no pickle.

Each JSON file is an object with a `format` number and the `sha256` of the rest of it; `model.json` also holds the
digests of the other two files, so a folder cannot be cut short, edited or mixed with another unnoticed.
"""

import hashlib
import io
import json
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from cosboost.errors import InputError
from cosboost.features import Schema
from cosboost.folders import written_aside
from cosboost.predictor import Predictor
from cosboost.scalers import TargetScaler
from cosboost.start.model import Basis, Start
from cosboost.trees.forest import Forest

FORMAT = 1
FILES = {"model.json", "scaler.json", "arrays.npz"}
FACTS = ("flat_", "best_iteration_", "learning_curve_", "notes_")
DAMAGE = (KeyError, IndexError, TypeError, ValueError, AttributeError, FileNotFoundError, zipfile.BadZipFile)


def save(model: Any, folder: str | os.PathLike[str]) -> None:
    folder = Path(folder)
    if folder.exists() and not (folder.is_dir() and {path.name for path in folder.iterdir()} <= FILES):
        raise InputError(f"{folder} exists and holds more than a model. Choose a new or empty folder.")
    predictor, schema = model.predictor_, model.schema_
    arrays = {"centre": schema.centre, "scale": schema.scale, "importances": model.feature_importances_}
    arrays |= predictor.forest._asdict()
    for i, start in enumerate(predictor.starts):
        parts = start.basis._asdict() | {"coefficients": start.coefficients, "intercept": start.intercept}
        arrays |= {f"start{i}.{name}": part for name, part in parts.items()}
    with written_aside(folder) as aside:
        aside.mkdir()
        np.savez(aside / "arrays.npz", allow_pickle=False, **arrays)
        save_scaler(model.scaler_, aside / "scaler.json")
        description = {
            "parameters": _plain_parameters(model),
            "features": {
                "names": schema.names,
                "kinds": schema.kinds,
                "categories": list(schema.categories.items()),
                "missing": schema.missing,
            },
            "n_starts": len(predictor.starts),
            "length": predictor.length,
            "offset": predictor.offset,
            "facts": {name: getattr(model, name) for name in FACTS},
            "files": {name: _digest((aside / name).read_bytes()) for name in ("arrays.npz", "scaler.json")},
        }
        _write_json(aside / "model.json", description)


def load(cls: Any, folder: str | os.PathLike[str]) -> Any:
    folder = Path(folder)
    if not (folder / "model.json").is_file():
        raise InputError(f"{folder} is not a model folder: it has no model.json. Give the folder that save() wrote.")
    saved = _read_json(folder / "model.json")
    try:
        contents = {name: (folder / name).read_bytes() for name in ("arrays.npz", "scaler.json")}
        if changed := [name for name, content in contents.items() if _digest(content) != saved["files"][name]]:
            raise ValueError(f"{changed[0]} has changed since it was saved")
        scaler = TargetScaler.from_dict(json.loads(contents["scaler.json"]))
        return _build(cls, saved, dict(np.load(io.BytesIO(contents["arrays.npz"]), allow_pickle=False)), scaler)
    except DAMAGE as error:
        raise _damaged(folder, error) from None


def save_scaler(scaler: TargetScaler, path: Path) -> None:
    _write_json(path, scaler.to_dict())


def load_scaler(path: str | os.PathLike[str]) -> TargetScaler:
    """The fitted scaler in a `scaler.json`."""
    saved = _read_json(Path(path))
    try:
        return TargetScaler.from_dict(saved)
    except DAMAGE as error:
        raise _damaged(Path(path), error) from None


def _build(cls: Any, saved: dict[str, Any], arrays: dict[str, Any], scaler: TargetScaler) -> Any:
    names, kinds, categories, missing = (saved["features"][key] for key in ("names", "kinds", "categories", "missing"))
    schema = Schema(names, kinds, dict(categories), arrays["centre"], arrays["scale"], tuple(missing))
    forest = Forest(*(arrays[name] for name in Forest._fields))
    starts = [
        Start(
            Basis(*(arrays[f"start{i}.{name}"] for name in Basis._fields)),
            arrays[f"start{i}.coefficients"],
            arrays[f"start{i}.intercept"],
        )
        for i in range(saved["n_starts"])
    ]
    shape = len(schema.sources), scaler.n_features_in_
    if not (starts and schema.is_sound() and forest.is_sound(*shape) and all(s.is_sound(*shape) for s in starts)):
        raise ValueError("its arrays do not fit together")
    model = cls(**saved["parameters"], scaler=TargetScaler(scaler.method, scaler.weights, scaler.calibrate))
    model.predictor_ = Predictor(starts, forest, float(saved["length"]), float(saved["offset"]))
    model.schema_, model.scaler_, model.feature_importances_ = schema, scaler, arrays["importances"]
    vars(model).update({name: saved["facts"][name] for name in FACTS})
    return model


def _plain_parameters(model: Any) -> dict[str, Any]:
    """The scaler has its own file. A user's loss is only needed to train, so it is saved by name."""
    parameters = {
        name: value for name, value in model.get_params(deep=False).items() if name not in ("scaler", "weights")
    }
    if callable(model.objective):
        parameters["objective"] = f"own loss: {getattr(model.objective, '__name__', type(model.objective).__name__)}"
    if isinstance(model.random_state, np.random.RandomState):
        parameters["random_state"] = None
    return {name: value.item() if isinstance(value, np.generic) else value for name, value in parameters.items()}


def _write_json(path: Path, content: dict[str, Any]) -> None:
    content = {"format": FORMAT} | content
    with written_aside(path) as aside:
        text = json.dumps(content | {"sha256": _digest(json.dumps(content).encode())}, indent=1, ensure_ascii=False)
        aside.write_bytes(f"{text}\n".encode())


def _read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
        newer = content["format"] > FORMAT
        if not newer and content.pop("sha256") != _digest(json.dumps(content).encode()):
            raise ValueError("it has changed since it was saved")
    except DAMAGE as error:
        raise _damaged(path, error) from None
    if newer:
        raise InputError(
            f"{path} has format {content['format']}, and this release reads up to {FORMAT}. Upgrade cosboost."
        )
    return content


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _damaged(path: Path, error: Exception) -> InputError:
    return InputError(f"{path} is damaged ({error}). Restore it from a copy, or train again.")
