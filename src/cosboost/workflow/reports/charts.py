"""A few kinds of chart, as SVG that is the same from run to run.

Horizontal places are percentages and text is sized in pixels, so one SVG serves as a file and fits a page of any width.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import ArrayLike

from cosboost._utils.typing import Vector
from cosboost.workflow.reports.labels import shortened, wrapped

BLUE, GREY, ORANGE = "#2563eb", "#a3adba", "#ea580c"
SERIES = (BLUE, ORANGE, "#059669", "#9333ea", "#ca8a04", "#db2777", "#0891b2", "#4b5563")
MAX_COLUMNS = 300  # about one for each pixel of a phone's screen
MIN_MARGIN = 1e-4  # around a line, so that the ticks beside a nearly flat one stay short

TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined
)
TEMPLATES.filters |= {"shortened": shortened, "wrapped": wrapped}
TEMPLATES.globals |= {"BLUE": BLUE, "GREY": GREY, "ORANGE": ORANGE}


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    ticks: Mapping[float, str]

    @classmethod
    def of(cls, label: str, *values: ArrayLike) -> Self:
        """An axis that holds these numbers, with up to six round ticks."""
        low, high = min(np.asarray(each).min() for each in values), max(np.asarray(each).max() for each in values)
        if high - low <= 1e-9 * abs(high):
            low, high = low - (abs(low) or 1) / 10, high + (abs(high) or 1) / 10
        power = 10 ** np.floor(np.log10((high - low) / 4))
        step = next(power * factor for factor in (1, 2, 5, 10) if 4.001 * power * factor >= high - low)
        ticks = step * np.arange(np.floor(low / step + 1e-6), np.ceil(high / step - 1e-6) + 1)
        return cls(label, ticks[0], ticks[-1], {tick: f"{tick:,.10g}" for tick in ticks})

    def percent(self, values: ArrayLike) -> Any:
        return np.round(100 * (np.asarray(values) - self.low) / (self.high - self.low), 2) + 0.0


def bars(title: str, x_label: str, table: pd.DataFrame, interval: tuple[float, float] | None = None) -> str:
    """A bar for each row of one or two columns. The first row carries the `interval`, and the others are then grey."""
    legend = dict(zip(table, (BLUE, GREY), strict=False)) if table.shape[1] > 1 else {}
    x = Axis.of(x_label, 0, table.to_numpy(), interval or 0)
    return _render("bars.svg", title, legend, x=x, table=table, interval=interval)


def dots(title: str, x_label: str, table: pd.DataFrame, intervals: ArrayLike = ()) -> str:
    """A dot for each row and column. `intervals` are the rows' (low, high) around the last column."""
    table, ends = table.iloc[:, : len(SERIES)], np.reshape(intervals, (-1, 2))
    x = Axis.of(x_label, np.append(table, ends))
    return _render("dots.svg", title, dict(zip(table, SERIES, strict=False)), x=x, table=table, intervals=ends)


def line(title: str, x_label: str, y_label: str, values: pd.Series, marks: Mapping[str, float] | None = None) -> str:
    """The values against their index, which holds numbers or times. `marks` name places along it."""
    if isinstance(values.index, pd.DatetimeIndex):
        places = (values.index - values.index.min()).total_seconds()
        names = values.index.strftime("%Y-%m-%d" if places.max() > 4 * 86400 else "%Y-%m-%d %H:%M")
        x = Axis(x_label, 0, places.max() or 1, {places[k]: names[k] for k in (places.argmin(), places.argmax())})
    else:
        places = values.index
        x = Axis.of(x_label, places)
    y, marks = Axis.of(y_label, values - MIN_MARGIN, values + MIN_MARGIN), marks or {}
    points = list(zip(x.percent(places), y.percent(values), strict=True))
    return _render("line.svg", title, dict.fromkeys(marks, ORANGE), x=x, y=y, points=points, marks=marks.values())


def columns(title: str, x: Axis, y_label: str, values: Vector) -> str:
    """The values side by side, across the whole of `x`. Of those that share a column, the extremes show."""
    y, parts = Axis.of(y_label, 0, values), np.array_split(values, min(len(values), MAX_COLUMNS))
    tops, bottoms = y.percent([(part.max(initial=0), part.min(initial=0)) for part in parts]).T
    edges = np.round(100 * np.cumsum([0, *map(len, parts)]) / len(values), 2)
    return _render("columns.svg", title, {}, x=x, y=y, edges=edges, ends={BLUE: tops, ORANGE: bottoms})


def _render(template: str, title: str, legend: Mapping[str, str], **values: Any) -> str:
    return TEMPLATES.get_template(template).render(title=title, legend=legend, **values) + "\n"
