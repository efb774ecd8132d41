import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support import TABLE, TARGETS, config, make_table

from cosboost import InputError
from cosboost.workflow.config import Config, parse
from cosboost.workflow.stages import load as load_stage
from cosboost.workflow.stages.fit_scaler import fit_scaler
from cosboost.workflow.stages.train import train

KINDS = [[], ["data.group=site"], ["data.time=day", "split.gap=2D"], ["data.time=day", "split=random"]]
SPLITS = [[*kind, *folds] for kind in KINDS for folds in ([], ["split.folds=3"])]


def load(*overrides):
    settings = parse(Config, config(*TABLE, "scaler=standard", *overrides))
    return settings, load_stage.load(settings.data, settings.split)


@pytest.mark.parametrize("overrides", SPLITS, ids=" ".join)
def test_no_row_group_or_timestamp_straddles_a_cut(folder, overrides):
    make_table().sample(frac=1, random_state=0).to_csv("table.csv", index=False)
    _, dataset = load(*overrides)
    unit = dataset.table[dataset.roles.group or dataset.roles.time or "id"].to_numpy()
    for fold in dataset.folds:
        train, valid, test = (set(unit[rows]) for rows in (fold.train, fold.valid, fold.test))
        assert not (train & valid or train & test or valid & test)
        if "split.gap=2D" in overrides:
            assert min(valid) - max(train) == pd.Timedelta("3D")
            assert not test or min(test) - max(valid) == pd.Timedelta("3D")
    scored = np.concatenate([fold.test for fold in dataset.folds])
    assert len(set(scored)) == len(scored)
    share = 0.2 if len(dataset.folds) == 1 else 0.75 if "split.gap=2D" in overrides else 1
    assert len(scored) / 600 == pytest.approx(share, abs=0.04)


@pytest.mark.parametrize("overrides", SPLITS, ids=" ".join)
def test_scored_targets_reach_neither_the_scaler_nor_the_model_that_scores_them(folder, overrides):
    def fit():
        settings, dataset = load(*overrides)
        scalers = fit_scaler(dataset, settings.scaler, settings.weights)
        return dataset, scalers, train(dataset, scalers, settings.objective, settings.model).test

    dataset, scalers, before = fit()
    for k, fold in enumerate(dataset.folds):
        if len(fold.test):
            table = make_table()
            table.loc[fold.test, TARGETS] = np.random.default_rng(k).normal(50, 9, (len(fold.test), 3))
            table.to_csv("table.csv", index=False)
            _, changed, after = fit()
            assert changed[k].to_dict() == scalers[k].to_dict()
            assert_array_equal(after.pred[after.fold == k], before.pred[before.fold == k])
            assert not np.array_equal(after.true, before.true)


def test_groups_that_overlap_in_time_stay_on_one_side(folder):
    table = make_table()
    table.assign(site=(np.arange(600) + 5 * (np.arange(600) // 10 % 6 == 2)) // 15).to_csv("table.csv", index=False)
    _, dataset = load("data.time=day", "data.group=site")
    for name in ("day", "site"):
        train, valid, test = (dataset.table[name].to_numpy()[rows] for rows in vars(dataset.folds[0]).values())
        assert train.max() < valid.min() and valid.max() < test.min()
    table.to_csv("table.csv", index=False)
    with pytest.raises(InputError, match="Use split=group"):
        load("data.time=day", "data.group=site")
