import pytest

from cosboost.errors import InputError
from cosboost.workflow.data.tables import find_column, find_columns


def test_an_exact_name_comes_before_a_loose_one():
    assert find_column("Temp", ["temp", "Temp"], setting="s") == "Temp"
    assert find_column(" CAFE\u0301", ["café"], setting="s") == "café"
    with pytest.raises(InputError, match="any of temp, Temp"):
        find_column("TEMP", ["temp", "Temp"], setting="s")
    with pytest.raises(InputError, match=r"data\.targets names 'tmp'.*Did you mean 'temp'"):
        find_column("tmp", ["temp"], setting="data.targets")


def test_patterns():
    columns = ["e_2", "a*b", "axb", "r[1]", "e_1"]
    assert find_columns(["e_1", "e_*", "a*b", "r[*"], columns, setting="s") == ["e_1", "e_2", "a*b", "r[1]"]
    with pytest.raises(InputError, match="matches no column"):
        find_columns(["z*"], columns, setting="s")
