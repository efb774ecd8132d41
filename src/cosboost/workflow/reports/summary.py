"""A run's result in words and in a small table."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from cosboost.workflow.runs.folder import RunFolder

BASELINES = {
    "baseline_ridge": "linear model",
    "baseline_constant": "best constant",
    "baseline_pairwise": "random target",
}


class Lead(NamedTuple):
    """The model's score minus a baseline's, rounded as it is printed, so that the words agree with the figures."""

    value: float
    low: float
    high: float
    digits: int

    @classmethod
    def of(cls, metrics: Mapping[str, float], baseline: str, interval: str) -> "Lead":
        value, low, high = (
            metrics["cosine"] - metrics[baseline],
            metrics[f"{interval}_low"],
            metrics[f"{interval}_high"],
        )
        digits = next((digits for digits in range(3, 7) if round(low, digits) and round(high, digits)), 3)
        return cls(round(value, digits), round(low, digits), round(high, digits), digits)

    def sentence(self, model: str, baseline: str) -> str:
        style = f"z.{self.digits}f"
        interval = f"(95% interval {self.low:{style}} to {self.high:{style}})"
        if self.low > 0:
            return f"{model} beats {baseline} by {self.value:{style}} {interval}."
        how = "is worse, and differs" if self.high < 0 else "differs"
        return f"{model} does not beat {baseline}: it {how} by {self.value:+{style}} {interval}."


class Verdict(NamedTuple):
    outcome: Literal["better", "level", "worse"]
    sentences: list[str]


def verdict(metrics: Mapping[str, float]) -> Verdict:
    """A model is better only if it beats both the constant and the linear model."""
    constant = Lead.of(metrics, "baseline_constant", "lead")
    first = constant.sentence("The model", "the constant")
    if "ridge_lead_low" not in metrics:  # as in a run folder of release 0.1.0
        return Verdict("level" if constant.low > 0 else "worse", [first])
    linear = Lead.of(metrics, "baseline_ridge", "ridge_lead")
    sentences = [first, linear.sentence("It", "the linear model")]
    if constant.low <= 0 or linear.high < 0:
        return Verdict("worse", sentences)
    return Verdict("better" if linear.low > 0 else "level", sentences)


def result_table(folder: RunFolder) -> str:
    metrics = folder.read("metrics.json")
    metric = folder.read("details.json").get("metric", "Cosine")  # Release 0.1.0 stored none.
    interval = f"95% interval {metrics['cosine_low']:.4f} to {metrics['cosine_high']:.4f}"
    lines = [
        f"{metric}, on {metrics['rows_scored']:,} held-out rows",
        f"  model          {metrics['cosine']:7.4f}   {interval}",
        *(f"  {label:15}{metrics[key]:7.4f}" for key, label in BASELINES.items()),
        f"  model, raw     {metrics['raw_cosine']:7.4f}   in the targets' own units",
        *verdict(metrics).sentences,
    ]
    if metrics["zero_vectors"]:
        lines.append(
            f"{metrics['zero_vectors']:,} scored target vectors are zero. They have no direction, and count as 0."
        )
    return "\n".join([*lines, folder.learnt_from]).rstrip()
