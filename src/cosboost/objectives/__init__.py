"""Losses and their derivatives. They know nothing of trees.

An objective takes the vectors, the targets and the predictions, and returns the gradient of the summed loss,
(n_samples, n_outputs), with a curvature to divide it by: (n_samples, 1), or one for each cell.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal, get_args

from cosboost.arrays import Matrix
from cosboost.cosine import Vectors
from cosboost.errors import check_choice
from cosboost.objectives import losses
from cosboost.objectives.differences import Scheme
from cosboost.objectives.losses import Derivatives, Loss

Objective = Callable[[Vectors, Matrix, Matrix], Derivatives]
ObjectiveName = Literal["cosine", "cosine_fd", "cosine_textbook", "squared_error"]


def make_objective(objective: ObjectiveName | Loss, scheme: Scheme, softness: float) -> Objective:
    check_choice("scheme", scheme, get_args(Scheme))
    if callable(objective):
        return partial(losses.own_loss, loss=objective, softness=softness, scheme=scheme)
    check_choice("objective", objective, get_args(ObjectiveName))
    named: dict[str, Objective] = {
        "cosine": partial(losses.softened_cosine, softness=softness),
        "cosine_fd": partial(losses.differenced_cosine, softness=softness, scheme=scheme),
        "cosine_textbook": partial(losses.textbook_cosine, scheme=scheme),
        "squared_error": losses.squared_error,
    }
    return named[objective]
