"""A model as one ONNX graph, from its raw columns to its prediction."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from onnx import TensorProto, helper

from thinkgraph.blocks.columns import format_names
from thinkgraph.blocks.context import note
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.learners.dense import DenseLayers
from thinkgraph.blocks.models.input_schema import WORD_SEPARATOR, match_spellings
from thinkgraph.blocks.models.model import Model
from thinkgraph.blocks.models.onnx_graph import OnnxGraph
from thinkgraph.blocks.models.onnx_predictors import add_predictor
from thinkgraph.blocks.transforms.base import ExpressionTransform, RenameColumns, Transform
from thinkgraph.blocks.transforms.encoding import FittedCategoryMapper, FittedOneHotEncoder
from thinkgraph.blocks.transforms.matrix import MICROSECONDS_PER_DAY, MatrixEncoder
from thinkgraph.blocks.transforms.numeric import FittedImputer, FittedScaler
from thinkgraph.blocks.transforms.projection import FittedPca
from thinkgraph.blocks.transforms.replay import plan_replay
from thinkgraph.blocks.transforms.tabular.conversion import DateParts, SetKind
from thinkgraph.blocks.transforms.tabular.formula_transform import Formula
from thinkgraph.table_io.atomic import replace_atomically


def write_onnx(model: Model, path: Path) -> None:
    """Write `model` to `path` atomically.

    The inputs are named after the columns, and the outputs are `prediction` and `probabilities`.

    Raises:
        BlockError: A step has no ONNX equivalent, or a column has the name of an output.
    """
    graph = OnnxGraph()
    X = _StepConverter(graph, model).add_matrix(model.matrix, len(model.steps))
    result = add_predictor(graph, model.predictor, X)
    outputs: dict[str, tuple[str, int, list[str | int]]]
    if model.classes:
        labels = np.array(model.classes, object if isinstance(model.classes[0], str) else None)
        codes = graph.add("ArgMax", result, axis=1, keepdims=0)
        if model.threshold is not None:
            positive = np.int64(model.classes.index(model.positive_class))
            probability = graph.add("Gather", result, positive, axis=1)
            is_below = graph.add("Less", probability, model.threshold)
            codes = graph.add("Where", is_below, 1 - positive, positive)
        predicted = graph.add("Gather", labels, codes)
        outputs = {
            "prediction": (predicted, helper.np_dtype_to_tensor_dtype(labels.dtype), ["rows"]),
            "probabilities": (result, TensorProto.DOUBLE, ["rows", len(labels)]),
        }
    else:
        value = graph.add("Reshape", result, np.array([-1]))
        outputs = {"prediction": (value, TensorProto.DOUBLE, ["rows"])}
    if clashing := [name for name in outputs if name in graph.inputs]:
        raise BlockError(f'"{clashing[0]}" is the name of an ONNX output. Rename that column.')
    path.parent.mkdir(parents=True, exist_ok=True)
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(graph.build_model(outputs).SerializeToString())


class _StepConverter:
    """Adds the tensor of a column, as it is after the model's first `step_count` steps."""

    def __init__(self, graph: OnnxGraph, model: Model) -> None:
        self.graph, self.model, self.steps = graph, model, model.steps
        self.step_sources = [step.sources() for step in self.steps]
        self.input_by_name: dict[str, tuple[int, bool, str]] = {}
        self.projection_by_step: dict[int, str] = {}

    def add_matrix(self, encoder: MatrixEncoder, step_count: int) -> str:
        if encoder.vocabularies:
            raise BlockError(
                f"ONNX cannot express the text features of {format_names(encoder.vocabularies)}. "
                'Name it in "ignore" when you train, or use save_model.'
            )
        graph = self.graph
        features = [self.add_column(name, step_count) for name in encoder.numbers]
        for name, periods in encoder.date_periods.items():
            features.append(day := self.add_column(name, step_count))
            for period in periods:
                cycles = graph.add("Floor", graph.add("Div", day, period))
                phase = graph.add("Sub", day, graph.add("Mul", cycles, period))
                if encoder.style != "scaled":
                    features.append(phase)
                    continue
                angle = graph.add("Mul", phase, 2 * np.pi / period)
                features += [
                    graph.add("Sin", graph.add("Add", angle, shift)) for shift in (0.0, np.pi / 2)
                ]
        if features and encoder.fill_values is not None:
            features = [graph.fill_non_finite(graph.stack_columns(features), encoder.fill_values)]
        if features and encoder.offsets is not None:
            centred = graph.add("Sub", features[0], encoder.offsets)
            features = [graph.add("Div", centred, encoder.scales)]
        for name, levels in encoder.levels.items():
            count, strings = len(levels), self.add_column(name, step_count, is_string=True)
            is_native = encoder.style == "native"
            table = [*range(count), np.nan] if is_native else np.eye(count + 1, count)
            features.append(graph.look_up_rows(strings, levels, table))
        features += [self.add_column(name, step_count) for name in encoder.sparse_scales]
        X = graph.stack_columns(features)
        return graph.round_to_float32(X) if encoder.single_precision else X

    def add_column(self, name: str, step_count: int, is_string: bool = False) -> str:
        graph, sources = self.graph, self.step_sources
        index = next((i for i in reversed(range(step_count)) if name in sources[i]), -1)
        match self.steps[index] if index >= 0 else None:
            case RenameColumns():
                return self.add_column(sources[index][name][0], index, is_string)
            case FittedImputer(values) if is_string and isinstance(values[name], str):
                strings = self.add_column(name, index, is_string)
                is_missing = graph.add("Greater", graph.look_up_rows(strings, [""], [1, 0]), 0.5)
                return graph.add("Where", is_missing, np.array(values[name], object), strings)
            case FittedImputer(values) if not is_string:
                return graph.fill_non_finite(self.add_column(name, index), _to_double(values[name]))
            case FittedScaler(offset_and_scale) if not is_string:
                offset, scale = map(float, offset_and_scale[name])
                return graph.add(
                    "Div", graph.add("Sub", self.add_column(name, index), offset), scale
                )
            case FittedOneHotEncoder(indicator_names) if not is_string:
                source = sources[index][name][0]
                levels = [level for level, n in indicator_names[source].items() if n == name]
                return graph.look_up_rows(self.add_column(source, index, True), levels, [1, 0])
            case FittedCategoryMapper(mappings) if not is_string:
                strings = self.add_column(mappings[name].source, index, True)
                return graph.look_up_rows(strings, mappings[name].levels, mappings[name].values)
            case FittedPca(encoder, layer, names) if not is_string:
                if index not in self.projection_by_step:
                    X = self.add_matrix(encoder, index)
                    self.projection_by_step[index] = add_predictor(graph, DenseLayers((layer,)), X)
                position = np.array([names.index(name)])
                return graph.add("Gather", self.projection_by_step[index], position, axis=1)
        if name not in self.input_by_name:
            self.input_by_name[name] = (index, is_string, self._add_input(name, index, is_string))
        if self.input_by_name[name][:2] != (index, is_string):
            raise _build_unsupported_step_error(name)
        return self.input_by_name[name][2]

    def _add_input(self, name: str, step_index: int, is_string: bool) -> str:
        steps = [
            step for step, _ in plan_replay([name], self.steps[: step_index + 1]).steps.values()
        ]
        if not all(map(_is_stateless, steps)):
            raise _build_unsupported_step_error(name)
        tensor, rule = self.graph.add_input(name, is_string), self.model.rules.get(name)
        if steps or not rule:
            note(f'The ONNX model does not compute "{name}": it takes that as an input.')
            return tensor
        markers = rule.get("missing", [])
        if is_string:
            return _add_spelling_match(
                self.graph, tensor, self.model.categories.get(name, ()), markers
            )
        if unit := rule.get("unit"):
            note(f'The ONNX input "{name}" is in "{unit}".')
        for sentinel in (
            pl.Series(markers, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
        ):
            tensor = self.graph.add(
                "Where", self.graph.add("Equal", tensor, sentinel), np.nan, tensor
            )
        return tensor


def _add_spelling_match(
    graph: OnnxGraph, strings: str, categories: Sequence[str], missing_markers: Sequence[str]
) -> str:
    """`strings` with other spellings of `categories` replaced, and "" for `missing_markers`.

    ONNX has no portable Unicode normalization, so the graph lists the usual variants, and looks
    each string up as it is and then in ASCII lower case.
    """
    variants = [variant for category in categories for variant in _list_variants(category)]
    variants += ["Y", "N", "yes", "no", "true", "false", "1", "0"]
    lowered = sorted({variant.encode().lower().decode() for variant in variants})
    matches = match_spellings([*variants, *lowered], categories)
    exact = {text: matches[text] for text in variants if text in matches}
    exact |= dict.fromkeys(missing_markers, "") | {category: category for category in categories}
    # Where case distinguishes short codes, only the exact lookup applies to them.
    swapped = match_spellings([text.swapcase() for text in lowered], categories)
    folded = {
        t: matches[t] for t in lowered if t in matches and swapped.get(t.swapcase()) == matches[t]
    }
    replacements = ["", *categories]
    index_by_text = {text: index for index, text in enumerate(replacements)}
    # StringNormalizer turns an empty tensor into one element, so one is appended and sliced off.
    padded = graph.add(
        "Concat", graph.add("Reshape", strings, np.array([-1])), np.array(["x"], object), axis=0
    )
    normalized = graph.add("StringNormalizer", padded, case_change_action="LOWER", locale="C")
    lower_case = graph.add("Slice", normalized, np.array([0]), np.array([-1]))
    result = strings
    for keys, mapping in ((lower_case, folded), (strings, exact)):
        codes = graph.encode_strings(
            keys, {text: index_by_text[mapping[text]] for text in mapping}, -1
        )
        codes = graph.add("Reshape", codes, np.array([-1, 1]))
        matched = graph.add("Gather", np.array(replacements, object), codes)
        result = graph.add("Where", graph.add("Less", codes, np.int64(0)), result, matched)
    return result


def _list_variants(category: str) -> list[str]:
    stem = category.strip().removesuffix(".")
    separated = dict.fromkeys([stem, *(WORD_SEPARATOR.sub(mark, stem) for mark in " _-")])
    cased = dict.fromkeys(
        text
        for word in separated
        for text in (
            (word,) if word.isascii() else (word, word.lower(), word.upper(), word.title())
        )
    )
    return [form.format(text) for text in cased for form in ("{}", "{}.", " {}", " {}.", "{} ")]


def _build_unsupported_step_error(name: str) -> BlockError:
    return BlockError(
        f'ONNX cannot express the step that makes "{name}". It supports impute, scale, '
        "encode, target_encode, select_features and pca, wired after any formulas."
    )


def _is_stateless(step: Transform) -> bool:
    """Whether the caller of the ONNX model can compute `step` without fitted parameters."""
    if isinstance(step, Formula):
        return not step.aggregates
    return isinstance(step, RenameColumns | SetKind | DateParts | ExpressionTransform)


def _to_double(value: float | date) -> float:
    if isinstance(value, date):
        return float(pl.Series([value]).dt.epoch("us")[0] / MICROSECONDS_PER_DAY)
    return float(value)
