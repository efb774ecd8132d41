"""Keeping params.yaml in step with conf/, without undoing an edit to it or `dvc exp apply`.

Its first line holds a digest of the settings that conf/ gave when it was composed. That line travels with the file
through git and DVC's experiments, so a fresh clone also knows whether conf/ has changed since.
"""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from cosboost._utils.files import atomic_write
from cosboost.errors import InputError
from cosboost.workflow import project

PARAMS = Path("params.yaml")
STAMP = "# Edits here hold until the settings in conf/ change. Composed from: "


def read_params() -> Any:
    if not PARAMS.is_file():
        raise InputError("There is no params.yaml here. Run `dvc repro` in a project's top folder.")
    try:
        return OmegaConf.to_container(OmegaConf.load(PARAMS))
    except (yaml.YAMLError, OmegaConfBaseException) as error:
        raise InputError(f"params.yaml cannot be read: {error}. Correct it, or delete it and run dvc repro.") from None


def update_params() -> None:
    """Compose params.yaml if conf/ has changed, and say where the two differ."""
    from cosboost.cli.config import composed, differences, plain  # The other stages do without Hydra.

    settings = plain(composed([]))
    stamp = f"{STAMP}{project.text_hash(json.dumps(settings, sort_keys=True))[:16]}\n"
    if not PARAMS.exists():
        _write(stamp + OmegaConf.to_yaml(settings))
        return
    text, changes = PARAMS.read_text("utf-8"), list(differences(read_params(), settings))
    found = re.search(f"^{re.escape(STAMP)}.*\n", text, re.MULTILINE)
    in_experiment = "DVC_EXP_BASELINE_REV" in os.environ  # `dvc exp run` has composed it, with its -S overrides.
    if in_experiment or (found[0] == stamp if found else _conf_is_as_locked()):
        for key, kept, other in changes:
            print(f"params.yaml keeps {key}: {kept}, where conf/ has {other}")
        if not found:
            _write(stamp + text)
    else:
        for key, old, new in changes:
            print(f"conf/ has changed, and replaces in params.yaml {key}: {old} with {new}")
        _write(stamp + OmegaConf.to_yaml(settings))


def _conf_is_as_locked() -> bool:
    """For a params.yaml without its first line: whether dvc.lock holds conf/ as it is, by DVC's hash of a folder."""
    lock, conf = Path("dvc.lock"), Path("conf")
    if not lock.is_file():
        return False
    files = sorted(file.relative_to(conf).as_posix() for file in conf.rglob("*") if file.is_file())
    listing = json.dumps([{"md5": _md5((conf / name).read_bytes()), "relpath": name} for name in files])
    locked = yaml.safe_load(lock.read_bytes()).get("stages", {}).get("configure", {}).get("deps", [])
    return any(dependency.get("md5") == f"{_md5(listing.encode())}.dir" for dependency in locked)


def _md5(content: bytes) -> str:
    return hashlib.md5(content, usedforsecurity=False).hexdigest()


def _write(text: str) -> None:
    with atomic_write(PARAMS) as draft:
        draft.write_bytes(text.encode())
