"""Whether a target is classified or regressed, and its numeric encoding."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from thinkgraph.blocks.columns import get_column_kind
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.learners.base import Task
from thinkgraph.blocks.transforms.categories import encode_levels
from thinkgraph.blocks.transforms.matrix import Array

MAX_CLASS_COUNT = 200


def get_labelled_mask(target: pl.Series) -> pl.Series:
    """Return the mask of rows that have a target. Raises BlockError if none has."""
    mask = target.is_finite().fill_null(False) if target.dtype.is_float() else target.is_not_null()
    if not mask.any():
        raise BlockError(f'no row has a value for the target "{target.name}".')
    return mask


def infer_task(target: pl.Series) -> Task:
    """Return the task for `target`: text, booleans, two values and codes 0 to 19 are classes."""
    if get_column_kind(target.dtype) != "number":
        return "classification"
    if target.head(1000).n_unique() > 20:
        return "regression"
    values = target.unique().sort().head(21).to_list()
    are_codes = len(values) <= 20 and values == list(range(len(values)))
    return "classification" if are_codes or len(values) == 2 else "regression"


def get_classes(target: pl.Series, task: Task) -> tuple[Any, ...]:
    """Return the sorted classes of `target`, or none if `task` is a regression.

    Raises:
        BlockError: The target holds dates, text to regress, or too many classes.
    """
    kind = get_column_kind(target.dtype)
    if kind == "date":
        raise BlockError(f'the target "{target.name}" holds dates. Compute a number from it.')
    if task == "regression":
        if kind not in ("number", "boolean"):
            raise BlockError(
                f'the target "{target.name}" holds text, which cannot be regressed. '
                "Use a learner that classifies, such as logistic_regression."
            )
        return ()
    values = target.unique()
    if len(values) > min(MAX_CLASS_COUNT, max(20, len(target) / 2)):
        raise BlockError(
            f'the target "{target.name}" has {len(values):,} different values in {len(target):,} '
            "rows, too many for classes. "
            + ("Use a learner that regresses." if kind == "number" else "Is it the right column?")
        )
    return tuple(sorted(values.cast(pl.String) if kind in ("category", "text") else values))


def encode_target(target: pl.Series, classes: Sequence[Any]) -> Array:
    """Return the index in `classes` of each value of `target`, or the value if there are none."""
    if not classes:
        return target.cast(pl.Float64).to_numpy()
    if not isinstance(classes[0], str):
        return np.searchsorted(np.array(classes), target.to_numpy())
    return encode_levels(target, classes).to_numpy().astype(np.intp)


def encode_supervision_target(target: pl.Series) -> tuple[Array, Array, tuple[Any, ...]]:
    """Return the mask of labelled rows, their encoded `target`, and its classes.

    Raises:
        BlockError: As for `get_labelled_mask` and `get_classes`.
    """
    is_labelled = get_labelled_mask(target)
    values = target.filter(is_labelled)
    classes = get_classes(values, infer_task(values))
    return is_labelled.to_numpy(), encode_target(values, classes), classes


def format_class_labels(classes: Sequence[Any]) -> list[str]:
    """Return `classes` as the text that a table displays."""
    return [str(label).lower() if isinstance(label, bool) else str(label) for label in classes]
