"""Dates and times as people spell them. Offsets are converted to UTC."""

import re
from contextlib import suppress
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cosboost.errors import InputError

TIME = "datetime64[us]"
DATE_LIKE = r"(?i)^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)([T, ]+\d\d?[:.]\d\d.*)?$"

_STAMP = (
    r"(?i)^(?P<day>.+?)(?:(?:T|,?\pZ+(?:at )?)(?P<hour>[01]?\d|2[0-4])[:.](?P<minute>[0-5]\d)"
    r"(?:[:.](?P<second>[0-5]\d(?:\.\d+)?))?\pZ?(?:(?P<half>[AP])\.?M\.?)? ?(?:Z|UTC|GMT)?"
    r"(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?$"
)
_CLEAR_DAYS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y", "%Y %b %d", "%Y %m", "%b %Y")
_ORDERED_DAYS = {"day-first": ("%d %m %Y", "%d %m %y"), "month-first": ("%m %d %Y", "%m %d %y")}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_MONTH = re.compile(
    r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)\b"
)


def parse_times(cells: pa.Array, date_format: str) -> np.ndarray:
    """The times under one order or pattern, with NaT for a cell that is not a time. ISO 8601 is always read."""
    with suppress(pa.ArrowInvalid):
        cells[:50].cast(pa.timestamp("us"))
        if date_format in _ORDERED_DAYS:
            return cells.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
    parts = pc.extract_regex(cells, _STAMP)
    days = pc.struct_field(parts, "day").fill_null("").dictionary_encode()
    formats = _ORDERED_DAYS.get(date_format, ()) + _CLEAR_DAYS
    midnights = np.array([_day(text, formats) for text in days.dictionary.to_pylist()], TIME)
    times = midnights[days.indices.to_numpy()] + _since_midnight(parts)
    if date_format in _ORDERED_DAYS:
        return times
    matched = match_pattern(cells, date_format)
    return np.where(np.isnat(matched), times, matched)


def match_pattern(cells: pa.Array, pattern: str) -> np.ndarray:
    try:
        return (
            pd.to_datetime(cells.to_pandas(), format=pattern, errors="coerce", utc=True)
            .dt.tz_localize(None)
            .to_numpy(TIME)
        )
    except (ValueError, re.error) as error:
        raise InputError(f"data.date_format={pattern} is not a strptime pattern. Write one like %Y%m%d.") from error


def _day(text: str, formats: tuple[str, ...]) -> datetime | None:
    text = _MONTH.sub(r"\1", _WEEKDAY.sub("", text.lower()))
    words = re.sub(r"(?<=\d)(st|nd|rd|th)\b|[-/.,\s]", " ", text).split()
    if 2 <= len(words) <= 3 and any(map(str.isdigit, words)):
        for day_format in formats:
            with suppress(ValueError):
                return datetime.strptime(" ".join(words), day_format)
    return None


def _since_midnight(parts: pa.StructArray) -> np.ndarray:
    def number(name: str) -> np.ndarray:
        return pc.utf8_lpad(parts.field(name), 1, "0").cast(pa.float64()).fill_null(0).to_numpy()

    def says(name: str, letter: str) -> np.ndarray:
        return pc.starts_with(parts.field(name), letter, ignore_case=True).fill_null(False).to_numpy(False)

    hour = np.where(says("half", "a") | says("half", "p"), number("hour") % 12, number("hour")) + 12 * says("half", "p")
    offset = np.where(says("sign", "-"), -1, 1) * (60 * number("hours") + number("minutes"))
    seconds = 60 * (60 * hour + number("minute") - offset) + number("second")
    return np.round(seconds * 1e6).astype("timedelta64[us]")
