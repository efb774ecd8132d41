import pytest

from cosboost.workflow.reports.summary import verdict

BEATS_CONSTANT = {"cosine": 0.5, "baseline_constant": 0.1, "lead_low": 0.3, "lead_high": 0.5}


@pytest.mark.parametrize(
    ("low", "high", "outcome", "words"),
    [
        (0.01, 0.03, "better", "beats the linear model by 0.020 (95% interval 0.010 to 0.030)"),
        (0.0001, 0.0003, "better", "beats the linear model by 0.0002 (95% interval 0.0001 to 0.0003)"),
        (-0.01, 0.03, "level", "does not beat the linear model: it differs by +0.010"),
        (1e-9, 3e-9, "level", "does not beat the linear model: it differs by +0.000"),
        (-0.03, -0.01, "worse", "it is worse, and differs by -0.020 (95% interval -0.030 to -0.010)"),
    ],
)
def test_the_verdict_weighs_the_linear_model(low, high, outcome, words):
    linear = {"baseline_ridge": 0.5 - (low + high) / 2, "ridge_lead_low": low, "ridge_lead_high": high}
    found = verdict(BEATS_CONSTANT | linear)
    assert found.outcome == outcome and words in found.sentences[1]
    assert verdict(BEATS_CONSTANT | linear | {"lead_low": -0.1}).outcome == "worse"


def test_the_metrics_of_release_0_1_0_still_get_a_verdict():
    assert verdict(BEATS_CONSTANT).sentences == ["The model beats the constant by 0.400 (95% interval 0.300 to 0.500)."]
