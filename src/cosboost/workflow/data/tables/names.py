"""From the name that someone typed to the column that they meant."""

import re
import unicodedata
from collections.abc import Iterable

from cosboost.errors import InputError, listing, suggestion


def find_column(name: str, columns: Iterable[str], *, setting: str, noun: str = "column") -> str:
    """The column of exactly this name, else the only one that differs by case, padding or Unicode form."""
    columns = list(columns)
    if name in columns:
        return name
    matches = [column for column in columns if _folded(column) == _folded(name)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(f"{setting} names {name!r}, which could be any of {listing(matches)}. Spell one exactly.")
    raise InputError(
        f"{setting} names {name!r}, which is not a {noun}. "
        f"{noun.capitalize()}s: {listing(columns)}.{suggestion(name, columns)}"
    )


def find_columns(patterns: Iterable[str], columns: Iterable[str], *, setting: str) -> list[str]:
    """The columns for several names or `*` patterns, each once. A pattern's matches come in file order."""
    columns = list(columns)
    return list(dict.fromkeys(column for pattern in patterns for column in _expand(pattern, columns, setting)))


def _expand(pattern: str, columns: list[str], setting: str) -> list[str]:
    if "*" not in pattern or _folded(pattern) in map(_folded, columns):
        return [find_column(pattern, columns, setting=setting)]
    for spelling in (str, _folded):
        regex = re.compile(".*".join(map(re.escape, spelling(pattern).split("*"))), re.DOTALL)
        if matches := [column for column in columns if regex.fullmatch(spelling(column))]:
            return matches
    raise InputError(f"{setting} has the pattern {pattern!r}, which matches no column. Columns: {listing(columns)}.")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()
