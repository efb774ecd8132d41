"""Writing an ONNX graph one operator at a time."""

from collections.abc import Callable, Collection
from itertools import count
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, TypeProto, helper, numpy_helper

Value = str  # the name of a tensor or a sequence in the graph
OPSETS, IR_VERSION = {"": 18, "ai.onnx.ml": 3}, 8
FLOAT, DOUBLE, INT64, STRING = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64, TensorProto.STRING
FLOAT_MATRIX = helper.make_tensor_type_proto(FLOAT, [None, None])


class Graph:
    """`graph.Add(x, numbers)` appends a node and returns its output. Arguments that are not values become constants."""

    def __init__(self, reserved_names: Collection[str]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: dict[bytes, TensorProto] = {}  # by content, so that each is stored once
        self._names = (name for i in count() if (name := f"_{i}") not in reserved_names)

    def __getattr__(self, operator: str) -> Callable[..., Value]:
        def append(*inputs: Any, output: Value | None = None, **attributes: Any) -> Value:
            output = output or next(self._names)
            self.nodes.append(helper.make_node(operator, list(map(self._value, inputs)), [output], **attributes))
            return output

        return append

    def fold(
        self, step: Callable[[Value, Value, Value], Value], start: Value, kind: TypeProto, total: Any, size: Any
    ) -> Value:
        """A loop of `state = step(state, first, end)` over `total` items, `size` at a time. The state is of `kind`."""
        n_steps = self.Div(self.Add(total, self.Sub(size, [1])), size)
        i, running, state = (next(self._names) for _ in range(3))
        outer, self.nodes = self.nodes, []
        first = self.Mul(i, size)
        outputs = self.Identity(running), step(state, first, self.Add(first, size))
        kinds = helper.make_tensor_type_proto(INT64, []), helper.make_tensor_type_proto(TensorProto.BOOL, []), kind
        body = helper.make_graph(
            self.nodes,
            next(self._names),
            list(map(helper.make_value_info, (i, running, state), kinds)),
            list(map(helper.make_value_info, outputs, kinds[1:])),
        )
        self.nodes = outer
        return self.Loop(self.Squeeze(n_steps), True, start, body=body)

    def _value(self, argument: Any) -> Value:
        if isinstance(argument, str):
            return argument
        tensor = numpy_helper.from_array(np.asarray(argument))
        stored = self.constants.setdefault(tensor.SerializeToString(), tensor)
        stored.name = stored.name or next(self._names)
        return stored.name
