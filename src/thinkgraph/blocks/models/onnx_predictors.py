"""Predictors as ONNX operators."""

from collections import defaultdict
from itertools import pairwise
from typing import Any

import numpy as np
from onnx import numpy_helper

from thinkgraph.blocks.decisions.predictors import (
    IsotonicCalibration,
    PostprocessedPredictor,
    SigmoidCalibration,
)
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.learners.base import ConstantPredictor, Predictor
from thinkgraph.blocks.learners.basis import AdditiveModel, BasisExpansion
from thinkgraph.blocks.learners.bayes import QuadraticPredictor
from thinkgraph.blocks.learners.blend import Blend, InsertedColumns, PredictorChain
from thinkgraph.blocks.learners.boosting import BoostedTrees
from thinkgraph.blocks.learners.column_pairs import ColumnPairs
from thinkgraph.blocks.learners.dense import DenseLayers
from thinkgraph.blocks.learners.kernel import KernelMachine
from thinkgraph.blocks.learners.lightgbm_format import parse_lightgbm_model
from thinkgraph.blocks.learners.neighbours import NeighboursPredictor
from thinkgraph.blocks.learners.trees import TreeEnsemble
from thinkgraph.blocks.models.onnx_graph import OnnxGraph
from thinkgraph.blocks.transforms.matrix import Array

COLUMN_AXIS = np.array([1])


def add_predictor(graph: OnnxGraph, predictor: Predictor, X: str) -> str:
    """Add `predictor` to `graph`, and return the tensor that equals `predictor.predict(X)`.

    Raises:
        BlockError: The predictor's type has no ONNX equivalent.
    """
    match predictor:
        case ConstantPredictor(prediction):
            any_column = graph.fill_non_finite(graph.add("ReduceMax", X, axes=[1]), 0.0)
            return graph.add("Add", graph.add("Mul", any_column, 0.0), prediction)
        case PostprocessedPredictor(inner, output_map):
            return add_predictor(graph, output_map, add_predictor(graph, inner, X))
        case SigmoidCalibration(offset, slope, biases):
            logs = graph.add("Log", graph.add("Add", graph.add("Relu", X), offset))
            return graph.add("Softmax", graph.add("Add", graph.add("Mul", logs, slope), biases))
        case IsotonicCalibration():
            return _add_isotonic_calibration(graph, predictor, X)
        case DenseLayers(layers):
            for layer in layers:
                sums = graph.add("MatMul", X, layer.weights.astype(float))
                X = graph.add("Add", sums, layer.bias.astype(float))
                X = graph.add(layer.activation.capitalize(), X)
            return X
        case QuadraticPredictor(head):
            return add_predictor(graph, head, graph.stack_columns([X, graph.add("Mul", X, X)]))
        case Blend(members):
            terms = [
                graph.add("Mul", add_predictor(graph, member.predictor, X), member.weight)
                for member in members
                if member.predictor
            ]
            return graph.add("Sum", *terms)
        case PredictorChain(stages):
            for stage in stages:
                X = add_predictor(graph, stage, X)
            return X
        case InsertedColumns(index, parts):
            columns = graph.stack_columns([add_predictor(graph, part, X) for part in parts])
            before, after = (
                graph.add("Slice", X, np.array([start]), np.array([end]), COLUMN_AXIS)
                for start, end in pairwise([0, index, np.iinfo(np.int64).max])
            )
            return graph.stack_columns([before, graph.round_to_float32(columns), after])
        case ColumnPairs():
            return _add_column_pairs(graph, predictor, X)
        case BasisExpansion():
            return graph.round_to_float32(_add_basis(graph, predictor, X))
        case AdditiveModel(expansion, layer):
            return add_predictor(graph, DenseLayers((layer,)), _add_basis(graph, expansion, X))
        case KernelMachine(vectors, gamma, head, is_matern=True):
            squares = graph.add("Mul", _add_squared_distances(graph, X, vectors), gamma)
            distances = graph.add("Sqrt", graph.add("Abs", squares))
            decay = graph.add("Exp", graph.add("Neg", distances))
            kernel = graph.add("Mul", graph.add("Add", distances, 1.0), decay)
            return add_predictor(graph, head, kernel)
        case KernelMachine(vectors, gamma, head):
            exponents = graph.add("Mul", _add_squared_distances(graph, X, vectors), -gamma)
            return add_predictor(graph, head, graph.add("Exp", exponents))
        case NeighboursPredictor(points, targets, weights, count):
            distances = _add_squared_distances(graph, X, points)
            nearest = graph.add("TopK", distances, np.array([count]), largest=0, output_count=2)
            weighted, total = (
                graph.add("ReduceSum", graph.add("Gather", table, nearest), COLUMN_AXIS, keepdims=0)
                for table in (targets * weights[:, None], weights[:, None])
            )
            return graph.add("Div", weighted, total)
        case TreeEnsemble():
            return _add_forest(graph, predictor, X)
        case BoostedTrees():
            return _add_boosted_trees(graph, predictor, X)
    raise BlockError(f"ONNX export does not support the predictor {type(predictor).__name__}.")


def _add_isotonic_calibration(graph: OnnxGraph, calibration: IsotonicCalibration, X: str) -> str:
    """Each class's map is its first value plus a clipped ramp for each pair of knots."""
    columns = []
    for code, (knots, values) in enumerate(zip(calibration.knots, calibration.values, strict=True)):
        distances = graph.add("Sub", graph.add("Gather", X, np.array([code]), axis=1), knots)
        ramps = graph.add(
            "Clip", graph.add("Div", distances, np.append(np.diff(knots), 1)), 0.0, 1.0
        )
        increase = graph.add("MatMul", ramps, np.append(np.diff(values), 0)[:, None])
        columns.append(graph.add("Add", increase, values[0]))
    mapped = graph.stack_columns(columns)
    return graph.add("Div", mapped, graph.add("ReduceSum", mapped, COLUMN_AXIS))


def _add_basis(graph: OnnxGraph, basis: BasisExpansion, X: str) -> str:
    number_sources, indicator_sources = np.split(basis.sources, [len(basis.bounds)])
    features = []
    if len(number_sources):
        low, high, fill = basis.bounds.T
        numbers = graph.fill_non_finite(graph.add("Gather", X, number_sources, axis=1), fill)
        features.append(graph.add("Min", graph.add("Max", numbers, low), high))
    if len(indicator_sources):
        values = graph.fill_non_finite(graph.add("Gather", X, indicator_sources, axis=1), np.inf)
        is_equal = graph.add("Equal", values, np.nan_to_num(basis.codes, nan=np.inf))
        features.append(graph.cast_to_double(is_equal))
    centred = graph.add("Sub", graph.stack_columns(features), basis.offsets)
    return graph.add("Div", centred, basis.scales)


def _add_column_pairs(graph: OnnxGraph, pairs: ColumnPairs, X: str) -> str:
    values = graph.add("Gather", X, pairs.sources, axis=1)
    non_negative = graph.add("Where", graph.add("Less", values, 0.0), 0.0, values)
    logarithms = graph.add("Log", graph.add("Add", non_negative, pairs.shifts))
    shifted = graph.add("Add", values, pairs.shifts)
    terms = graph.add("Where", pairs.is_logarithmic, logarithms, shifted)
    return graph.add("ReduceSum", graph.add("Mul", terms, pairs.factors), COLUMN_AXIS, keepdims=0)


def _add_squared_distances(graph: OnnxGraph, X: str, points: Array) -> str:
    squared_norms = graph.add("ReduceSum", graph.add("Mul", X, X), COLUMN_AXIS)
    products = graph.add("MatMul", X, -2 * points.T)
    return graph.add("Add", graph.add("Add", squared_norms, products), (points**2).sum(axis=1))


class _TreeAttributes:
    """The attributes of a TreeEnsembleRegressor, which sums its leaves."""

    def __init__(self) -> None:
        self._attributes: dict[str, Any] = defaultdict(list)

    def add_node(
        self,
        ids: tuple[int, int],
        mode: str,
        test: tuple[int, float] = (0, 0.0),
        children: Any = (0, 0),
        missing_is_true: bool = False,
    ) -> None:
        """Add the node (tree, node), which compares (feature, value) by `mode`."""
        fields = {
            "treeids": ids[0],
            "nodeids": ids[1],
            "modes": mode,
            "featureids": int(test[0]),
            "values": float(test[1]),
            "truenodeids": int(children[0]),
            "falsenodeids": int(children[1]),
            "missing_value_tracks_true": int(missing_is_true),
        }
        for name, value in fields.items():
            self._attributes[f"nodes_{name}"].append(value)

    def add_leaf(self, ids: tuple[int, int], weight_by_output: dict[int, float]) -> None:
        self.add_node(ids, "LEAF")
        for output, weight in weight_by_output.items():
            fields = {"treeids": ids[0], "nodeids": ids[1], "ids": output, "weights": float(weight)}
            for name, value in fields.items():
                self._attributes[f"target_{name}"].append(value)

    def add_to_graph(self, graph: OnnxGraph, X: str, output_count: int) -> str:
        """Thresholds are doubles, but the operator's sums are always float32."""
        attributes = dict(self._attributes, n_targets=output_count)
        thresholds = np.array(attributes.pop("nodes_values"))
        attributes["nodes_values_as_tensor"] = numpy_helper.from_array(thresholds)
        return graph.cast_to_double(graph.add("TreeEnsembleRegressor", X, **attributes))


def _add_forest(graph: OnnxGraph, forest: TreeEnsemble, X: str) -> str:
    attributes, offset = _TreeAttributes(), forest.value[0]
    weights = (forest.value - offset) / len(forest.roots)
    for tree, (root, end) in enumerate(pairwise([*forest.roots.tolist(), len(forest.value)])):
        for node in range(root, end):
            if forest.children[node, 0] < 0:
                attributes.add_leaf((tree, node - root), dict(enumerate(weights[node])))
            else:
                test = (forest.feature[node], forest.threshold[node])
                children = forest.children[node] - root
                attributes.add_node((tree, node - root), "BRANCH_LEQ", test, children)
    return graph.add("Add", attributes.add_to_graph(graph, X, len(offset)), offset)


def _add_boosted_trees(graph: OnnxGraph, predictor: BoostedTrees, X: str) -> str:
    objective, output_count, trees = parse_lightgbm_model(predictor.text)
    attributes = _TreeAttributes()
    for index, tree in enumerate(trees):
        _add_boosted_splits(attributes, index, tree)
        for leaf, value in enumerate(tree["leaf_value"], len(tree["leaf_value"]) - 1):
            attributes.add_leaf((index, leaf), {index % output_count: value})
    sums = graph.add("Mul", attributes.add_to_graph(graph, X, output_count), predictor.target_scale)
    if objective == "regression":
        return graph.add("Add", sums, predictor.target_offset)
    if objective == "binary":
        sums = graph.add("Mul", sums, np.array([0.0, 1.0]))
    return graph.add("Softmax", sums)


def _add_boosted_splits(attributes: _TreeAttributes, index: int, tree: dict[str, Array]) -> None:
    split_count = len(tree["leaf_value"]) - 1
    next_node = 2 * split_count + 1
    for split in range(split_count):
        children = (int(tree[side][split]) for side in ("left_child", "right_child"))
        left, right = (child if child >= 0 else split_count + ~child for child in children)
        feature, threshold = int(tree["split_feature"][split]), tree["threshold"][split]
        flags = int(tree["decision_type"][split])
        if not flags & 1:
            # A feature that had no missing values in training treats them as zero.
            missing_is_left = bool(flags & 2) if flags >> 2 == 2 else threshold >= 0
            test = (feature, threshold)
            attributes.add_node((index, split), "BRANCH_LEQ", test, (left, right), missing_is_left)
            continue
        # A categorical split becomes a chain of equality tests.
        start, end = tree["cat_boundaries"][int(threshold) : int(threshold) + 2].astype(int)
        bitset = tree["cat_threshold"][start:end].astype("<u4").view(np.uint8)
        codes = np.flatnonzero(np.unpackbits(bitset, bitorder="little")).tolist()
        chain = [split, *range(next_node, next_node + len(codes) - 1), right]
        next_node += len(codes) - 1
        for code, (node, otherwise) in zip(codes, pairwise(chain), strict=True):
            attributes.add_node((index, node), "BRANCH_EQ", (feature, code), (left, otherwise))
