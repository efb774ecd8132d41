"""Tables on which noise once passed for skill."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import config, make_table

from cosboost import DataWarning, InputError
from cosboost.workflow import experiment

NOISE = ["data=table", "data.path=table.csv", "data.targets=[a,b]"]


def noise(seed=0, n=400):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n, 6)).round(4), columns=[*"wxyz", "a", "b"])


def run(table, *overrides, index=False):
    table.to_csv("table.csv", index=index)
    return experiment.run(config(*NOISE, *overrides), "out")


def sorted_by_a(table):
    return table.sort_values("a", ignore_index=True)


SPOILT = {
    "three times": lambda t: pd.concat([t] * 3),
    "thirty times, shuffled": lambda t: pd.concat([t[:200]] * 30).sample(frac=1, random_state=0),
    "three times, with an id": lambda t: pd.concat([t] * 3).assign(Id=range(1, 1201)),
    "pandas' index": lambda t: sorted_by_a(t).reset_index(names=""),
    "an index saved twice and filtered": lambda t: sorted_by_a(t).assign(**{"Unnamed: 0": range(0, 4000, 10)}),
    "a counter, shuffled": lambda t: sorted_by_a(t).assign(No=range(1, 401)).sample(frac=1, random_state=0),
}


@pytest.mark.parametrize("spoil", SPOILT.values(), ids=SPOILT)
def test_repeats_and_row_numbers_are_no_skill(folder, spoil):
    found = run(spoil(noise()))
    assert found["lead_low"] < 0 and abs(found["cosine"]) < 0.2


def test_copies_stay_together_under_cross_validation(folder):
    assert abs(run(pd.concat([noise()] * 3), "split.folds=3")["cosine"]) < 0.1
    rows = pd.read_parquet("out/predictions.parquet")
    assert (rows.groupby(rows["_row"] % 400)[["_fold", "_block"]].nunique() == 1).all(axis=None)


def test_row_numbers_are_left_out_aloud_and_years_are_not(folder, capsys):
    run(noise().assign(year=range(1600, 2000)), index=True)
    printed = capsys.readouterr().out
    assert "Left out unnamed_1: row numbers" in printed and "5 number" in printed


def test_training_rows_that_the_test_file_repeats_are_left_out(folder, capsys):
    pd.concat([noise()[:150], noise(1)[:50]]).to_csv("test.csv", index=False)
    found = run(pd.concat([noise()] * 2), "data.test_path=test.csv")
    assert "Left out 300 rows: they are also in data.test_path" in capsys.readouterr().out
    assert found["rows_scored"] == 200 and found["lead_low"] < 0


@pytest.mark.parametrize("noisy", [False, True])
def test_a_coarse_table_is_still_learnt(folder, noisy):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"shop": rng.choice(list("pqrstu"), 900), "weekend": rng.integers(2, size=900)})
    flips = np.where(noisy & (rng.random(900) < 0.1), -1, 1)
    table = table.assign(
        a=np.where(table["shop"].isin(["p", "s"]) ^ table["weekend"], 1, -1) * flips,
        b=0.1 * flips * (1 + table["weekend"] + (table["shop"] == "q")),
    )
    assert run(table, "scaler=none")["cosine"] > 0.7


COPIES = {
    "in other units": lambda a: 1.8 * a + 32,
    "rounded": lambda a: (1.8 * a + 32).round(1),
    "negated": lambda a: -a,
    "as a logarithm": lambda a: np.log(a + 10),
    "with one gap": lambda a: a.mask(a.index == 3),
    "with many gaps": lambda a: a.mask(a.index % 3 == 0),
    "with a corrected cell": lambda a: a.mask(a.index == 3, -999),
}


@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
def test_a_copy_of_a_target_is_refused(folder, copy):
    with pytest.raises(InputError, match="'c' is a copy of the target 'a'"):
        run(noise().assign(c=lambda t: copy(t["a"])))


def test_strong_causes_are_no_copies(folder):
    table = noise().assign(a=lambda t: t["w"] + 0.02 * t["a"], high=lambda t: t["x"] > 0)
    assert run(table.assign(b=table["high"] * 10 - 5 + table["b"]))["cosine"] > 0.9


@pytest.mark.parametrize("scaler", ["mean_abs", "standard"])
@pytest.mark.parametrize("rows", [[5], range(5, 600, 25)])
def test_a_code_among_the_hardest_targets_does_not_raise_the_score(folder, scaler, rows):
    table = make_table(1500).assign(c=np.random.default_rng(1).normal(size=1500))
    settings = ["data.targets=[a,b,c]", "data.id=id", "data.time=day", f"scaler={scaler}"]
    clean = run(table, *settings)
    table.loc[rows, "c"] = 999999
    with pytest.warns(DataWarning, match="999999 in 'c'"):
        found = run(table, *settings)
    for key in ("cosine", "reference_cosine"):
        assert found[key] == approx(clean[key], abs=0.02)
