"""A run's result in words and in a small table."""

from collections.abc import Mapping

BASELINES = {
    "baseline_ridge": "linear model",
    "baseline_constant": "best constant",
    "baseline_pairwise": "random target",
}


def verdict(metrics: Mapping[str, float]) -> str:
    lead = metrics["cosine"] - metrics["baseline_constant"]
    interval = f"95% interval {metrics['lead_low']:.3f} to {metrics['lead_high']:.3f}"
    if metrics["lead_low"] > 0:
        return f"The model beats the constant by {lead:.3f} ({interval})."
    return f"The model does not beat the constant: it differs by {lead:+.3f} ({interval})."


def result_table(metrics: Mapping[str, float]) -> str:
    interval = f"95% interval {metrics['cosine_low']:.4f} to {metrics['cosine_high']:.4f}"
    lines = [
        f"Cosine on {metrics['rows_scored']:,} held-out rows",
        f"  model          {metrics['cosine']:7.4f}   {interval}",
        *(f"  {label:15}{metrics[key]:7.4f}" for key, label in BASELINES.items()),
        f"  model, raw     {metrics['raw_cosine']:7.4f}   in the targets' own units",
        verdict(metrics),
    ]
    if metrics["zero_vectors"]:
        lines.append(
            f"{metrics['zero_vectors']:,} scored target vectors are zero. They have no direction, and count as 0."
        )
    return "\n".join(lines)
