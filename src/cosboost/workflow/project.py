"""Where things are, and fingerprints of them. DVC calls this on every `dvc repro`, so it imports nothing heavy."""

import hashlib
import os
import re
from importlib.metadata import version
from pathlib import Path

from cosboost.errors import InputError

PACKAGE = Path(__file__).parents[1]
# A wheel carries the config, the examples and the pipeline inside the package; a checkout has them at its root.
SHIPPED = PACKAGE / "shipped" if (PACKAGE / "shipped").is_dir() else PACKAGE.parents[1]
EXAMPLES = ("data/nyc_weather_change.csv", "data/flights.parquet", "data/spectra.parquet")
SECTIONS = ("data", "split", "scaler", "weights", "objective", "model", "evaluate")


def root() -> Path:
    """The DVC project that holds the working folder, or else that folder. Queued experiments run in a copy of it."""
    if "DVC_ROOT" in os.environ:
        return Path(os.environ["DVC_ROOT"])
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / ".dvc").is_dir()), here)


def locate(path: str | None, setting: str = "data.path") -> Path:
    if not path:
        raise InputError(f"{setting} is not set. Name your table, as in data=table {setting}=my.csv.")
    if "://" in path:
        raise InputError(f"{setting} is a URL, and only files are read. Download the table, and give its path.")
    found = Path(path).expanduser()
    if path in EXAMPLES and not found.exists() and not Path("conf").is_dir():
        return SHIPPED / path
    if not found.exists():
        raise InputError(f"{setting} names {path}, which does not exist. A relative path starts from {Path.cwd()}.")
    return found


def data_hash(path: str | None, test_path: str | None) -> str:
    """The SHA-256 of the table; for several files, that of their digests."""
    places = [locate(path), *([locate(test_path, "data.test_path")] if test_path else [])]
    if len(places) == 1 and places[0].is_file():
        return file_hash(places[0])
    return text_hash(*(folder_hash(place, "*") if place.is_dir() else file_hash(place) for place in places))


def code_hash() -> str:
    return text_hash(
        folder_hash(PACKAGE, "*.py"), folder_hash(PACKAGE, "*.html"), version("lightgbm"), version("numpy")
    )


def folder_hash(folder: Path, pattern: str) -> str:
    files = {file.relative_to(folder).as_posix(): file for file in folder.rglob(pattern) if file.is_file()}
    return text_hash(*(f"{name} {file_hash(files[name])}" for name in sorted(files)))


def text_hash(*texts: str) -> str:
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()


def without_credentials(text: str) -> str:
    """Blank the user, password and query of every URL in a text."""
    return re.sub(r"(://[^\s?]*)\?[^\s'\"]+", r"\1?***", re.sub(r"://[^\s]*@", "://***@", text))


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
