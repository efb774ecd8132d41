"""The fit_scaler stage."""

from cosboost.model.scaling import Scaling
from cosboost.scalers.fitting import fit_scaling
from cosboost.workflow.config import ScalerConfig, WeightsConfig
from cosboost.workflow.data.dataset import Dataset
from cosboost.workflow.data.tables import find_column


def fit_scaler(dataset: Dataset, scaler: ScalerConfig, weights: WeightsConfig) -> list[Scaling]:
    """One scaling for each fold, fitted on that fold's training rows alone."""
    values, targets = weights.values, dataset.roles.targets
    if isinstance(values, dict):
        values = {find_column(name, targets, setting="weights", noun="target"): w for name, w in values.items()}
    return [
        fit_scaling(
            dataset.y(rows), scaler.method, values, scaler.calibrate, dataset.weight(rows), dataset.communicator
        )
        for rows in dataset.fitting_rows
    ]
