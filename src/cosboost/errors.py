"""The one error that means "your input needs a change", the one warning, and the wording that their messages share."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Data or settings that cosboost cannot use. The message names the cause and the fix, on one line.

    Examples
    --------
    >>> from cosboost import InputError, cosine_score
    >>> try:
    ...     cosine_score([[1, 2]], [[1, 2]], weights=[1])
    ... except InputError as error:
    ...     print(error)
    weights has 1 values, but 2 targets need one each.
    """


class DataWarning(UserWarning):
    """The result is right, but the data kept it from being what was asked for.

    Examples
    --------
    >>> import warnings
    >>> from cosboost import DataWarning, TargetScaler
    >>> with warnings.catch_warnings(record=True, action="always", category=DataWarning) as caught:
    ...     scaler = TargetScaler().fit([[1, 5], [2, 5]])
    >>> print(caught[0].message)
    The target 1 is constant in the training rows. There is nothing to learn about it; consider leaving it out.
    """


def listing(names: Iterable[object], limit: int = 12) -> str:
    """Names for a message, cut short when there are many."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:limit]) + (f" and {len(texts) - limit} more" if len(texts) > limit else "")


def suggestion(name: object, known: Iterable[object]) -> str:
    """A closing sentence that offers the nearest known name, or nothing when none is near."""
    nearest = get_close_matches(str(name), [str(other) for other in known], n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def check_choice(setting: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{setting} is {value!r}, but must be one of {listing(choices)}.{suggestion(value, choices)}")
