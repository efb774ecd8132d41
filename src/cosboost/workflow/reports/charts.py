"""A few kinds of chart in one style, as SVG that is the same from run to run."""

import io
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cosboost._utils.typing import Vector

BLUE, GREY, ORANGE, INK = "#2563eb", "#a3adba", "#ea580c", "#1f2937"
SERIES = (BLUE, ORANGE, "#059669", "#9333ea", "#ca8a04", "#db2777", "#0891b2", "#4b5563")
STYLE: Any = {
    "svg.fonttype": "none",  # Text stays text, so that the browser finds a font for any script.
    "svg.hashsalt": "cosboost",
    "text.parse_math": False,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8ebef",
    "legend.frameon": False,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), GREY),
}
MAX_LABEL_LENGTH = 48
Arguments = ParamSpec("Arguments")


def as_svg(draw: Callable[Arguments, Axes]) -> Callable[Arguments, str]:
    @wraps(draw)
    def drawn(*args: Arguments.args, **kwargs: Arguments.kwargs) -> str:
        text = io.StringIO()
        with _styled():
            draw(*args, **kwargs).figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})  # type: ignore[union-attr]
        return text.getvalue()

    return drawn


@as_svg
def bars(
    title: str,
    labels: Sequence[str],
    series: Mapping[str, Sequence[float]],
    interval: tuple[float, float] | None = None,
) -> Axes:
    """One or two bars for each label. With an `interval`, the first label's bar carries it and the others are grey."""
    axes = _labelled(title, labels, row_height=0.2 + 0.08 * len(series))
    thickness = 0.75 / len(series)
    for k, (name, values) in enumerate(series.items()):
        colours = [BLUE] + [GREY] * (len(labels) - 1) if interval else [BLUE, GREY][k]
        places = np.arange(len(labels)) + (k - (len(series) - 1) / 2) * thickness
        axes.barh(places, values, thickness, color=colours, label=name)
        for place, value in zip(places, values, strict=True):
            end = interval[1] if interval and place == 0 else value
            axes.annotate(f"{value:.3f}", (max(end, 0), place), (4, 0), textcoords="offset points", va="center", size=8)
    if interval:
        axes.hlines(0, *interval, color=INK)
    axes.margins(x=0.14)
    if len(series) > 1:
        _legend(axes)
    return axes


@as_svg
def dots(title: str, x_label: str, labels: Sequence[str], series: Mapping[str, Vector], spans: Any = None) -> Axes:
    """A dot for each label and series. `spans` are the (low, high) ends of intervals around the last series."""
    axes = _labelled(
        title, labels, row_height=0.3, x_label=x_label, legend_rows=-(-len(series) // 2) if spans is None else 1
    )
    places = np.arange(len(labels))
    if spans is not None:
        axes.axvline(0, color=GREY, linewidth=1)
        axes.hlines(places, *spans, color=SERIES[len(series) - 1], alpha=0.35, linewidth=4)
    for (name, values), colour in zip(series.items(), SERIES, strict=False):
        axes.plot(values, places, "o", color=colour, markersize=6, alpha=0.9, label=_short(name))
    _legend(axes)
    return axes


@as_svg
def line(title: str, x_label: str, x: Any, y: Any, mark: float | None = None) -> Axes:
    axes = _axes(title, 2.9, left=0.7, x_label=x_label)
    axes.plot(x, y, color=BLUE, marker="o" if len(x) <= 40 else None, markersize=3.5)
    if mark is not None:
        axes.axvline(mark, color=ORANGE, linestyle="--", linewidth=1, label="rounds kept")
        _legend(axes)
    if np.asarray(x).dtype.kind == "M":
        from matplotlib.dates import ConciseDateFormatter

        axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
    axes.grid(axis="y")
    return axes


@as_svg
def histogram(title: str, x_label: str, counts: Vector, edges: Vector) -> Axes:
    axes = _axes(title, 2.9, left=0.7, x_label=x_label)
    axes.stairs(counts, edges, fill=True, color=BLUE)
    axes.set(xlim=(edges[0], edges[-1]), xticks=edges[:: len(edges) // 6])
    axes.grid(axis="y")
    return axes


def _axes(title: str, height: float, left: float, x_label: str = "", legend_rows: int = 0) -> Axes:
    """Margins are in inches and fixed: measuring the text would take longer than drawing."""
    width, bottom, top = max(6, left + 4.2), 0.55 if x_label else 0.35, 0.45 + 0.2 * legend_rows
    height += 0.2 * legend_rows
    figure = Figure((width, height))
    figure.text(0.1 / width, 1 - 0.1 / height, title, va="top", weight="bold", size=10.5)
    axes = figure.add_axes((left / width, bottom / height, 1 - (left + 0.25) / width, 1 - (bottom + top) / height))
    axes.set_xlabel(x_label)
    return axes


def _labelled(title: str, labels: Sequence[str], row_height: float, x_label: str = "", legend_rows: int = 0) -> Axes:
    labels = [_short(label) for label in labels]
    left = 0.3 + 0.074 * max(map(len, labels))
    axes = _axes(title, 1.1 + row_height * len(labels), left, x_label, legend_rows)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_locator(MaxNLocator(6))
    axes.grid(axis="x")
    return axes


def _legend(axes: Axes) -> None:
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.99), ncols=2, borderaxespad=0, borderpad=0, handletextpad=0.3)


def _short(label: str) -> str:
    label = "".join(letter if letter.isprintable() else " " for letter in str(label))
    return label if len(label) <= MAX_LABEL_LENGTH else f"{label[: MAX_LABEL_LENGTH - 1]}…"


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield
