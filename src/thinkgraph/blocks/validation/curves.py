"""Diagnostic charts of a model's predictions on test rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from thinkgraph.blocks.chart import (
    REFERENCE_LINE_COLOUR,
    Chart,
    build_axis_channel,
    build_chart,
    build_inline_data,
    build_legend_channel,
)
from thinkgraph.blocks.columns import make_unique_name
from thinkgraph.blocks.context import note
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.models.target import format_class_labels
from thinkgraph.blocks.plots.selection import build_equality_conditions, describe_selection
from thinkgraph.blocks.transforms.matrix import Array
from thinkgraph.blocks.validation.metrics import compute_confusion_matrix
from thinkgraph.blocks.validation.scores import Scores

MAX_CURVE_POINTS = 300
MAX_CURVES = 10
MAX_CONFUSION_CLASSES = 30
MAX_RESIDUALS = 3000
UNIT_SCALE = {"domain": [0, 1]}


def build_confusion_chart(scores: Scores) -> Chart:
    """Return the confusion matrix of `scores`.

    Raises:
        BlockError: If the scores are for a regression.
    """
    codes = np.sort(_find_frequent_classes(scores, MAX_CONFUSION_CLASSES))
    counts = compute_confusion_matrix(scores.y, scores.outputs, scores.decisions)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    labels = format_class_labels(scores.classes)
    cells = [(labels[a], labels[p], counts[a, p], shares[a, p]) for a in codes for p in codes]
    rows = pl.DataFrame(cells, ["actual", "predicted", "rows", "share"], orient="row")
    fill = build_legend_channel(
        "share", "Of the actual class", "quantitative", scale={"scheme": "blues", **UNIT_SCALE},
        legend={"format": "%"},
    )  # fmt: skip
    text_colour = {"condition": {"test": "datum.share > 0.5", "value": "white"}, "value": "black"}
    label_axis = {"labelAngle": 0 if len(codes) <= 4 else -45}
    size = min(max(240, 36 * len(codes)), 720)
    values = dict(zip(labels, scores.classes, strict=True))
    columns = {"actual": scores.target, "predicted": "prediction"}
    conditions = {field: build_equality_conditions(name, values) for field, name in columns.items()}
    return build_chart(
        "Confusion matrix",
        rows,
        usermeta=describe_selection(groups=conditions),
        width=size,
        height=size,
        encoding={
            "x": build_axis_channel(
                "predicted", f"Predicted {scores.target}", "nominal", sort=None, axis=label_axis
            ),
            "y": build_axis_channel("actual", f"Actual {scores.target}", "nominal", sort=None),
        },
        layer=[
            {"mark": {"type": "rect", "tooltip": True}, "encoding": {"color": fill}},
            {
                "mark": "text",
                "encoding": {"text": {"field": "rows", "format": ","}, "color": text_colour},
            },
        ],
    )


def build_roc_chart(scores: Scores) -> Chart:
    """Return the ROC curves of `scores`.

    Raises:
        BlockError: If the scores are for a regression, or for rows of one class.
    """
    from sklearn.metrics import roc_curve

    curves = {label: roc_curve(*pair)[:2] for label, pair in _build_one_vs_rest(scores).items()}
    axes = ("False positive rate", "True positive rate")
    return _build_curve_chart("ROC curve", scores, curves, axes, baseline=[0.0, 1.0])


def build_precision_recall_chart(scores: Scores) -> Chart:
    """Return the precision-recall curves of `scores`.

    Raises:
        BlockError: If the scores are for a regression, or for rows of one class.
    """
    from sklearn.metrics import precision_recall_curve

    one_vs_rest = _build_one_vs_rest(scores)
    curves = {label: precision_recall_curve(*pair)[1::-1] for label, pair in one_vs_rest.items()}
    shares = [float(actual.mean()) for actual, _ in one_vs_rest.values()]
    baseline = shares * 2 if len(shares) == 1 else []
    return _build_curve_chart(
        "Precision-recall curve", scores, curves, ("Recall", "Precision"), baseline
    )


def build_reliability_chart(results: Sequence[Scores], bin_count: int) -> Chart:
    """Return the reliability curve of each of `results`, over `bin_count` ranges of probability.

    With no positive class, each row counts for its most probable class.

    Raises:
        BlockError: If `results` is empty, or some scores are for a regression.
    """
    if not results or not all(scores.classes for scores in results):
        raise BlockError("this chart is for classes. For a regression, use residuals.")
    curves: dict[str, pl.DataFrame] = {}
    subjects = set()
    for scores in results:
        if scores.positive is None:
            codes, subject = scores.outputs.argmax(axis=1), "the most probable class"
        else:
            codes = np.full(len(scores.y), scores.positive)
            subject = format_class_labels(scores.classes)[scores.positive]
        subjects.add(subject)
        probabilities = scores.outputs[np.arange(len(codes)), codes]
        bins = np.searchsorted(np.linspace(0, 1, bin_count + 1)[1:-1], probabilities)
        name = make_unique_name(scores.learner, curves)
        curves[name] = (
            pl.DataFrame({"bin": bins, "x": probabilities.astype(float), "y": scores.y == codes})
            .group_by("bin")
            .agg(pl.mean("x", "y"), rows=pl.len())
            .sort("bin")
            .with_columns(learner=pl.lit(name))
        )
    suffix = f" of {subjects.pop()}" if len(subjects) == 1 else ""
    colour = build_legend_channel("learner", "Learner", legend={"labelLimit": 260})
    size = build_legend_channel("rows", "Rows", "quantitative", scale={"range": [15, 300]})
    diagonal = {
        "data": build_inline_data(pl.DataFrame({"x": [0, 1], "y": [0, 1]})),
        "mark": {"type": "line", "color": REFERENCE_LINE_COLOUR, "strokeDash": [4, 4]},
    }
    return build_chart(
        "Reliability plot",
        pl.concat(curves.values()),
        width=320,
        height=320,
        encoding={
            "x": build_axis_channel("x", f"Predicted probability{suffix}", scale=UNIT_SCALE),
            "y": build_axis_channel("y", "Observed frequency", scale=UNIT_SCALE),
        },
        layer=[
            diagonal,
            {"mark": "line", "encoding": {"color": colour}},
            {
                "mark": {"type": "circle", "tooltip": True},
                "encoding": {"color": colour, "size": size},
            },
        ],
    )


def build_residual_chart(scores: Scores) -> Chart:
    """Return the residual plot of `scores`.

    Raises:
        BlockError: If the scores are for classes.
    """
    if scores.classes:
        raise BlockError("residuals are for a regression. For classes, use confusion_matrix.")
    predicted = scores.outputs[:, 0]
    rows = pl.DataFrame({"x": predicted, "y": scores.y - predicted})
    if rows.height > MAX_RESIDUALS:
        note(f"Shows {MAX_RESIDUALS:,} of {rows.height:,} rows, with the 100 largest errors.")
        ranked = rows.sort(pl.col("y").abs(), descending=True, maintain_order=True)
        rows = ranked.head(100).vstack(ranked.slice(100).sample(MAX_RESIDUALS - 100, seed=0))
    points = {
        "x": build_axis_channel("x", f"Predicted {scores.target}", scale={"zero": False}),
        "y": build_axis_channel("y", "Actual minus predicted"),
    }
    zero = {
        "mark": {"type": "rule", "color": REFERENCE_LINE_COLOUR},
        "encoding": {"y": {"datum": 0}},
    }
    return build_chart(
        "Residuals",
        rows,
        layer=[
            {"mark": {"type": "circle", "opacity": 0.5, "tooltip": True}, "encoding": points},
            {"data": {"values": [{}]}, **zero},
        ],
    )


def _find_frequent_classes(scores: Scores, limit: int) -> Array:
    if not scores.classes:
        raise BlockError("this chart is for classes. For a regression, use residuals.")
    if len(scores.classes) > limit:
        note(f"Shows the {limit} most frequent of {len(scores.classes)} classes.")
    counts = np.bincount(scores.y, minlength=len(scores.classes))
    return np.argsort(-counts, kind="stable")[:limit]


def _build_one_vs_rest(scores: Scores) -> dict[str, tuple[Array, Array]]:
    """Return, for each plotted class, a mask of its rows and its predicted probabilities."""
    codes, labels = _find_frequent_classes(scores, MAX_CURVES), format_class_labels(scores.classes)
    present = np.unique(scores.y)
    if len(present) < 2:
        raise BlockError("the scored rows are all of one class, so there is no curve to draw.")
    chosen = np.intersect1d(codes, present) if scores.positive is None else [scores.positive]
    return {labels[code]: (scores.y == code, scores.outputs[:, code]) for code in chosen}


def _build_curve_chart(
    title: str, scores: Scores, curves: dict[str, Any], axes: tuple[str, str], baseline: list[float]
) -> Chart:
    lines = []
    for label, (x, y) in curves.items():
        kept = np.unique(np.linspace(0, len(x) - 1, MAX_CURVE_POINTS).round().astype(int))
        lines.append(pl.DataFrame({"class": label, "x": x[kept], "y": y[kept], "order": kept}))
    line = {"color": build_legend_channel("class", scores.target), "order": {"field": "order"}}
    baseline_layer = {
        "data": build_inline_data(pl.DataFrame({"x": [0, 1][: len(baseline)], "y": baseline})),
        "mark": {"type": "line", "color": REFERENCE_LINE_COLOUR, "strokeDash": [4, 4]},
    }
    return build_chart(
        title,
        pl.concat(lines),
        width=320,
        height=320,
        encoding={
            "x": build_axis_channel("x", axes[0], scale=UNIT_SCALE),
            "y": build_axis_channel("y", axes[1], scale=UNIT_SCALE),
        },
        layer=[baseline_layer, {"mark": {"type": "line", "tooltip": True}, "encoding": line}],
    )
