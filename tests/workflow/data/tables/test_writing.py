import csv

import numpy as np
import pandas as pd
import pytest

from cosboost.errors import InputError
from cosboost.workflow.data.tables import read_table, write_batches


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_round_trip(tmp_path, name):
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=4), "a,b": [None, None, 'q"r', "s\nt"]})
    frame["t"] = pd.date_range("2024-01-01", periods=4, freq="h", unit="us")
    assert write_batches(tmp_path / name, [frame[:2], frame[2:]]) == 4
    pd.testing.assert_frame_equal(read_table(tmp_path / name), frame, check_exact=True)


def test_an_error_leaves_the_earlier_file(tmp_path):
    def frames():
        yield pd.DataFrame({"x": [1]})
        raise InputError("bad row")

    path = tmp_path / "out.csv"
    path.write_text("earlier")
    with pytest.raises(InputError, match="bad row"):
        write_batches(path, frames())
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "earlier"


def test_formulas_stay_text(tmp_path):
    write_batches(tmp_path / "out.csv", [pd.DataFrame({"=h": ["=1+1", "-5", "-5+1", "@a", "b"]})])
    with (tmp_path / "out.csv").open() as file:
        assert [row[0] for row in csv.reader(file)] == ["'=h", "'=1+1", "-5", "'-5+1", "'@a", "b"]


def test_unknown_suffix(tmp_path):
    with pytest.raises(InputError, match=r"\.csv, \.parquet or"):
        write_batches(tmp_path / "out.xlsx", [])
