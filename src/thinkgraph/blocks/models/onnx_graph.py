"""A builder of ONNX graphs. Numeric tensors are doubles, with a row for each input row."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

ML_OPERATORS = ("LabelEncoder", "TreeEnsembleRegressor")


class OnnxGraph:
    """Each method adds nodes, and returns the name of the resulting tensor."""

    def __init__(self) -> None:
        self.inputs: dict[str, ValueInfoProto] = {}
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def add_input(self, name: str, is_string: bool) -> str:
        dtype = TensorProto.STRING if is_string else TensorProto.DOUBLE
        self.inputs[name] = helper.make_tensor_value_info(name, dtype, ["rows", 1])
        return name

    def add(self, operator: str, *operands: Any, output_count: int = 1, **attributes: Any) -> str:
        """Return the operator's last output. An operand that is not a `str` is a constant."""
        inputs = [x if isinstance(x, str) else self._add_constant(x) for x in operands]
        outputs = [f"thinkgraph/{len(self._nodes)}.{index}" for index in range(output_count)]
        domain = "ai.onnx.ml" if operator in ML_OPERATORS else None
        self._nodes.append(helper.make_node(operator, inputs, outputs, domain=domain, **attributes))
        return outputs[-1]

    def cast_to_double(self, tensor: str) -> str:
        return self.add("Cast", tensor, to=TensorProto.DOUBLE)

    def round_to_float32(self, tensor: str) -> str:
        return self.cast_to_double(self.add("Cast", tensor, to=TensorProto.FLOAT))

    def stack_columns(self, tensors: Sequence[str]) -> str:
        return self.add("Concat", *tensors, axis=1)

    def fill_non_finite(self, tensor: str, fill_value: Any) -> str:
        is_finite = self.add("Less", self.add("Abs", tensor), np.inf)
        return self.add("Where", is_finite, tensor, fill_value)

    def encode_strings(self, strings: str, code_by_string: Mapping[str, int], default: int) -> str:
        """Return the code of each of `strings` as a 1-D tensor."""
        return self.add(
            "LabelEncoder",
            self.add("Reshape", strings, np.array([-1])),
            keys_strings=list(code_by_string) or [""],
            values_int64s=list(code_by_string.values()) or [default],
            default_int64=default,
        )

    def look_up_rows(self, strings: str, levels: Sequence[str], table: Any) -> str:
        """Return the row of `table` for each string's level. The last row is for other strings."""
        codes = self.encode_strings(strings, {x: i for i, x in enumerate(levels)}, len(levels))
        return self.add("Gather", np.asarray(table, float).reshape(len(levels) + 1, -1), codes)

    def build_model(self, outputs: dict[str, tuple[str, int, list[Any]]]) -> ModelProto:
        """Return the model whose `outputs` are each given as (tensor, dtype, shape)."""
        output_infos = []
        for name, (tensor, dtype, shape) in outputs.items():
            self._nodes.append(helper.make_node("Identity", [tensor], [name]))
            output_infos.append(helper.make_tensor_value_info(name, dtype, shape))
        inputs = list(self.inputs.values())
        graph = helper.make_graph(self._nodes, "model", inputs, output_infos, self._constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
        return helper.make_model(
            graph, opset_imports=opsets, ir_version=8, producer_name="thinkgraph"
        )

    def _add_constant(self, value: Any) -> str:
        name = f"thinkgraph/constant {len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name
