"""Analyses that take many scores: learner comparison, learning curve, permutation importance."""

from collections.abc import Sequence
from functools import partial
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from thinkgraph.blocks.chart import (
    REFERENCE_LINE_COLOUR,
    Chart,
    build_axis_channel,
    build_chart,
    build_legend_channel,
)
from thinkgraph.blocks.columns import make_unique_name
from thinkgraph.blocks.context import note, spread
from thinkgraph.blocks.learners.base import Learner
from thinkgraph.blocks.models.problem import Problem
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.replay import plan_replay
from thinkgraph.blocks.validation.cross_validation import (
    build_folds,
    report_validation,
    score_folds,
)
from thinkgraph.blocks.validation.folds import Fold
from thinkgraph.blocks.validation.holdout import Holdout
from thinkgraph.blocks.validation.scores import FoldPredictions, Scores, align_predictions

MAX_STUDIED_ROWS = 10_000
MAX_RANKED_BARS = 30


class Study(NamedTuple):
    """The result of an analysis, as a table and as a chart."""

    table: Table
    chart: Chart


def rank_learners(results: Sequence[Scores]) -> Study:
    """Return the learners of `results` from best to worst, with the baseline among them."""
    first, main = results[0], results[0].main_metric
    rows: dict[str, dict[str, Any]] = {}
    for scores in results:
        rows[make_unique_name(scores.learner, rows)] = {
            **scores.metrics,
            "spread": scores.spread.get(main),
        }
    rows.setdefault("baseline", {**first.baseline, "spread": None})
    frame = pl.DataFrame([{"learner": name, **row} for name, row in rows.items()])
    frame = frame.cast(dict.fromkeys(frame.columns[1:], pl.Float64))
    frame = frame.sort(main, descending=True, nulls_last=True, maintain_order=True)
    bars = frame.select(name="learner", value=main, spread="spread")
    return Study(Table(frame), _build_ranking_chart("Learners compared", main, bars))


def compute_learning_curve(
    problem: Problem, learner: Learner, sizes: int, folds: int, seed: int
) -> Study:
    """Return the scores on test rows and on training rows, for `sizes` numbers of training rows.

    Raises:
        BlockError: If the rows cannot make `folds` folds, or a feature cannot be used.
    """
    rng = np.random.default_rng(seed)
    shuffled = [Fold(rng.permutation(f.train), f.test) for f in build_folds(problem, folds, seed)]
    report_validation(problem, len(shuffled))
    largest = min(len(fold.train) for fold in shuffled)
    smallest = min(max(largest // 10, 10), largest)
    counts = np.unique(np.linspace(smallest, largest, sizes).astype(int))
    jobs = [Fold(fold.train[:count], fold.test) for count in counts for fold in shuffled]
    predictions, rows = spread(partial(_predict_both_sides, problem, learner), jobs), []
    for count, batch in zip(counts, batched(predictions, len(shuffled), strict=True), strict=True):
        training, test = (score_folds(problem, learner, side) for side in zip(*batch, strict=True))
        metric = test.main_metric
        rows.append((int(count), training.metrics[metric], test.metrics[metric]))
    frame = pl.DataFrame(rows, {"rows": int, "training": float, "held out": float}, orient="row")
    chart = build_chart(
        "Learning curve",
        frame.unpivot(index="rows"),
        mark={"type": "line", "point": True, "tooltip": True},
        encoding={
            "x": build_axis_channel("rows", "Training rows"),
            "y": build_axis_channel("value", metric, scale={"zero": False}),
            "color": build_legend_channel("variable", "Scored on"),
        },
    )
    return Study(Table(frame), chart)


def compute_importances(holdout: Holdout, repeats: int, seed: int) -> Study:
    """Return how far the score decreases when each raw column is shuffled `repeats` times."""
    if (rows := len(holdout.y)) > MAX_STUDIED_ROWS:
        note(f"Measured on {MAX_STUDIED_ROWS:,} random rows of {rows:,}.")
        kept = np.random.default_rng(seed).choice(rows, MAX_STUDIED_ROWS, replace=False)
        holdout = holdout._replace(raw=holdout.raw[kept], y=holdout.y[kept])
    reference = holdout.score_model()
    metric = "auc" if reference.metrics.get("auc") is not None else reference.main_metric
    columns = plan_replay(holdout.model.matrix.columns, holdout.steps).inputs
    shuffled = spread(partial(_score_permutations, holdout, metric, repeats, seed), columns)
    decreases = (reference.metrics[metric] or 0) - np.array(shuffled)
    frame = pl.DataFrame(
        {"column": columns, "importance": decreases.mean(axis=1), "spread": decreases.std(axis=1)}
    ).sort("importance", descending=True, maintain_order=True)
    bars = frame.select(name="column", value="importance", spread="spread")
    chart = _build_ranking_chart(
        "Permutation importance", f"Decrease in {metric} when shuffled", bars
    )
    return Study(Table(frame), chart)


def _predict_both_sides(problem: Problem, learner: Learner, fold: Fold) -> list[FoldPredictions]:
    model = problem.select_rows(fold.train).train(learner)
    return [
        align_predictions(
            model, model.compute_outputs(problem.raw[rows]), problem.y[rows], problem.classes
        )
        for rows in (fold.train[:MAX_STUDIED_ROWS], fold.test)
    ]


def _score_permutations(
    holdout: Holdout, metric: str, repeats: int, seed: int, column: str
) -> list[float]:
    rng, raw = np.random.default_rng(seed), holdout.raw
    frames = (raw.with_columns(raw[column][rng.permutation(len(raw))]) for _ in range(repeats))
    return [holdout._replace(raw=frame).score_model().metrics[metric] or 0 for frame in frames]


def _build_ranking_chart(title: str, measure: str, rows: pl.DataFrame) -> Chart:
    value, margin = pl.col("value"), pl.col("spread")
    rows = rows.head(MAX_RANKED_BARS).with_columns(low=value - margin, high=value + margin)
    error_bars = {"x": build_axis_channel("low", measure), "x2": {"field": "high"}}
    return build_chart(
        title,
        rows,
        height={"step": 24},
        encoding={"y": build_axis_channel("name", None, "nominal", sort=None)},
        layer=[
            {
                "mark": {"type": "bar", "tooltip": True},
                "encoding": {"x": build_axis_channel("value", measure, stack=None)},
            },
            {
                "mark": {"type": "rule", "color": REFERENCE_LINE_COLOUR, "size": 2},
                "encoding": error_bars,
            },
        ],
    )
