"""What evaluation leaves in a run folder: plots, `report.html`, `details.json` and, last, `metrics.json`."""

from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from jinja2 import Template

from cosboost.estimator import CosineRegressor
from cosboost.folders import written_aside
from cosboost.workflow.evaluation import Evaluation
from cosboost.workflow.reports import charts
from cosboost.workflow.run_folder import RunFolder
from cosboost.workflow.summary import BASELINES, verdict
from cosboost.workflow.tables import write_batches

MOST_BARS = 16
Plot = tuple[str, str, str]  # file name, SVG, and what to read from it


def write_report(folder: RunFolder, evaluation: Evaluation, model: CosineRegressor) -> None:
    metrics = evaluation.metrics
    plots = [*_scores(evaluation), *_targets(evaluation.targets), *_model(model)]
    folder.reopen()
    with written_aside(folder / "plots") as aside:
        curve = pd.DataFrame(model.learning_curve_, columns=["round", "valid_cosine"]).round(10)
        write_batches(aside / "learning_curve.csv", [curve])
        write_batches(aside / "targets.csv", [evaluation.targets.reset_index()])
        for name, svg, _ in plots:
            (aside / f"{name}.svg").write_bytes(svg.encode())
    template = Template(Path(__file__).with_name("report.html").read_text("utf-8"), autoescape=True, trim_blocks=True)
    figures = [(name, b64encode(svg.encode()).decode(), caption) for name, svg, caption in plots]
    page = template.render(
        metrics=metrics, verdict=verdict(metrics), summary=evaluation.facts["summary"], figures=figures
    )
    folder.write("report.html", page)
    folder.write("details.json", evaluation.details())
    folder.write("metrics.json", metrics)


def _scores(evaluation: Evaluation) -> Iterator[Plot]:
    metrics, profile = evaluation.metrics, evaluation.profile
    scores = {"cosine": [metrics[key] for key in ("cosine", *BASELINES)]}
    interval = metrics["cosine_low"], metrics["cosine_high"]
    svg = charts.bars("Model against baselines", ["model", *BASELINES.values()], scores, interval)
    yield "baselines", svg, "Cosine on held-out rows, with the model's 95% interval. The constant is the one to beat."
    if profile.angles is not None:
        svg = charts.histogram("Angle between prediction and truth", "degrees", *profile.angles)
        yield "angles", svg, "0° is a perfect direction, and 90° is no better than chance."
    if profile.by_length is not None:
        svg = charts.line(
            "Cosine against the target's length", "length in the scaled space, by tenths", *profile.by_length
        )
        yield "by_length", svg, "The direction of a short target is mostly noise, so the left end is usually low."
    if profile.by_time is not None:
        svg = charts.line("Cosine over time", "time", *profile.by_time)
        yield "by_time", svg, "A fall towards the right means that the model ages."
    elif profile.by_group is not None:
        shown = _ends(profile.by_group)
        svg = charts.bars("Cosine by group", list(shown.index), {"cosine": list(shown)})
        yield "by_group", svg, "Where there are many groups, the best and the worst are shown."


def _targets(targets: pd.DataFrame) -> Iterator[Plot]:
    if len(targets) > 1:
        shown = targets.loc[_ends(targets["real_share"] - targets["asked_share"]).index]
        shares = {"real": list(shown["real_share"]), "asked": list(shown["asked_share"])}
        svg = charts.bars("Each target's share of the cosine", list(shown.index), shares)
        yield (
            "shares",
            svg,
            "Sparse or heavy-tailed targets fall short of their weight; scaler.calibrate=true closes the gap.",
        )
    skill = _ends(targets["correlation"])
    svg = charts.bars("Skill on each target", list(skill.index), {"correlation": list(skill)})
    yield "target_skill", svg, "Correlation between a target's part in the true and the predicted directions."


def _model(model: CosineRegressor) -> Iterator[Plot]:
    rounds, scores = np.round(model.learning_curve_, 10).T
    svg = charts.line("Learning curve", "round", rounds, scores, mark=model.best_iteration_)
    yield "learning_curve", svg, "Cosine on the validation rows. Round 0 is the ridge fit that the trees start from."
    top = pd.Series(model.feature_importances_, model.schema_.names).sort_values(ascending=False, kind="stable")[
        :MOST_BARS
    ]
    svg = charts.bars("Feature importance", list(top.index), {"importance": list(top)})
    yield "importances", svg, "Each feature's approximate share in the predictions."


def _ends(values: pd.Series) -> pd.Series:
    """The values from high to low, without the middle of a long list."""
    ordered = values.sort_values(ascending=False, kind="stable")
    return ordered if len(ordered) <= MOST_BARS else pd.concat([ordered[: MOST_BARS // 2], ordered[-MOST_BARS // 2 :]])
