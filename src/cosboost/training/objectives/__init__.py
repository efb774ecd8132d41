"""Losses and their derivatives. They know nothing of trees.

An objective takes the vector layout, the targets and the predictions. It returns the gradient of the summed loss,
(n_samples, n_outputs), and the hessian's diagonal or a positive stand-in for it: (n_samples, 1), or one for each cell.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal, get_args

from cosboost._utils.typing import Matrix
from cosboost.errors import check_choice
from cosboost.metrics.vectors import VectorLayout
from cosboost.training.objectives import losses
from cosboost.training.objectives.differences import Scheme
from cosboost.training.objectives.losses import Derivatives, Loss

Objective = Callable[[VectorLayout, Matrix, Matrix], Derivatives]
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


def with_clipping(objective: Objective) -> Objective:
    """For predictions that will be clipped at zero: where the target is zero, one below zero is already right."""
    return lambda layout, y_true, y_pred: objective(layout, y_true, losses.clipped_where_zero(y_true, y_pred))
