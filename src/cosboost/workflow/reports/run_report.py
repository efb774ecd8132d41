"""What evaluation leaves in a run folder: plots, `report.html`, `details.json` and, last, `metrics.json`."""

from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from jinja2 import Template

from cosboost.model.fitted import FittedModel
from cosboost.workflow.data.tables import write_batches
from cosboost.workflow.reports import charts
from cosboost.workflow.reports.summary import BASELINES, verdict
from cosboost.workflow.runs.folder import RunFolder
from cosboost.workflow.stages.evaluate import Evaluation

MAX_BARS = 16
Plot = tuple[str, str, str]  # file name, SVG, and what to read from it


def write_report(folder: RunFolder, evaluation: Evaluation, model: FittedModel) -> None:
    metrics = evaluation.metrics
    plots = [*_scores(evaluation), *_targets(evaluation.targets), *_model(model)]
    folder.reopen()
    curve = pd.DataFrame(model.learning_curve, columns=["round", "valid_cosine"]).round(10)
    tables = {"learning_curve.csv": curve, "targets.csv": evaluation.targets.reset_index()}
    for name, table in tables.items():
        write_batches(folder / "plots" / name, [table])
    for name, svg, _ in plots:
        folder.write(f"plots/{name}.svg", svg)
    template = Template(Path(__file__).with_name("report.html").read_text("utf-8"), autoescape=True, trim_blocks=True)
    figures = [(name, b64encode(svg.encode()).decode(), caption) for name, svg, caption in plots]
    page = template.render(metrics=metrics, verdict=verdict(metrics), summary=evaluation.facts.summary, figures=figures)
    folder.write("report.html", page)
    folder.save_scores(metrics, evaluation.details(), [*tables, *(f"{name}.svg" for name, _, _ in plots)])


def _scores(evaluation: Evaluation) -> Iterator[Plot]:
    metrics, breakdown = evaluation.metrics, evaluation.breakdown
    scores = {"cosine": [metrics[key] for key in ("cosine", *BASELINES)]}
    interval = metrics["cosine_low"], metrics["cosine_high"]
    svg = charts.bars("Model against baselines", ["model", *BASELINES.values()], scores, interval)
    yield "baselines", svg, "Cosine on held-out rows, with the model's 95% interval. The constant is the one to beat."
    if breakdown.angles is not None:
        svg = charts.histogram("Angle between prediction and truth", "degrees", *breakdown.angles)
        yield "angles", svg, "0° is a perfect direction, and 90° is no better than chance."
    if breakdown.by_length is not None:
        svg = charts.line(
            "Cosine against the target's length", "length in the scaled space, by tenths", *breakdown.by_length
        )
        yield "by_length", svg, "The direction of a short target is mostly noise, so the left end is usually low."
    if breakdown.by_time is not None:
        svg = charts.line("Cosine over time", "time", *breakdown.by_time)
        yield "by_time", svg, "A fall towards the right means that the model ages."
    elif breakdown.by_group is not None:
        shown = _highest_and_lowest(breakdown.by_group)
        svg = charts.bars("Cosine by group", list(shown.index), {"cosine": list(shown)})
        yield "by_group", svg, "Where there are many groups, the best and the worst are shown."


def _targets(targets: pd.DataFrame) -> Iterator[Plot]:
    if len(targets) > 1:
        shown = targets.loc[_highest_and_lowest(targets["real_share"] - targets["asked_share"]).index]
        shares = {"real": list(shown["real_share"]), "asked": list(shown["asked_share"])}
        svg = charts.bars("Each target's share of the cosine", list(shown.index), shares)
        yield (
            "shares",
            svg,
            "Sparse or heavy-tailed targets fall short of their weight; scaler.calibrate=true closes the gap.",
        )
    skill = _highest_and_lowest(targets["correlation"])
    svg = charts.bars("Skill on each target", list(skill.index), {"correlation": list(skill)})
    yield "target_skill", svg, "Correlation between a target's part in the true and the predicted directions."


def _model(model: FittedModel) -> Iterator[Plot]:
    rounds, scores = np.round(model.learning_curve, 10).T
    svg = charts.line("Learning curve", "round", rounds, scores, mark=model.best_iteration)
    yield "learning_curve", svg, "Cosine on the validation rows. Round 0 is the ridge fit that the trees start from."
    top = pd.Series(model.importances, model.encoder.schema.names).sort_values(ascending=False, kind="stable")[
        :MAX_BARS
    ]
    svg = charts.bars("Feature importance", list(top.index), {"importance": list(top)})
    yield "importances", svg, "Each feature's approximate share in the predictions."


def _highest_and_lowest(values: pd.Series) -> pd.Series:
    """The values from high to low, without the middle of a long list."""
    ordered = values.sort_values(ascending=False, kind="stable")
    return ordered if len(ordered) <= MAX_BARS else pd.concat([ordered[: MAX_BARS // 2], ordered[-MAX_BARS // 2 :]])
