"""Whether two columns put the rows in the same order, which makes one a copy of the other in some units."""

import numpy as np

from cosboost._utils.typing import Vector

MIN_LEVELS = 20  # With fewer distinct values, a feature may order a target perfectly and still be its cause.
MIN_UNUSUAL_ROWS = 10  # that differ from a column's commonest value; fewer may agree by chance
MAX_DISORDER = 0.02  # out-of-order neighbours for each distinct value, which allows a copy a few corrected cells


def is_copy(feature: Vector, target: Vector) -> bool:
    observed = ~(np.isnan(feature) | np.isnan(target))
    feature, target = feature[observed], target[observed]
    if disorder(feature[:2000], target[:2000]) > 100:  # settles most features without sorting every row
        return False
    counts = [np.unique_counts(values).counts for values in (feature, target)]
    fewest, most = sorted(map(len, counts))
    if min(len(feature) - count.max(initial=0) for count in counts) < MIN_UNUSUAL_ROWS:
        return False
    if fewest < MIN_LEVELS:
        return fewest == most == len(np.unique(feature + 1j * target)) and not disorder(feature, target)
    return disorder(feature, target) <= MAX_DISORDER * fewest


def disorder(feature: Vector, target: Vector) -> int:
    """How often the feature falls from one row to the next, with the rows in the target's order."""
    ordered = feature[np.lexsort((feature, target))]
    return int((ordered[1:] < ordered[:-1]).sum())
