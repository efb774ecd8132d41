"""The whole graph, from raw columns to predictions in the targets' units, and its file."""

import json
from functools import reduce
from importlib.metadata import version
from pathlib import Path

import numpy as np
from onnx import ModelProto, helper
from onnx.checker import MAXIMUM_PROTOBUF

from cosboost._utils.files import atomic_write
from cosboost.errors import InputError
from cosboost.model.encoder import FeatureEncoder
from cosboost.model.fitted import FittedModel
from cosboost.model.onnx.features import ROWS, encoded, inputs, numbers
from cosboost.model.onnx.forest import add_forest
from cosboost.model.onnx.graph import DOUBLE, IR_VERSION, OPSETS, Graph, Value
from cosboost.model.onnx.smooth import needs_order, smooth_prediction
from cosboost.model.predictor import Predictor
from cosboost.model.scaling import Scaling

PRODUCER, OUTPUT = "cosboost", "predictions"
BLOCK_CELLS, MIN_BLOCK_ROWS, MAX_BLOCK_ROWS = 2**21, 16, 256


def write_onnx(model: FittedModel, path: Path) -> None:
    if path.exists() and not _is_replaceable(path):
        raise InputError(f"{path} is not a model that cosboost exported, and would be lost. Choose another file.")
    content = _as_onnx(model).SerializeToString()
    with atomic_write(path) as draft:
        draft.write_bytes(content)


def _is_replaceable(path: Path) -> bool:
    """Empty, or an earlier export. An ONNX file begins with two bytes for its version, and then names its producer."""
    if not path.is_file():
        return False
    producer = ModelProto(producer_name=PRODUCER).SerializeToString()
    with path.open("rb") as file:
        return not file.read(2) or file.read(len(producer)) == producer


def _as_onnx(model: FittedModel) -> ModelProto:
    columns = inputs(model.encoder.schema)
    names, output = {column.name for column in columns}, OUTPUT
    while output in names:
        output += "_"
    graph = Graph(names)
    blocks = _predicted_blocks(graph, model, numbers(graph, model.encoder.schema))
    graph.ConcatFromSequence(blocks, axis=0, output=output)
    # Each constant's key is its content. Protobuf fails without a message on a larger model.
    if (size := sum(map(len, graph.constants)) + sum(node.ByteSize() for node in graph.nodes)) > MAXIMUM_PROTOBUF:
        raise InputError(
            f"The model would take {size / 1e9:.1f} GB, and an ONNX file holds {MAXIMUM_PROTOBUF / 1e9:.1f} GB. "
            "Train it with fewer features, targets or trees."
        )
    result = helper.make_tensor_value_info(output, DOUBLE, [ROWS] if model.flat else [ROWS, model.scaling.n_outputs])
    proto = helper.make_model(
        helper.make_graph(graph.nodes, PRODUCER, columns, [result], list(graph.constants.values())),
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        ir_version=IR_VERSION,
        producer_name=PRODUCER,
        producer_version=version("cosboost"),
    )
    helper.set_model_props(proto, {"targets": json.dumps(model.scaling.names)})
    return proto


def _predicted_blocks(graph: Graph, model: FittedModel, table: Value) -> Value:
    """A sequence of predictions for a block of rows each, which bounds the memory that a large batch needs."""
    row_shape = [] if model.flat else [model.scaling.n_outputs]

    def append(blocks: Value, first: Value, end: Value) -> Value:
        raw = _raw(graph, model.encoder, model.predictor, graph.Slice(table, first, end))
        y = _in_target_units(graph, raw, model.predictor, model.scaling)
        return graph.SequenceInsert(blocks, graph.Reshape(y, [-1, *row_shape]))

    row_cells = model.encoder.n_encoded + len(model.predictor.forest.trees) + model.scaling.n_outputs
    height = np.clip([BLOCK_CELLS // row_cells], MIN_BLOCK_ROWS, MAX_BLOCK_ROWS)
    kind = helper.make_sequence_type_proto(helper.make_tensor_type_proto(DOUBLE, [None, *row_shape]))
    no_rows = graph.SequenceConstruct(np.empty((0, *row_shape)))
    return graph.fold(append, no_rows, kind, graph.Shape(table, end=1), height)


def _raw(graph: Graph, encoder: FeatureEncoder, predictor: Predictor, rows: Value) -> Value:
    """`Predictor.raw` of the encoded rows."""
    features, ordered = encoded(graph, encoder, rows), needs_order(predictor, encoder)
    parts = [smooth_prediction(graph, part, features, len(encoder.dense), ordered) for part in predictor.smooth_models]
    width = len(predictor.smooth_models[0].intercept)
    pred = graph.Expand(reduce(graph.Add, parts), graph.Concat(graph.Shape(rows, end=1), [width], axis=0))
    pred = add_forest(graph, predictor.forest, features, pred, width)
    if predictor.target_basis is not None:
        pred = graph.MatMul(pred, predictor.target_basis)
    return graph.Relu(pred) if predictor.non_negative else pred


def _in_target_units(graph: Graph, raw: Value, predictor: Predictor, scaling: Scaling) -> Value:
    """`Predictor.write_scaled` and then `Scaling.inverse_transform`, as one product and one sum in float64."""
    slope = predictor.length / np.where(scaling.scale > 0, scaling.scale, np.inf)
    intercept = scaling.inverse_transform(np.full(scaling.n_outputs, predictor.offset))
    return graph.Add(graph.Mul(graph.Cast(raw, to=DOUBLE), slope), intercept)
