from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
import pytest
import yaml
from support import ROOT, TABLE, TARGETS, config

from cosboost import InputError
from cosboost.metrics.intervals import BlockScores
from cosboost.workflow.config import Config, parse
from cosboost.workflow.runs.comparison import beats_default
from cosboost.workflow.stages.load import load
from cosboost.workflow.tuning import Dimension, search

SPACE = [Dimension.parse(*entry) for entry in yaml.safe_load((ROOT / "conf/tune.yaml").read_text()).items()]


def results(settings, dataset, n_trials, space=SPACE):
    return [(trial.changes, trial.valid.score) for trial in islice(search(settings, dataset, space), n_trials)]


@pytest.mark.usefixtures("folder")
def test_a_search_is_seeded_and_ignores_the_test_rows():
    settings = parse(Config, config(*TABLE, "model.n_estimators=10"))
    dataset = load(settings.data, settings.split)
    table = dataset.table.copy()
    table.loc[table.index[dataset.folds[-1].test], TARGETS] *= -1
    found = results(settings, dataset, 12)  # Optuna draws its first ten at random.
    assert results(settings, replace(dataset, table=table), 12) == found
    assert len({score for _, score in found}) > 6


@pytest.mark.usefixtures("folder")
def test_under_cross_validation_a_trial_is_scored_out_of_fold_and_stays_within_the_limits():
    settings = parse(Config, config(*TABLE, "split.folds=2"))
    space = [Dimension.parse("colsample_bytree", {"times": [2, 3]}), Dimension.parse("subsample", {"times": [0.5] * 2})]
    default, trial = islice(search(settings, load(settings.data, settings.split), space), 2)
    assert trial.changes == {"colsample_bytree": 1, "subsample": 0.5}
    assert default.valid.sums[:, 0].sum() == trial.valid.sums[:, 0].sum() == 600


@pytest.mark.usefixtures("folder")
def test_on_pure_noise_the_default_wins_although_a_trial_leads():
    settings, leads = parse(Config, config(*TABLE, "data.id=null")), 0
    for seed in range(6):
        noise = np.random.default_rng(seed).normal(size=(300, 8))
        pd.DataFrame(noise, columns=list("abcvwxyz")).to_csv("table.csv", index=False)
        default, *others = islice(search(settings, load(settings.data, settings.split), SPACE), 8)
        best = max((trial.valid for trial in others), key=lambda valid: valid.score)
        leads += best.score > default.valid.score
        assert not beats_default(best, default.valid)
    assert leads >= 3


def test_a_lead_must_be_larger_the_more_comparisons_there_are():
    default = np.column_stack([np.ones(100), np.zeros(100)])
    best = np.column_stack([np.ones(100), np.tile([0.125, -0.075], 50)])  # ahead by 2.5 standard errors
    assert beats_default(BlockScores(best), BlockScores(default))
    assert not beats_default(BlockScores(best), BlockScores(default), n_comparisons=40)


@pytest.mark.parametrize(
    ("name", "entry", "cause"),
    [
        ("num_leaves", {"times": [0, 2]}, "positive factors"),
        ("num_leaves", [4, 8], "must be {times"),
        ("num_leaves", {"between": [1, 8]}, "from 2"),
        ("max_depth", {"times": [1, 2]}, "must be {between"),
        ("trees", {"choices": ["shared", "own"]}, "must be one of"),
        ("trees", {"choices": []}, "must be {choices"),
    ],
)
def test_a_faulty_dimension_is_refused(name, entry, cause):
    with pytest.raises(InputError, match=cause):
        Dimension.parse(name, entry)
