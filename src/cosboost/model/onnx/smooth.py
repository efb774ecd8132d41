"""The smooth part of a model, as matrix products. Its terms are stored by column, as the features are.

A weakly penalised fit has large coefficients that cancel, so that the order of a float32 sum shows in the third or
fourth digit of a prediction. For such a fit the graph adds in the order that `predict` does, which is slower.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from cosboost._utils.typing import Matrix, Vector
from cosboost.model.encoder import FeatureEncoder
from cosboost.model.features import Features
from cosboost.model.onnx.features import FeatureReader
from cosboost.model.onnx.graph import DOUBLE, FLOAT, FLOAT_MATRIX, Graph, Value
from cosboost.model.predictor import Predictor
from cosboost.model.smooth import COMPRESSED, MAX_DEVIATIONS, MAX_LINEAR, MAX_REAL, Basis, SmoothModel

Product = Callable[[Matrix, Value], Value]
ZERO, ONE = np.float32(0), np.float32(1)
# Up to this ratio of the coefficients' norm to the predictions' size, the order matters to about 2e-5 of that size.
MAX_CANCELLATION = 40
PROBE_ROWS = 64
GROUP = 4  # `matmul` sums so many products in pairs before it adds them to the total.


def smooth_prediction(graph: Graph, smooth: SmoothModel, features: FeatureReader, n_dense: int, ordered: bool) -> Value:
    """`SmoothModel.predict`: float32 (n_samples, n_outputs), or (n_outputs,) if it is a constant."""
    basis, pred = smooth.basis, graph.Identity(smooth.intercept)
    if basis.size:
        product = partial(_ordered_product, graph) if ordered else graph.MatMul
        values = _linear_terms(graph, basis.terms, features)
        if len(basis.centres):
            values = graph.Concat(values, _rbf_features(graph, basis, values, product), axis=0)
        pred = graph.Add(graph.Transpose(product(smooth.coefficients, values)), pred)
    if len(smooth.sparse_terms):
        values = _bounded(graph, features(n_dense + smooth.sparse_terms), np.array(MAX_LINEAR))
        pred = graph.Gemm(values, smooth.sparse_coefficients, pred, transA=1)
    return pred


def needs_order(predictor: Predictor, encoder: FeatureEncoder) -> bool:
    """Whether some target's coefficients are large beside its predictions, which are sampled on random features."""
    dense = np.random.default_rng(0).standard_normal((len(encoder.dense), PROBE_ROWS), np.float32)
    sample = predictor.raw(Features.of(dense, [csr_array((PROBE_ROWS, len(encoder.sparse)))]))
    # Random features can lie far from the training rows, whose targets had length 1.
    size = np.minimum(np.abs(sample).mean(axis=0), sample.shape[1] ** -0.5)
    squares = sum(np.square(smooth.coefficients).sum(axis=1) for smooth in predictor.smooth_models)
    if predictor.target_basis is not None:
        squares = squares @ np.square(predictor.target_basis)
    return bool((np.sqrt(squares) > MAX_CANCELLATION * size).any())


def _ordered_product(graph: Graph, left: Matrix, right: Value) -> Value:
    """`matmul`, to the last digit: it adds whole groups of products, and then the rest singly, padded with zeros."""
    depth = left.shape[1]
    grouped = depth - depth % GROUP
    order = np.append(np.arange(grouped), np.repeat(np.arange(grouped, depth), GROUP))
    weights = np.where((np.diff(order, prepend=-1) > 0)[:, None], left.T[order], ZERO)[:, :, None]
    rows = graph.Gather(right, order[:, None])

    def add(total: Value, first: Value, end: Value) -> Value:
        sums, count = graph.Mul(graph.Slice(weights, first, end), graph.Slice(rows, first, end)), GROUP
        while count := count // 2:
            sums = graph.ReduceSum(graph.Reshape(sums, [count, 2, -1]), [1], keepdims=0)
        return graph.Add(total, graph.Reshape(sums, [len(left), -1]))

    zeros = graph.ConstantOfShape(graph.Concat([len(left)], graph.Shape(right, start=1), axis=0))
    return graph.fold(add, zeros, FLOAT_MATRIX, [len(order)], [GROUP])


def _linear_terms(graph: Graph, terms: Matrix, features: FeatureReader) -> Value:
    """Each kind of term is computed in one step, and they are then put in the order of `terms`."""
    feature, kind = terms.T
    compressed, linear, marks = (np.flatnonzero(test) for test in (kind == COMPRESSED, kind < COMPRESSED, kind >= 0))
    parts = []
    if len(compressed):
        parts.append(_compressed(graph, features(feature[compressed])))
    if len(linear):
        parts.append(_bounded(graph, features(feature[linear]), -kind[linear, None]))
    if len(marks):
        parts.append(_indicators(graph, features(feature[marks]), kind[marks]))
    order = np.argsort(np.concatenate([compressed, linear, marks]))
    return graph.Gather(graph.Concat(*parts, axis=0), order.astype(np.int32))


def _compressed(graph: Graph, x: Value) -> Value:
    limit = np.float32(MAX_DEVIATIONS)
    z = graph.Clip(graph.Where(graph.IsNaN(x), ZERO, x), -limit, limit)
    return graph.Div(z, _sqrt(graph, _sqrt(graph, graph.Add(graph.Mul(z, z), ONE))))


def _sqrt(graph: Graph, x: Value) -> Value:
    """Correctly rounded, which the float32 root of ONNX Runtime 1.20 is not."""
    return graph.Cast(graph.Sqrt(graph.Cast(x, to=DOUBLE)), to=FLOAT)


def _bounded(graph: Graph, x: Value, limits: Matrix) -> Value:
    z = graph.Where(graph.Less(graph.Abs(x), np.float32(MAX_REAL)), x, ZERO)
    return graph.Min(graph.Max(z, np.asarray(-limits, np.float32)), np.asarray(limits, np.float32))


def _indicators(graph: Graph, codes: Value, categories: Vector) -> Value:
    return graph.Cast(graph.Equal(codes, categories[:, None].astype(np.float32)), to=FLOAT)


def _rbf_features(graph: Graph, basis: Basis, terms: Value, product: Product) -> Value:
    """Norms are the ends of cumulative sums, whose order is fixed."""
    centres, width = basis.centres, basis.centres.shape[1]
    leading = graph.Slice(terms, [0], [width])
    points = product(basis.projection, leading)
    points = graph.Min(graph.Max(points, centres.min(axis=0)[:, None]), centres.max(axis=0)[:, None])
    one_plus_squares = graph.Add(graph.Mul(points, points), np.eye(width, 1, dtype=np.float32))
    norms = graph.Add(graph.Gather(graph.CumSum(one_plus_squares, 0), [-1]), np.square(centres).cumsum(axis=1)[:, -1:])
    inner = product(centres, points)
    return graph.Div(ONE, graph.Max(graph.Sub(graph.Sub(norms, inner), inner), ONE))
