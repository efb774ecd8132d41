"""The forest, as ONNX's TreeEnsembleRegressor. ONNX Runtime 1.21 computes its successor, TreeEnsemble, wrongly.

In a tree that several outputs share, a leaf holds only the number of its row in a table, which keeps the file small.
"""

import numpy as np

from cosboost._utils.typing import Index, Matrix, Vector
from cosboost.errors import InputError
from cosboost.model.encoder import LARGEST
from cosboost.model.forest import CATEGORIES, FEATURE, MISSING_RIGHT, N_SPLITS, OUTPUT, RULE, SOURCE, WORDS, Forest
from cosboost.model.onnx.features import FeatureReader
from cosboost.model.onnx.graph import FLOAT, FLOAT_MATRIX, INT64, Graph, Value

MAX_LEAVES = 2**24  # float32 counts exactly up to here
GATHERED_CELLS = 2**19  # of leaf values that are summed at once
BYTE_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)


def add_forest(graph: Graph, forest: Forest, features: FeatureReader, pred: Value, n_outputs: int) -> Value:
    """`Forest.add_to`."""
    if not len(forest.trees):
        return pred
    tree = np.repeat(np.arange(len(forest.trees)), forest.trees[:, N_SPLITS] + 1)  # of each leaf
    if forest.leaves.shape[1] == 1:
        values = forest.leaves[:, 0] * forest.scales[tree]
        return graph.Add(pred, _walk(graph, forest, features, values, forest.trees[tree, OUTPUT], n_outputs))
    if len(tree) > MAX_LEAVES:
        raise InputError(f"The trees have {len(tree):,} leaves, and ONNX can number {MAX_LEAVES:,}. Train fewer trees.")
    leaves = _walk(graph, forest, features, np.arange(len(tree)), tree, len(forest.trees))
    table = graph.Mul(graph.Cast(forest.leaves, to=FLOAT), graph.Gather(forest.scales[:, None], tree.astype(np.int32)))
    return _add_rows(graph, pred, table, graph.Cast(graph.Transpose(leaves), to=INT64))


def _add_rows(graph: Graph, pred: Value, table: Value, rows: Value) -> Value:
    """pred + table[rows].sum(axis=0), a few trees at a time."""

    def add(total: Value, first: Value, end: Value) -> Value:
        return graph.Add(total, graph.ReduceSum(graph.Gather(table, graph.Slice(rows, first, end)), [0], keepdims=0))

    at_once = graph.Add(graph.Div([GATHERED_CELLS], graph.Size(pred)), [1])
    return graph.fold(add, pred, FLOAT_MATRIX, graph.Shape(rows, end=1), at_once)


def _walk(
    graph: Graph, forest: Forest, features: FeatureReader, values: Vector, outputs: Index, n_outputs: int
) -> Value:
    """(n_samples, n_outputs): the sum of the `values` of a row's leaves, each in its column of `outputs`."""
    x, columns = _split_inputs(graph, forest, features)
    # The encoder clips features to LARGEST and the graph does not, so from there on no value may exceed a threshold.
    thresholds = np.where(forest.thresholds >= np.float32(LARGEST), np.inf, forest.thresholds)
    thresholds[forest.splits[:, RULE] == CATEGORIES] = 0.5
    # Each tree's nodes are its splits and then its leaves, numbered from 0.
    sizes = 2 * forest.trees[:, N_SPLITS].astype(np.intp) + 1
    tree = np.repeat(np.arange(len(sizes)), sizes)
    node = np.arange(len(tree)) - (sizes.cumsum() - sizes)[tree]
    is_split = node < forest.trees[tree, N_SPLITS]
    stays, moves = np.append(node[is_split], node[~is_split][::-1])[_links(forest)]

    def for_nodes(of_splits: Vector) -> list[float]:
        of_nodes = np.zeros(len(node), of_splits.dtype)
        of_nodes[is_split] = of_splits
        return of_nodes.tolist()

    return graph.TreeEnsembleRegressor(
        x,
        domain="ai.onnx.ml",
        n_targets=n_outputs,
        nodes_treeids=tree.tolist(),
        nodes_nodeids=node.tolist(),
        nodes_modes=np.where(is_split, "BRANCH_LEQ", "LEAF").tolist(),
        nodes_featureids=for_nodes(columns),
        nodes_values=for_nodes(thresholds),
        nodes_missing_value_tracks_true=for_nodes((forest.splits[:, RULE] != MISSING_RIGHT).astype(int)),
        nodes_truenodeids=for_nodes(stays),
        nodes_falsenodeids=for_nodes(moves),
        target_treeids=tree[~is_split].tolist(),
        target_nodeids=node[~is_split].tolist(),
        target_ids=outputs.tolist(),
        target_weights=values.astype(np.float32).tolist(),
    )


def _links(forest: Forest) -> Matrix:
    """(2, n_splits): where each split sends the rows that stay and that move: to a split k, or a leaf ~k."""
    sizes = forest.trees[:, N_SPLITS].astype(np.intp)
    tree, first_leaves = np.repeat(np.arange(len(sizes)), sizes), (sizes + 1).cumsum() - (sizes + 1)
    sources, new = (first_leaves[tree] + forest.splits[:, SOURCE]).tolist(), np.arange(len(tree)) + tree + 1
    next_step, stays = [~leaf for leaf in range(len(forest.leaves))], np.empty(len(tree), np.intp)
    for k in reversed(range(len(tree))):
        stays[k], next_step[sources[k]] = next_step[sources[k]], k
    return np.stack([stays, np.array(next_step)[new]])


def _split_inputs(graph: Graph, forest: Forest, features: FeatureReader) -> tuple[Value, Index]:
    """A matrix (n_samples, n_columns), and the column that each split compares with its threshold.

    A set of categories becomes a column of 0 and 1. ONNX Runtime would copy a subtree for each member of a set.
    """
    feature, by_category = forest.splits[:, FEATURE], forest.splits[:, RULE] == CATEGORIES
    numeric = np.union1d([0], feature[~by_category])
    parts, columns, width = [graph.Transpose(features(numeric))], np.searchsorted(numeric, feature), len(numeric)
    words = np.split(forest.categories, forest.splits[:-1, WORDS].cumsum())
    for j in np.unique(feature[by_category]):
        splits = np.flatnonzero(by_category & (feature == j))
        moving, which = _moving_categories([words[k] for k in splits])
        parts.append(_look_up_bits(graph, moving, features(np.array([j]))))
        columns[splits], width = width + which, width + 8 * moving.shape[1]
    return graph.Concat(*parts, axis=1), columns


def _moving_categories(staying: list[Vector]) -> tuple[Matrix, Index]:
    """A row of bits for each category, with a bit for each distinct set; and the bit of each set of `staying`.

    The last row is that of a gap, and of all later categories.
    """
    words = np.zeros((len(staying), max(map(len, staying)) + 1), "<u4")
    for row, bits in zip(words, staying, strict=True):
        row[: len(bits)] = bits
    distinct, which = np.unique(words, axis=0, return_inverse=True)
    moves = np.unpackbits(~distinct.view(np.uint8), axis=1, bitorder="little")[:, :-31]
    return np.packbits(moves.T, axis=1), which


def _look_up_bits(graph: Graph, table: Matrix, codes: Value) -> Value:
    """The rows of `table` for `codes` (1, n_samples), with a float32 for each bit."""
    last = np.float32(len(table) - 1)
    rows = graph.Cast(graph.Where(graph.Less(codes, last), codes, last), to=INT64)
    packed = graph.Cast(graph.Gather(table, graph.Squeeze(rows, [0])), to=INT64)
    return graph.Flatten(graph.Gather(graph.Cast(BYTE_BITS, to=FLOAT), packed))
