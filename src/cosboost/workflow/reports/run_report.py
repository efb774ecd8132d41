"""What evaluation leaves in a run folder: plots, `report.html`, `details.json` and, last, `metrics.json`."""

from collections.abc import Iterator

import pandas as pd

from cosboost.errors import listing
from cosboost.model.fitted import FittedModel
from cosboost.training.settings import TrainingSettings
from cosboost.workflow.data.tables import write_batches
from cosboost.workflow.reports import charts
from cosboost.workflow.reports.summary import BASELINES, verdict
from cosboost.workflow.runs.folder import RunFolder
from cosboost.workflow.stages.evaluate import Evaluation

MAX_BARS = 12
STARTS = {"auto": "a ridge fit that may have RBF features", "linear": "a linear ridge fit", "constant": "a constant"}
Plot = tuple[str, str, str]  # file name, SVG, and what to read from it


def write_report(folder: RunFolder, evaluation: Evaluation, model: FittedModel) -> None:
    curve = pd.DataFrame(model.learning_curve, columns=["round", "valid_cosine"]).round(10)
    tables = {"learning_curve.csv": curve, "targets.csv": evaluation.targets.reset_index()}
    plots = [_baselines(evaluation)]
    if (groups := evaluation.breakdown.by_group) is not None:
        tables["groups.csv"] = groups.rename_axis("group").reset_index(name="cosine")
        plots += _groups(evaluation, groups)
    plots += [*_breakdown(evaluation), *_targets(evaluation), _curve(evaluation, model, curve), _importances(model)]
    page = charts.TEMPLATES.get_template("report.html").render(
        name=evaluation.facts.name,
        metric=evaluation.metric_name,
        score=evaluation.metrics["cosine"],
        settings=_settings(evaluation, model),
        verdict=verdict(evaluation.metrics),
        learnt_from=model.learnt_from,
        key_figures=_key_figures(evaluation),
        plots=plots,
        summary=evaluation.facts.summary,
    )
    folder.reopen()
    for name, table in tables.items():
        write_batches(folder / "plots" / name, [table])
    for name, svg, _ in plots:
        folder.write(f"plots/{name}.svg", svg)
    folder.write("report.html", page)
    details = evaluation.details() | {"learnt_from": model.learnt_from}
    folder.save_scores(evaluation.metrics, details, [*tables, *(f"{name}.svg" for name, _, _ in plots)])


def _settings(evaluation: Evaluation, model: FittedModel) -> list[str]:
    """What tells this run from others on its table."""
    scaling, defaults = model.scaling, TrainingSettings(evaluation.roles.center).to_dict()
    weights = "uniform" if scaling.weights is None else listing([f"{weight:.3g}" for weight in scaling.weights])
    chosen: dict[str, object] = {"scaler": scaling.method, "weights": weights}
    if scaling.calibrate:
        chosen["calibrate"] = True
    for name, value in model.requested_params.items():
        if value != defaults.get(name) and name not in ("n_jobs", "verbose"):
            chosen[name] = value
    if evaluation.n_folds:
        chosen["folds"] = evaluation.n_folds
    return [f"Predicts {listing(evaluation.roles.targets, 5)}", *(f"{name}={value}" for name, value in chosen.items())]


def _key_figures(evaluation: Evaluation) -> dict[str, str]:
    metrics, groups = evaluation.metrics, evaluation.breakdown.by_group
    figures = {evaluation.metric_name: f"{metrics['cosine']:z.3f}"}
    if groups is not None and evaluation.roles.metric == "groups":
        if groups.std() > 0:
            figures["Mean over standard deviation"] = f"{groups.mean() / groups.std():z.2f}"
        figures["Groups below zero"] = f"{(groups < 0).sum():,} of {len(groups):,}"
    return figures | {
        "Skill over the constant": f"{metrics['skill']:z.3f}",
        "In the targets' own units": f"{metrics['raw_cosine']:z.3f}",
        "In the reference space": f"{metrics['reference_cosine']:z.3f}",
        "Test rows" if evaluation.has_test_rows else "Out-of-fold rows": f"{metrics['rows_scored']:,}",
        "Zero vectors": f"{metrics['zero_vectors']:,}",
    }


def _baselines(evaluation: Evaluation) -> Plot:
    metrics = evaluation.metrics
    scores = pd.DataFrame([metrics[key] for key in ("cosine", *BASELINES)], ["model", *BASELINES.values()])
    interval = metrics["cosine_low"], metrics["cosine_high"]
    svg = charts.bars("Model against baselines", evaluation.metric_name, scores, interval)
    caption = (
        "The dark line is the model's 95% interval. The verdict's intervals are of differences on the same rows, "
        "so a baseline inside this one can still be clearly beaten."
    )
    return "baselines", svg, caption


def _groups(evaluation: Evaluation, scores: pd.Series) -> Iterator[Plot]:
    group, worst = evaluation.roles.group, scores.sort_values(kind="stable")
    caption = (
        f"Below zero: {(scores < 0).sum():,} of {len(scores):,}. "
        f"The worst is {worst.index[0]}, at {worst.iloc[0]:z.3f}. plots/groups.csv lists them all."
    )
    if len(scores) <= MAX_BARS:
        yield "by_group", charts.bars(f"Every {group}", evaluation.metric_name, worst.to_frame()), caption
        return
    shown, order = (scores, "in time order") if evaluation.facts.in_time_order else (worst, "from worst to best")
    x = charts.Axis(f"{group}, {order}", 0, 1, {0: shown.index[0], 1: shown.index[-1]})
    if len(scores) > charts.MAX_COLUMNS:
        caption += " Neighbours share a column, which shows their highest and lowest."
    yield "by_group", charts.columns(f"Every {group}", x, evaluation.metric_name, shown.to_numpy()), caption
    svg = charts.bars("The worst groups", evaluation.metric_name, worst.head(8).to_frame())
    yield "worst_groups", svg, "A group of few rows can be here by chance."


def _breakdown(evaluation: Evaluation) -> Iterator[Plot]:
    breakdown, metric = evaluation.breakdown, evaluation.metric_name
    if breakdown.by_time is not None:
        svg = charts.line("Score over time", str(evaluation.roles.time), metric, breakdown.by_time)
        caption = f"Each point is one of {len(breakdown.by_time)} stretches of time."
        if evaluation.has_test_rows:  # Out of fold, later rows are scored by other models.
            caption += " A fall towards the right may mean that the model ages."
        yield "by_time", svg, caption
    if breakdown.angles is not None:
        x = charts.Axis("angle in degrees", 0, 180, {angle: str(angle) for angle in range(0, 181, 30)})
        svg = charts.columns("Angle between prediction and truth", x, evaluation.roles.metric, breakdown.angles)
        yield "angles", svg, "0° is a perfect direction, and 90° is no better than chance."
    if breakdown.by_length is not None:
        svg = charts.line("Score by the target's length", "length in the scaled space", metric, breakdown.by_length)
        caption = f"Each point is a tenth of the {evaluation.roles.metric}. A short target's direction is often noise."
        yield "by_length", svg, caption


def _targets(evaluation: Evaluation) -> Iterator[Plot]:
    targets = evaluation.targets
    if len(targets) == 1:
        return
    cut = f" The {MAX_BARS} extremes of {len(targets):,} show; plots/targets.csv has all." * (len(targets) > MAX_BARS)
    shown = targets.loc[_highest_and_lowest(targets["real_share"] - targets["asked_share"]).index]
    shares = 100 * shown[["real_share", "asked_share"]].set_axis(["real", "asked for"], axis=1)
    svg = charts.bars("Each target's share of the score", "share in percent", shares)
    caption = "Sparse or heavy-tailed targets fall short of their weight; scaler.calibrate=true closes the gap."
    yield "shares", svg, caption + cut
    svg = charts.bars("Skill on each target", "correlation", _highest_and_lowest(targets["correlation"]).to_frame())
    yield "target_skill", svg, "Correlation between a target's part in the true and the predicted directions." + cut


def _curve(evaluation: Evaluation, model: FittedModel, curve: pd.DataFrame) -> Plot:
    scores, kept = curve.set_index("round")["valid_cosine"], model.best_iteration
    svg = charts.line("Learning curve", "round", evaluation.metric_name, scores, {f"{kept:,} rounds kept": kept})
    start = STARTS[model.params["start"]]
    caption = f"On the validation rows, which decide when to stop. Round 0 has no trees, and is {start}."
    if kept > scores.idxmax() and model.params["early_stopping_rounds"]:
        caption += " Rounds past the peak are kept while these rows cannot tell the scores apart."
    if model.params["preset"] == "best":
        caption += " This preset averages several models. The curve is of the one that counts most, not of the average."
    if evaluation.n_folds:
        caption += (
            " The curve is not from the folds, which give the out-of-fold scores. It is from the kept model,"
            " which held rows out to choose its rounds and then learnt from them too."
        )
    return "learning_curve", svg, caption


def _importances(model: FittedModel) -> Plot:
    shares = pd.Series(model.importances, model.encoder.schema.names).sort_values(ascending=False, kind="stable")
    svg = charts.bars("Feature importance", "share in the predictions", shares.head(MAX_BARS).to_frame())
    cut = f" The first {MAX_BARS} of {len(shares):,} show." * (len(shares) > MAX_BARS)
    return "importances", svg, "Each feature's approximate share in the predictions." + cut


def _highest_and_lowest(values: pd.Series) -> pd.Series:
    """The values from high to low, without the middle of a long list."""
    ordered = values.sort_values(ascending=False, kind="stable")
    return ordered if len(ordered) <= MAX_BARS else pd.concat([ordered[: MAX_BARS // 2], ordered[-MAX_BARS // 2 :]])
