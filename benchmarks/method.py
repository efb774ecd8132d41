"""The figure and the table of docs/method.md, from the two examples."""

from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.measure import markdown
from benchmarks.tables import EXAMPLE
from cosboost import CosineObjective, CosineRegressor, TargetScaler, constant_baseline, cosine_score, pairwise_baseline
from cosboost.workflow.reports.charts import BLUE, GREY, ORANGE, SERIES


def figure(weather: pd.DataFrame, path: Path) -> None:
    page = Figure((11, 3.3), layout="constrained")
    shares, baselines, loss = page.subplots(1, 3)
    scalers = {"none": TargetScaler("none"), "mean_abs": TargetScaler(), "calibrated": TargetScaler(calibrate=True)}
    stacked = np.array([scaler.fit(weather).shares(weather) for scaler in scalers.values()])
    for k, name in enumerate(weather):
        label = name.removesuffix("_change_next6h")
        shares.barh(list(scalers), stacked[:, k], 0.6, left=stacked[:, :k].sum(axis=1), color=SERIES[k], label=label)
    shares.legend(ncols=3, loc="upper center", frameon=False, fontsize=8)
    shares.set(title="Without scaling, units decide", xlabel="share of the cosine", xlim=(0, 1), ylim=(2.5, -1.2))

    noise, offsets = np.random.default_rng(0).normal(size=(2, 20_000, 5)), np.linspace(0, 1.5, 16)
    baselines.plot(offsets, [constant_baseline(*(noise + o)) for o in offsets], color=BLUE, label="best constant")
    baselines.plot(offsets, [pairwise_baseline(noise[0] + o) for o in offsets], color=GREY, label="random pair")
    baselines.set(
        title="Pure noise can score well", xlabel="mean of five noise targets, in deviations", ylabel="cosine"
    )

    along = np.linspace(-2, 2, 401)
    for kappa, colour, label in ((0, ORANGE, "exact"), (0.5, BLUE, "softened, κ = 0.5")):
        loss.plot(along, 1 - along / np.sqrt(along**2 + 0.02**2 + kappa**2), color=colour, label=label)
    loss.set(title="The exact loss is a cliff near zero", xlabel="prediction, along the target", ylabel="loss")
    for axes in (baselines, loss):
        axes.legend(frameon=False, fontsize=8)
    for axes in page.axes:
        axes.spines[["top", "right"]].set_visible(False)
    page.savefig(path, dpi=110)


def single_target_table(flights: pd.DataFrame) -> str:
    X = flights.drop(columns=["date", "arr_delay"]).astype(dict.fromkeys(["carrier", "origin", "dest"], "category"))
    parts = np.split(np.arange(len(X)), [233 * 100, 292 * 100])  # whole days: 64/16/20
    rows = []
    for label, by_day in (("Pearson within each day", True), ("Cosine down the column", False)):
        train, valid, test = (
            (X.iloc[p], flights["arr_delay"][p], flights["date"][p] if by_day else None) for p in parts
        )
        data = [lightgbm.Dataset(x, y, group=[100] * (len(y) // 100) if by_day else None) for x, y, _ in (train, valid)]
        cosine, stop = CosineObjective(center=by_day), [lightgbm.early_stopping(50, verbose=False)]
        settings = [({}, None), ({"objective": cosine}, cosine.evaluate)]
        models = [
            lightgbm.train({"verbosity": -1} | own, data[0], 2000, data[1:], feval=feval, callbacks=stop)
            for own, feval in settings
        ]
        for objective in ("squared_error", "cosine"):
            model = CosineRegressor(center=by_day, objective=objective)
            models.append(model.fit(*train[:2], groups=train[2], eval_set=valid))
        scores = [cosine_score(test[1], model.predict(test[0]), groups=test[2], center=by_day) for model in models]
        rows.append([label, *(f"{score:.3f}" for score in scores)])
    header = ["Score", "LightGBM", "with `CosineObjective`", "cosboost, `squared_error`", "cosboost"]
    return markdown(header, rows)


if __name__ == "__main__":
    targets = pd.read_csv(EXAMPLE).filter(like="_next6h")
    figure(targets, EXAMPLE.parents[1] / "docs" / "images" / "method.png")
    print(single_target_table(pd.read_parquet(EXAMPLE.with_name("flights.parquet"))))
