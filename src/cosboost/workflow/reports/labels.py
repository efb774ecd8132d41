"""Fitting names into a chart. SVG neither wraps nor shortens text, so widths are estimated, in ems of a wide font."""

import textwrap
from itertools import accumulate, takewhile
from unicodedata import east_asian_width

LINE_LETTERS = 40
LINE_WIDTH = 24.5  # of a chart on a phone's screen


def shortened(text: object, width: float) -> str:
    """Printable, as XML requires, and without its middle if it is too wide."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(text))
    if _fitting(text, width) == text:
        return text
    half = (width - 1) / 2
    return f"{_fitting(text, half)}…{_fitting(text[::-1], half)[::-1]}"


def wrapped(text: object) -> list[str]:
    """In a few lines, broken between words, since runs' names may differ only in the middle."""
    lines = textwrap.wrap(shortened(text, 3 * LINE_WIDTH), LINE_LETTERS, break_long_words=False, break_on_hyphens=False)
    return [shortened(line, LINE_WIDTH) for line in lines]


def _fitting(text: str, width: float) -> str:
    """The longest beginning that fits."""
    return text[: len(list(takewhile(lambda total: total <= width, accumulate(map(_width, text)))))]


def _width(letter: str) -> float:
    if letter in "MWmw%@…" or east_asian_width(letter) in "WF":
        return 1.0
    if letter.isupper() or letter in "#&+<=>^~":
        return 0.78
    return 0.38 if letter in " '(),-./:;[]fijlrt" else 0.63
