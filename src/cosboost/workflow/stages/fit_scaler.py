"""The fit_scaler stage."""

import numpy as np

from cosboost._utils.validation import TargetWeights, as_column_weights
from cosboost.model.scaling import Scaling
from cosboost.scalers.fitting import Method, fit_scaling
from cosboost.workflow.config import ScalerConfig, WeightsConfig
from cosboost.workflow.data.dataset import Dataset
from cosboost.workflow.data.tables import find_column


def fit_scaler(dataset: Dataset, scaler: ScalerConfig, weights: WeightsConfig) -> list[Scaling]:
    """One scaling for each fold, fitted on that fold's training rows alone."""
    method = _automatic_method(dataset) if scaler.method == "auto" else scaler.method
    values = _target_weights(dataset, weights)
    return [
        fit_scaling(dataset.y(rows), method, values, scaler.calibrate, dataset.weight(rows), dataset.communicator)
        for rows in dataset.fitting_rows
    ]


def _automatic_method(dataset: Dataset) -> Method:
    """Targets that come as one vector share a unit."""
    first, *others = dataset.target_widths.values()
    return "none" if first and not others else "mean_abs"


def _target_weights(dataset: Dataset, weights: WeightsConfig) -> TargetWeights:
    """A weight that is given for a whole vector is divided among its elements."""
    values, columns = weights.values, dataset.roles.targets
    if isinstance(values, dict):
        values = {find_column(name, columns, setting="weights", noun="target"): w for name, w in values.items()}
    widths = np.array([width or 1 for width in dataset.target_widths.values()])
    if values is None or widths.max() == 1 or (isinstance(values, list) and len(values) != len(columns)):
        return values
    return np.repeat(as_column_weights(values, columns, len(columns)) / widths, widths)
