"""A new project's conf/: the packaged one, edited so that it gives what the command line asked for."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf

from cosboost.cli.config import composed, differences, parsed, plain
from cosboost.errors import InputError
from cosboost.workflow import project

EXAMPLES = (
    "data/nyc_weather_change",
    "data/flights",
    "data/spectra",
    "weights/wind",
    "weights/temperature",
    "experiment/wind_direction",
)


def write_config(conf: Path, table: Mapping[str, Any], overrides: list[str]) -> dict[str, Any]:
    """Write conf/ for a table's `data` settings, or for the example if there are none. Return what it composes to."""
    shutil.copytree(project.SHIPPED / "conf", conf, copy_function=shutil.copyfile)
    if table:
        for example in EXAMPLES:
            (conf / f"{example}.yaml").unlink()
        _add_option(conf, "data", {"defaults": ["table", "_self_"], **table})
    given = parsed(overrides)
    for override in given:
        if override.is_hydra_override():
            raise InputError(f"init cannot save {override.input_line}. Set it in conf/config.yaml afterwards.")
    wanted = plain(composed([override.input_line or "" for override in given], folder=conf))
    for override in given:
        if (conf / override.key_or_group).is_dir():
            _set_line(conf / "config.yaml", f"- {override.key_or_group}", override.get_value_string())
    if wanted["weights"] != plain(composed([], folder=conf))["weights"]:
        _add_option(conf, "weights", wanted["weights"])
    for key, _, value in differences(plain(composed([], folder=conf)), wanted):
        for file in _files_of(conf, key.partition(".")[0]):
            if _set_line(file, key.rpartition(".")[2], value):
                break
    for key, _, _ in differences(plain(composed([], folder=conf)), wanted):
        raise InputError(f"init cannot save {key}. Check its spelling, or set it in conf/ afterwards.")
    return wanted


def _add_option(conf: Path, group: str, content: Mapping[str, Any]) -> None:
    (conf / group / "own.yaml").write_text(OmegaConf.to_yaml(dict(content)), "utf-8")
    _set_line(conf / "config.yaml", f"- {group}", "own")


def _files_of(conf: Path, section: str) -> list[Path]:
    """Where a section's settings may be, the file that wins first. A setting in a base also holds for other options."""
    choices = composed([], with_hydra=True, folder=conf).hydra.runtime.choices
    if section not in choices:
        return [conf / "config.yaml"]
    chosen = conf / section / f"{choices[section]}.yaml"
    bases = [name for name in yaml.safe_load(chosen.read_bytes()).get("defaults", []) if name != "_self_"]
    example = [conf / "data" / f"{choices.data}.yaml"] if section == "split" else []  # It sets its own split.gap.
    return [*example, chosen, *(chosen.with_stem(name) for name in bases)]


def _set_line(file: Path, name: str, value: str) -> bool:
    """Change a value in the text, which keeps the file's comments. False if the file has no such line."""
    line = re.compile(rf"^( *{re.escape(name)}:) .*?(  #.*)?$", re.MULTILINE)
    text, found = line.subn(lambda old: f"{old[1]} {value}{old[2] or ''}", file.read_text("utf-8"), count=1)
    file.write_text(text, "utf-8")
    return bool(found)
