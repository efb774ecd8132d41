"""The same cell must give the same prediction, however it was written; different cells must not."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pytest import approx
from support import config, make_xy

from cosboost import CosineRegressor, InputError
from cosboost.workflow import experiment

RNG = np.random.default_rng(0)


def by_label(labels, n=600):
    """A column of these labels, and targets that only it explains."""
    codes = RNG.integers(len(labels), size=n)
    y = np.eye(len(labels))[codes] + 0.05 * RNG.normal(size=(n, len(labels)))
    return pd.DataFrame({"store": pd.Series(np.array(labels, object)[codes], dtype=object)}), y


@pytest.mark.parametrize("written", [["4.0", "2100.0", "0.50"], [4, 2100, 0.5], ["+4", " 2100", ".5"]])
def test_labels_that_are_the_same_number_match(written):
    model = CosineRegressor().fit(*by_label(["4", "02100", "0.5"]))
    assert list(model.predict(pd.DataFrame({"store": written})).argmax(axis=1)) == [0, 1, 2]


def test_a_test_file_whose_gap_turned_labels_into_floats(folder):
    X, y = by_label([4, 5, 6])
    table = X.assign(a=y[:, 0], b=y[:, 1], c=y[:, 2])
    table[:400].to_csv("table.csv", index=False)
    table[400:].astype(float).assign(store=lambda t: t["store"].mask(t.index == 400)).to_csv("test.csv", index=False)
    roles = ["data=table", "data.path=table.csv", "data.targets=[a,b,c]", "data.categorical=[store]"]
    assert experiment.run(config(*roles, "data.test_path=test.csv"), "out")["cosine"] > 0.95


def test_labels_that_training_told_apart_stay_apart():
    labels = ["1.1", "1.10", "NA", None]
    model = CosineRegressor().fit(*by_label(labels))
    assert list(model.predict(pd.DataFrame({"store": labels})).argmax(axis=1)) == [0, 1, 2, 3]


def test_na_that_a_reader_turned_into_a_gap_is_still_that_label():
    model = CosineRegressor().fit(*by_label(["FR", "NA", "ZA"]))
    assert model.predict(pd.DataFrame({"store": [None]})).argmax() == 1


@pytest.fixture
def hours():
    times = pd.Series(pd.date_range("2024-01-01", periods=600, freq="h", tz="Asia/Tokyo"), name="when")
    return times, np.column_stack([np.sin(times.dt.hour / 24 * 2 * np.pi), np.cos(times.dt.hour / 24 * 2 * np.pi)])


@pytest.mark.parametrize("spell", [lambda times: times, lambda times: times.astype(str)])
def test_times_keep_their_clock_or_are_refused(hours, spell):
    (zoned, y), naive = hours, hours[0].dt.tz_localize(None)
    with_zone, without = (CosineRegressor().fit(times.to_frame(), y) for times in (zoned, naive))
    elsewhere = spell(zoned.dt.tz_convert("America/Lima")).to_frame()
    assert_array_equal(with_zone.predict(elsewhere), with_zone.predict(zoned.to_frame()))
    assert without.score(spell(naive).to_frame(), y) > 0.95
    with pytest.raises(InputError, match="'when' has times without a time zone"):
        with_zone.predict(spell(naive).to_frame())
    with pytest.raises(InputError, match="'when' has times with a time zone"):
        without.predict(elsewhere)


def test_files_keep_their_clock_or_are_refused(cli, refused, hours):
    table = hours[0].to_frame().assign(a=hours[1][:, 0] + RNG.normal(0, 0.1, 600), b=hours[1][:, 1])
    table.to_csv("table.csv", index=False)
    table.assign(when=table["when"].dt.tz_localize(None), b=1).to_csv("naive.csv", index=False)
    run = ["run", "data=table", "data.path=table.csv", "data.targets=[a,b]", "hydra.run.dir=out"]
    cli(*run)
    cli("predict", "out", "table.csv", "-o", "pred.csv")
    assert "'when' has times without a time zone" in refused("predict", "out", "naive.csv", "-o", "other.csv")
    assert "'when' has a time zone in only one" in refused(*run, "data.test_path=naive.csv")


@pytest.mark.parametrize(("fill", "share"), [(9.96921e36, 0.005), (-1e20, 0.2), (9.96921e36, 0.6)])
def test_a_fill_value_costs_no_more_than_a_gap(fill, share):
    X, y = make_xy(3000)
    filled = np.random.default_rng(1).random(3000) < share

    def score(value):
        features = X.assign(x1=X["x1"].mask(filled, value))
        return CosineRegressor().fit(features[:2000], y[:2000]).score(features[2000:], y[2000:])

    assert score(fill) == approx(score(np.nan), abs=0.02)
