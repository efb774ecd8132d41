"""What the validation rows chose for each member, as the plain values that a saved model keeps for `refit`."""

from typing import Any

import numpy as np

from cosboost.errors import InputError
from cosboost.model.fitted import Choices, FittedModel
from cosboost.model.predictor import Predictor
from cosboost.model.smooth import SmoothModel
from cosboost.training.least_squares import Penalty
from cosboost.training.member import Member
from cosboost.training.params import BoostingParams
from cosboost.training.rbf import rbf_penalty
from cosboost.training.ridge import RidgeFit

_KEPT = ("seed", "blend", "n_rounds", "length", "weight")  # of a member, as they are
_EMPTY = np.empty(0)


def choices_of(members: list[Member], predictor: Predictor, is_grouped: bool) -> Choices:
    """A ridge fit goes by the number of the predictor's smooth model that has its basis."""
    bases = [id(smooth.basis) for smooth in predictor.smooth_models]
    numbers = [bases.index(id(member.ridge.model.basis)) for member in members]
    ridges = [_ridge_choices(members[numbers.index(i)].ridge) for i in range(len(bases))]
    values = {
        "members": [_member_values(member) | {"ridge": i} for member, i in zip(members, numbers, strict=True)],
        "ridges": [ridge.values for ridge in ridges],
        "is_grouped": is_grouped,
    }
    arrays = {f"{name}{i}": array for i, ridge in enumerate(ridges) for name, array in ridge.arrays.items()}
    return Choices(values, arrays)


def members_of(model: FittedModel) -> list[Member]:
    """The members with their choices. What training them again replaces or does not read is left empty."""
    if model.choices is None:
        raise InputError("This model is from cosboost 0.1.0, which did not save what refit needs. Call fit instead.")
    (values, arrays), smooth_models = model.choices, model.predictor.smooth_models
    ridges = [
        _ridge(
            smooth._replace(sparse_terms=smooth_models[0].sparse_terms),  # The first has those of all.
            values["ridges"][i],
            {name: arrays[f"{name}{i}"] for name in ("terms", "others", "sparse")},
            len(model.encoder.sparse),
        )
        for i, smooth in enumerate(smooth_models)
    ]
    return [
        Member(
            params=BoostingParams(**member["params"] | {"given": frozenset(member["params"]["given"])}),
            ridge=ridges[member["ridge"]],
            mean_target=_EMPTY,
            forest=model.predictor.forest.empty(1),
            curve=[],
            importances=_EMPTY,
            **{name: member[name] for name in _KEPT},
        )
        for member in values["members"]
    ]


def _member_values(member: Member) -> dict[str, Any]:
    params = vars(member.params) | {"given": sorted(member.params.given)}
    return _plain({name: getattr(member, name) for name in _KEPT}) | {"params": _plain(params)}


def _ridge_choices(ridge: RidgeFit) -> Choices:
    """The penalty's RBF block is a multiple of one that the basis gives, and most sparse features share a penalty."""
    penalty, basis = ridge.penalty, ridge.model.basis
    rbf = penalty.rbf[0, 0] / rbf_penalty(basis._replace(centres=basis.centres[:1])).item() if len(penalty.rbf) else 0
    usual = np.median(penalty.sparse) if len(penalty.sparse) else 0
    others = np.flatnonzero(penalty.sparse != usual).astype(np.int32)
    return Choices(
        _plain({"length_unit": ridge.length_unit, "rbf": rbf, "sparse": usual}),
        {"terms": penalty.terms, "others": others, "sparse": penalty.sparse[others]},
    )


def _ridge(smooth: SmoothModel, values: dict[str, Any], arrays: dict[str, Any], n_sparse: int) -> RidgeFit:
    sparse = np.full(n_sparse, values["sparse"], arrays["sparse"].dtype)
    sparse[arrays["others"]] = arrays["sparse"]
    penalty = Penalty(arrays["terms"], values["rbf"] * rbf_penalty(smooth.basis), sparse)
    return RidgeFit(smooth, penalty, cosine=np.nan, relevance=_EMPTY, length_unit=values["length_unit"])


def _plain(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value.item() if isinstance(value, np.generic) else value for name, value in values.items()}
