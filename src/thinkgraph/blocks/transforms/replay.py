"""Replaying only those of a table's steps that some columns need."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import polars as pl

from thinkgraph.blocks.transforms.base import AnyTransform, Transform


class ReplayPlan(NamedTuple):
    """The row-wise steps that compute some columns from raw ones."""

    inputs: list[str]
    """The raw columns that it reads."""
    steps: dict[int, tuple[Transform, list[str]]]
    """By index among the table's steps: each needed step, and the outputs needed of it."""

    def compute_columns(self, raw: pl.DataFrame) -> pl.DataFrame:
        """Return a frame with the planned columns, among others, computed from `raw`."""
        frame = raw
        for step, outputs in self.steps.values():
            frame = step.compute(frame, outputs)
        return frame


def plan_replay(columns: Iterable[str], steps: Sequence[AnyTransform]) -> ReplayPlan:
    """Return the plan that computes `columns` with the row-wise ones of `steps`."""
    needed = dict.fromkeys(columns)
    planned = {}
    for index, step in reversed(list(enumerate(steps))):
        if not isinstance(step, Transform):
            continue
        sources = step.sources()
        if outputs := [name for name in sources if name in needed]:
            planned[index] = (step, outputs)
            needed = dict.fromkeys(
                source for name in needed for source in sources.get(name, [name])
            )
    return ReplayPlan(list(needed), dict(reversed(planned.items())))


def merge_transforms(
    fitted: Sequence[Transform], others: Sequence[AnyTransform]
) -> list[Transform]:
    """Return a model's `fitted` steps, with the row-wise ones that only `others` has inserted."""
    merged, index = list(fitted), 0
    for step in others:
        if isinstance(step, Transform):
            if step not in merged[index:]:
                merged.insert(index, step)
            index = merged.index(step, index) + 1
    return merged
