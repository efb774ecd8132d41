"""Labels in new rows that a model does not know. It reads them as gaps, which must not pass unnoticed."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import pandas as pd

from cosboost.errors import InputError, listing
from cosboost.model.schema import ColumnSchema
from cosboost.workflow.data.tables.reading import TOTAL

MIN_ROWS_TO_REFUSE = 10  # Fewer may all be new by chance.


def has_total(columns: Iterable[Iterable[object]]) -> bool:
    """Whether "Total" is among the labels of training, so that a last row with that label is no row of sums."""
    is_total = re.compile(TOTAL).match
    return any(is_total(str(label)) for labels in columns for label in labels)


@dataclass
class LabelCounts:
    """For each text feature, the cells with any label and with an unseen one, added up over batches."""

    schema: ColumnSchema
    labelled: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)  # a label of the table beside those of the model

    def add(self, features: pd.DataFrame) -> None:
        for i, (known, labelled) in self.schema.count_known_labels(features).items():
            name = features.columns[i]
            self.labelled[name] += labelled
            self.unseen[name] += labelled - known
            if labelled and not known:
                expected = listing(map(repr, self.schema.categories[i]), 3)
                self.examples[name] = f"it has {features[name].dropna().iloc[0]!r}, and the model knows {expected}"

    def refuse_unknown_columns(self, table: object) -> None:
        for name, count in self.unseen.items():
            if count == self.labelled[name] >= MIN_ROWS_TO_REFUSE:
                raise InputError(
                    f"The column {name!r} of {table} has no label that the model knows: {self.examples[name]}. "
                    "Spell them as in training. If they are all new, empty the column, or train with it in data.drop."
                )

    def remarks(self, table: object) -> list[str]:
        return [
            f"{count:,} of {self.labelled[name]:,} labels in the column {name!r} of {table} were unseen or rare in "
            "training, and count as missing."
            for name, count in (+self.unseen).items()
        ]
