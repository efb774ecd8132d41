"""Bringing the contents of an older model folder to the current format, so that it predicts as it always did."""

from cosboost.model.storage import Contents


def migrated(contents: Contents) -> Contents:
    if contents.description["format"] == 1:
        _from_format_1(contents)
    return contents


def _from_format_1(contents: Contents) -> None:
    description, features = contents.description, contents.description["features"]
    features["zoned"] = []  # It did not record whether times had a zone.
    features["gap_is_na"] = [i for i, labels in features["categories"] if "NA" in labels]
    description["facts"]["params_"] = description["parameters"]  # It saved only those that the user gave.
