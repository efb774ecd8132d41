"""Composing the config with Hydra, from overrides as people type them."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from cosboost.errors import InputError, listing, suggestion
from cosboost.workflow import project


def config_folder() -> Path:
    own = Path("conf").absolute()
    return own if (own / "config.yaml").is_file() else project.SHIPPED / "conf"


@contextmanager
def initialized(folder: Path | None = None, job_name: str = "app") -> Iterator[Any]:
    """Hydra, set up to read `folder`, which by default is the project's conf/."""
    with explained(), initialize_config_dir(str(folder or config_folder()), job_name, version_base=None):
        yield GlobalHydra.instance().hydra


def composed(overrides: list[str], with_hydra: bool = False, folder: Path | None = None) -> DictConfig:
    with initialized(folder):
        try:
            return compose("config", overrides, return_hydra_config=with_hydra)
        except ValueError as error:
            if "Config group override must be" not in str(error):
                raise
            raise InputError(
                "A config group takes the name of a file in conf/. Write weights as weights=[1,5]."
            ) from None
        except AttributeError as error:
            if "hydra.sweeper.params" not in str(error):
                raise
            raise InputError("Hydra takes hydra.sweeper.params only in conf/. Here, write KEY=a,b with -m.") from None


def plain(config: DictConfig) -> dict[str, Any]:
    """The resolved settings, without Hydra's own."""
    with explained():
        sections = {str(name): config[name] for name in config if name != "hydra"}
        for name in sections.keys() - set(project.SECTIONS):
            raise InputError(
                f"{name} is not a setting. Sections: {listing(project.SECTIONS)}.{suggestion(name, project.SECTIONS)}"
            )
        return {
            name: OmegaConf.to_object(node) if OmegaConf.is_config(node) else node for name, node in sections.items()
        }


def differences(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str, str]]:
    """The dotted name of each setting that differs, with its two values as JSON."""
    for name in {**old, **new}:
        before, after = old.get(name), new.get(name)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from differences(before, after, f"{prefix}{name}.")
        elif before != after:
            yield f"{prefix}{name}", json.dumps(before, ensure_ascii=False), json.dumps(after, ensure_ascii=False)


def parsed(overrides: list[str]) -> list[Override]:
    with explained():
        return OverridesParser.create().parse_overrides([_accepted(override) for override in overrides])


def is_grid(config: DictConfig) -> bool:
    """Whether a sweep runs every combination, as it does unless a plugin chooses the jobs."""
    return bool(config.hydra.sweeper._target_.endswith(BasicSweeper.__name__))


def expanded(overrides: list[str]) -> list[list[str]]:
    """The overrides of each job of a grid, in the order of their numbers."""
    with initialized() as hydra:
        given = OverridesParser.create(hydra.config_loader).parse_overrides(overrides)
        return BasicSweeper.split_arguments([o for o in given if not o.is_hydra_override()], None)[0]


def data_settings(overrides: list[str]) -> dict[str, Any]:
    """`data.KEY=VALUE` overrides, for the commands that compose no config."""
    settings = {}
    for override in parsed(overrides):
        section, _, key = override.key_or_group.partition(".")
        if section != "data" or override.is_sweep_override():
            raise InputError(
                f"{override.input_line} is not understood. This command takes data.KEY=VALUE, with one value."
            )
        settings[key] = override.value()
    return settings


def quoted(text: object) -> str:
    return "'" + str(text).replace("'", r"\'") + "'"


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        text = re.split(r"Config search path:|\nSee https?://|\n\s+full_key|To append to your config", str(error))[0]
        if key := re.match(r"Could not override '([^']+)'", text):
            fix = f"`cosboost run --show` lists them. For one that is newer than your conf/, write +{key[1]}."
            raise InputError(f"{key[1]} is not a setting. {fix}") from None
        if isinstance(error, OverrideParseException):
            fix = """Put odd names in quotes, as in "data.targets=['r[1]','r[2]']", and give their weights as a list."""
            raise InputError(f"The value of {error.override.partition('=')[0]} cannot be parsed. {fix}") from None
        if "Ambiguous value" in text:
            text = f"{text.splitlines()[0]}. For a sweep add -m; for a list write [a,b]."
        raise InputError(f"The config cannot be composed: {text}") from None


def _accepted(override: str) -> str:
    """Hydra's grammar wants quotes around most names that are not plain English; add them."""
    if project.without_credentials(override) != override:
        raise InputError(
            f"{override.partition('=')[0]} holds a URL with credentials, which would be logged. Use a local file."
        )
    key, equals, value = override.partition("=")
    if not equals and not key.startswith("~"):
        raise InputError(f"{override!r} is not KEY=VALUE. For a table of your own: data=table data.path=my.csv.")
    if key == "weights" and value.startswith(("[", "{")):
        key = "weights.values"
    try:
        OverridesParser.create().parse_overrides([f"{key}{equals}{value}"])
    except HydraException:
        if key.endswith(("path", "dir")):
            value = quoted(value)
        elif not re.search(r"['\"{]", value):
            value = re.sub(r"[^\[\],]+", lambda word: quoted(word[0].strip()), value)
    return f"{key}{equals}{value}"
