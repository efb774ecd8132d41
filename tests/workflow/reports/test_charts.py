import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from cosboost.workflow.reports import charts


def elements(svg, tag):
    return list(ElementTree.fromstring(svg).iter(f"{{http://www.w3.org/2000/svg}}{tag}"))


def place(element, attribute):
    return float(element.get(attribute).rstrip("%"))


@pytest.mark.parametrize("values", [[0], [1, 1], [0, 0.3], [-0.128, 0.57], [1e-300, 3e-300], [1.7e9, 1.7e9 + 600]])
def test_an_axis_holds_its_values_between_a_few_distinct_ticks(values):
    axis = charts.Axis.of("x", values)
    assert 2 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 6
    assert all(0 <= at <= 100 for at in axis.percent(values))


def test_a_bar_ends_where_the_ticks_say():
    svg = charts.bars("title", "x", pd.DataFrame([0.4, -0.2], ["up", "down"]))
    ticks = {text.text: place(text, "x") for text in elements(svg, "text") if text.get("font-size") == "12"}
    drawn = [(place(bar, "x1"), place(bar, "x2")) for bar in elements(svg, "line") if bar.get("stroke-width") == "8"]
    assert drawn == [(ticks["0"], ticks["0.4"]), (ticks["0"], ticks["-0.2"])]


def test_one_negative_among_a_hundred_thousand_shows_in_a_small_chart():
    values = np.full(100_000, 0.5)
    values[75_100] = -0.5
    svg = charts.columns("title", charts.Axis("x", 0, 1, {}), "y", values)
    (below,) = (path.get("d") for path in elements(svg, "path") if path.get("fill") == charts.ORANGE)
    assert [float(right) for right in re.findall(r"V-0\.0H([\d.]+)", below)] == approx([75.1], abs=0.4)
    assert len(svg) < 15_000


def test_names_stay_text_and_long_ones_stay_distinct():
    names = ["</text><script>&", "bell\a", *(f"{'x' * 200}_seed={seed}" for seed in (1, 2))]
    table = pd.DataFrame(np.eye(4), names, names)
    shown = {text.text for text in elements(charts.dots(names[0], names[0], table), "text")}
    assert {names[0], "bell"} <= shown and {text[-6:] for text in shown if "…" in text} == {"seed=1", "seed=2"}
