"""Dates and times as people spell them. Offsets are converted to UTC."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cosboost.errors import InputError
from cosboost.workflow.data.tables.spelling import matching, rewritten

TIME = "datetime64[us]"
_CLOCK = r"\d\d?[:.]\d\d[\d:.]*\pZ?(?:[AP]\.?M\.?)? ?(?:Z|UTC|GMT)?(?:[-+]\d\d:?(?:\d\d)?)?"
_STAMP = rf"(?i)^(?P<day>.+?)(?:(?:T|,?\pZ+(?:at )?)(?P<clock>{_CLOCK}))?$"
_DAYS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y", "%Y %b %d", "%Y %m", "%b %Y")
_ORDERED_DAYS = {"day-first": ("%d %m %Y", "%d %m %y"), "month-first": ("%m %d %Y", "%m %d %y")}
_CLOCKS = ("ISO8601", "%Y-%m-%d %I:%M:%S %p", "mixed")
# These turn "Monday, March 4th, 2024" into "Mar 4 2024", and "18.30 GMT+01" into a time on 1 January 1970.
_PLAIN_DAY = {r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W*": "", r"(\d)(st|nd|rd|th)\b": r"\1", r"[-/.,\pZ]+": " "}
_PLAIN_DAY |= {r"([a-z]{3})(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)\b": r"\1", " $": ""}
_PLAIN_CLOCK = {r"\pZ+": " ", "(GMT|UTC) ?([-+])": r"\2", r"^(\d+)\.": r"\1:", r"^(\d+:\d\d)\.": r"\1:"}
_PLAIN_CLOCK |= {r"^((1[3-9]|2\d):[\d:.]*) ?PM": r"\1", "^(.*)$": r"1970-01-01 \1", "-01 24:": "-02 00:"}


def parse_times(cells: pa.Array, reading: str) -> np.ndarray:
    """The times under one order or pattern, with NaT for a cell that is not a time. ISO 8601 is always read."""
    parts = pc.extract_regex(rewritten(cells, {r"^(\d{4}-\d\d-\d\d[T ]\d\d)$": r"\1:00"}), _STAMP)
    days, clocks = (pc.struct_field(parts, part).fill_null("").dictionary_encode() for part in ("day", "clock"))
    midnights = match_patterns(rewritten(days.dictionary, _PLAIN_DAY), *_ORDERED_DAYS.get(reading, ()), *_DAYS)
    since = match_patterns(rewritten(clocks.dictionary, _PLAIN_CLOCK), *_CLOCKS) - np.datetime64("1970-01-01")
    times = midnights[days.indices.to_numpy()] + since[clocks.indices.to_numpy()]
    return times if reading in _ORDERED_DAYS else np.where(np.isnat(own := match_patterns(cells, reading)), times, own)


def match_patterns(cells: pa.Array, *patterns: str) -> np.ndarray:
    """Each cell under the first pattern that fits it."""
    texts, times = cells.to_pandas(), np.full(len(cells), "NaT", TIME)
    has_digits = matching(cells, r"\d")  # pandas would take "now" and "today" for times.
    for pattern in patterns:
        if not (left := has_digits & np.isnat(times)).any():
            break
        try:
            times[left] = pd.to_datetime(texts[left], format=pattern, errors="coerce", utc=True).to_numpy(TIME)
        except (ValueError, re.error) as error:
            raise InputError(f"data.date_format={pattern} is not a strptime pattern. Write one like %Y%m%d.") from error
    return times
