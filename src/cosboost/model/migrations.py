"""Bringing the contents of an older model folder to the current format, so that it predicts as it always did."""

import numpy as np

from cosboost.model.storage import Contents


def migrated(contents: Contents) -> Contents:
    if contents.description["format"] == 1:
        _from_format_1(contents)
    return contents


def _from_format_1(contents: Contents) -> None:
    description, features, arrays = contents.description, contents.description["features"], contents.arrays
    features["zoned"] = []  # It did not record whether times had a zone.
    features["gap_is_na"] = [i for i, labels in features["categories"] if "NA" in labels]
    description["facts"]["params_"] = description["parameters"]  # It saved only those that the user gave.
    # It had no vectors, no sparse features and no clipping.
    features["widths"], description["non_negative"] = [], False
    arrays["dense"], arrays["sparse_scale"] = np.arange(len(arrays["centre"])), np.empty(0, np.float32)
    for i in range(description["n_starts"]):
        arrays[f"start{i}.projection"] = np.diag(arrays.pop(f"start{i}.stretch"))  # It scaled each term on its own.
        arrays[f"start{i}.sparse_terms"] = np.empty(0, np.int32)
        arrays[f"start{i}.sparse_coefficients"] = np.empty((0, len(arrays[f"start{i}.intercept"])), np.float32)
    arrays["scales"] = np.ones(len(arrays["trees"]), np.float32)
