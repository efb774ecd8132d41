"""From the graph's inputs to encoded features.

This part repeats the encoder's float64 arithmetic step for step. A feature that differed in its last digit could
fall on the other side of a split.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from onnx import ValueInfoProto, helper

from cosboost._utils.typing import Index
from cosboost.errors import InputError
from cosboost.model.encoder import FeatureEncoder
from cosboost.model.onnx.graph import DOUBLE, FLOAT, STRING, Graph, Value
from cosboost.model.schema import TIME_PARTS, ColumnSchema

FeatureReader = Callable[[Index], Value]  # some of the encoded features, by number: float32 (len(chosen), n_samples)
MATRIX, ROWS = "X", "rows"
DAYS_BEFORE_1970 = 719_162  # since 1 January of the year 1


def inputs(schema: ColumnSchema) -> list[ValueInfoProto]:
    if schema.names is None:
        return [helper.make_tensor_value_info(MATRIX, DOUBLE, [ROWS, len(schema.kinds)])]
    if "" in schema.names:
        raise InputError(
            f"The feature column at position {schema.names.index('')} has an empty name, which an ONNX input cannot "
            "have. Name it and train again."
        )
    return [
        helper.make_tensor_value_info(
            name, STRING if kind == "text" else DOUBLE, [ROWS, schema.widths[i]] if kind == "vector" else [ROWS], kind
        )
        for i, (name, kind) in enumerate(zip(schema.names, schema.kinds, strict=True))
    ]


def numbers(graph: Graph, schema: ColumnSchema) -> Value:
    """`ColumnSchema.numbers`: float64 (n_samples, n_numbers)."""
    if schema.names is None:
        return _without_missing(graph, MATRIX, schema.missing)
    parts, calendar = [], []
    for i, (name, kind) in enumerate(zip(schema.names, schema.kinds, strict=True)):
        column = name if kind == "vector" else graph.Unsqueeze(name, [1])
        if kind == "text":
            column = _codes(graph, column, schema, i)
        elif kind == "number":
            column = _without_missing(graph, column, schema.missing)
        elif kind == "time":
            calendar += _time_parts(graph, column)
        parts.append(column)
    return graph.Concat(*parts, *calendar, axis=1) if len(schema.kinds) + len(calendar) > 1 else parts[0]


def encoded(graph: Graph, encoder: FeatureEncoder, numbers: Value) -> FeatureReader:
    """`FeatureEncoder.encode`. Each part of the model computes only the features that it reads."""
    by_column, sources = graph.Transpose(numbers), np.append(encoder.dense, encoder.sparse).astype(np.int32)
    centre = np.append(encoder.centre, np.zeros(len(encoder.sparse)))[:, None]
    scale = np.append(encoder.scale, encoder.sparse_scale)[:, None]

    def features(chosen: Index) -> Value:
        x = graph.Gather(by_column, sources[chosen])
        x = graph.Sub(x, centre[chosen]) if centre[chosen].any() else x
        return graph.Cast(graph.Mul(x, scale[chosen]), to=FLOAT)

    return features


def _without_missing(graph: Graph, x: Value, missing: tuple[float, ...]) -> Value:
    for marker in missing:
        x = graph.Where(graph.Equal(x, float(marker)), np.nan, x)
    return x


def _codes(graph: Graph, column: Value, schema: ColumnSchema, i: int) -> Value:
    """ONNX cannot fold case or parse numbers portably, so the usual spellings of each label are listed."""
    spellings = sorted({other for label in schema.categories[i] for other in _spellings(label)} | {""})
    gap = "" if "" in schema.categories[i] else None
    codes = schema.codes(i, pd.Series([label or gap for label in spellings], dtype=object))
    table = {"keys_strings": spellings, "values_floats": codes.tolist(), "default_float": np.nan}
    return graph.Cast(graph.LabelEncoder(column, domain="ai.onnx.ml", **table), to=DOUBLE)


def _spellings(label: str) -> set[str]:
    bare = label.strip()
    return {label, bare, bare.lower(), bare.upper(), bare.title(), f"{bare}.0" if bare.lstrip("-").isdigit() else bare}


def _time_parts(graph: Graph, seconds: Value) -> list[Value]:
    def divide(x: Value, period: float, most: float = np.inf) -> tuple[Value, Value]:
        whole = graph.Min(graph.Floor(graph.Div(x, period)), most)
        return whole, graph.Sub(x, graph.Mul(whole, period))

    days, second_of_day = divide(seconds, 86_400.0)
    day = days = graph.Add(days, float(DAYS_BEFORE_1970))  # Day 0 is a Monday.
    # Remove whole spans of 400, 100, 4 and 1 years. The fourth century and the fourth year are a day longer.
    for period, most in (146_097.0, np.inf), (36_524.0, 3.0), (1_461.0, np.inf), (365.0, 3.0):
        _, day = divide(day, period, most)
    parts = {
        "day_of_year": graph.Add(day, 1.0),
        "day_of_week": divide(days, 7.0)[1],
        "hour": divide(second_of_day, 3_600.0)[0],
    }
    return [parts[name] for name in TIME_PARTS]
