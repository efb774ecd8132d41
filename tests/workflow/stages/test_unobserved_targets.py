import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.spatial.distance import correlation, cosine
from support import TABLE, TARGETS, config, make_table

from cosboost import InputError
from cosboost.workflow import experiment


def run(table, *overrides):
    table.to_csv("table.csv", index=False)
    return experiment.run(config(*TABLE, "scaler=none", "model.n_estimators=5", *overrides), "out")


@pytest.mark.parametrize(("distance", "setting"), [(cosine, "split.folds=2"), (correlation, "data.center=true")])
def test_each_row_is_scored_on_the_targets_that_it_has(folder, capsys, distance, setting):
    table = make_table()
    table.loc[::3, "a"], table.loc[1::6, "b"], table.loc[2::60, TARGETS] = np.nan, np.nan, np.nan
    found, said = run(table, setting), capsys.readouterr().out
    assert "Left out 10 rows: they have no target" in said and "Kept 300 rows that lack some targets" in said
    scored = pd.read_parquet("out/predictions.parquet")
    pairs = zip(table[TARGETS].to_numpy()[scored["_row"]], scored[TARGETS].to_numpy(), strict=True)
    assert found["cosine"] == approx(np.mean([1 - distance(t[t == t], p[t == t]) for t, p in pairs]))
    assert found["lead_low"] > 0 and found["target_correlation.b"] > 0.7
    assert "nan" not in (folder / "out/plots/by_length.svg").read_text()


def test_the_pattern_of_gaps_is_no_skill(folder):
    """Each row's direction over its observed targets depends on how many those are, and a feature tells that."""
    table = make_table(1500)
    table[TARGETS] = np.random.default_rng(1).normal(2, 0.5, (1500, 3))
    table.loc[table["x0"] > 0, ["b", "c"]] = np.nan
    found = run(table)
    assert found["lead_low"] < 0 and abs(found["target_correlation.a"]) < 0.15


def test_a_target_without_a_training_value_is_refused(folder):
    table = make_table()
    table.loc[:550, "c"] = np.nan
    with pytest.raises(InputError, match="The target 'c' is NaN in every training row"):
        run(table, "data.time=day")
