"""Fitting a table's steps again on some of its raw rows, with the target withheld."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import polars as pl

from thinkgraph.blocks.columns import require_column
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.table import Table, describe_non_replayable
from thinkgraph.blocks.transforms.base import (
    AnyTransform,
    FittableTransform,
    KeepColumns,
    NonReplayableTransform,
    RenameColumns,
    Transform,
)
from thinkgraph.blocks.transforms.lineage import (
    Origin,
    Roots,
    derive_output_origins,
    merge_origins,
    propagate_origins,
)
from thinkgraph.blocks.transforms.replay import ReplayPlan, plan_replay

type ExclusionReason = Literal["source", "selected", "counter"]


class FittedPipeline(NamedTuple):
    """A pipeline's steps as fitted on some rows, and what those rows became."""

    steps: list[Transform]
    frame: pl.DataFrame
    origins: dict[str, Origin]
    """Also covers columns that could not be computed, which are not in the frame."""
    excluded: dict[str, ExclusionReason]
    """The columns that would leak, and were withheld from every fitted step."""


@dataclass(frozen=True)
class Pipeline:
    """A table's steps, and what to withhold from them."""

    steps: Sequence[AnyTransform]
    raw_origins: Mapping[str, Origin]
    target: str
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    """Columns that stay features although the target is computed from them."""

    @cached_property
    def target_plan(self) -> ReplayPlan:
        """How to compute the target in its own units, skipping every fitted step."""
        return plan_replay([self.target], self.steps)

    @cached_property
    def target_origin(self) -> Origin:
        return merge_origins(self.raw_origins[name] for name in self.target_plan.inputs)

    def refit(self, raw: pl.DataFrame) -> FittedPipeline:
        """Apply every step to the rows `raw`, fitting the fittable ones on these rows alone.

        Raises:
            BlockError: If a step needs a column that refitting does not produce.
        """
        target_steps = self.target_plan.steps
        frame, target_columns, fitted = raw, set(self.target_plan.inputs), []
        origins = self._mark_target_derivatives(self.raw_origins, target_columns)
        unselected: dict[str, str] = {}
        for index, (step, ignored) in enumerate(zip(self.steps, self._list_ignored(), strict=True)):
            _reject_picks_after_selection(step, unselected)
            if isinstance(step, NonReplayableTransform):
                leak_reasons = {
                    name: describe_non_replayable(name, step.name) for name in step.outputs
                }
                frame, origins = _drop_faulty_columns(leak_reasons, frame, origins)
            elif isinstance(step, FittableTransform):
                _require_inputs(step, frame, origins)
                withheld = ignored | target_columns | self.find_excluded(origins).keys()
                learned, frame = step.fit_apply(frame, withheld)
                if not learned.sources():
                    unselected |= {name: step.name for name in origins if learned.drops(name)}
                origins = propagate_origins(origins, learned, step.list_fit_inputs())
                fitted.append(learned)
            else:
                frame, origins = _apply_where_possible(step, frame, origins)
                target_columns -= step.sources().keys()
                target_columns |= set(target_steps[index][1] if index in target_steps else ())
                fitted.append(step)
            origins = self._mark_target_derivatives(origins, target_columns)
        return FittedPipeline(fitted, frame, origins, self.find_excluded(origins))

    def _list_ignored(self) -> list[set[str]]:
        """Return the ignored columns and later steps' targets, by their names at each step."""
        names, by_step = set(self.ignore), []
        for step in reversed(self.steps):
            if isinstance(step, RenameColumns):
                old_names = {new: old for old, new in step.new_names.items()}
                names = {old_names.get(name, name) for name in names}
            elif isinstance(step, FittableTransform) and (step_target := step.get_target()):
                names = names | {step_target}
            by_step.append(names)
        return by_step[::-1]

    def _mark_target_derivatives(
        self, origins: Mapping[str, Origin], target_columns: Collection[str]
    ) -> dict[str, Origin]:
        marked, target = dict(origins), self.target_origin
        for name, origin in origins.items():
            is_source = name in target_columns or (target.is_derived and not origin.is_derived)
            if not origin.leak_reason and not is_source and origin.depends_on_all(target):
                leak_reason = (
                    f'"{name}" is computed from the target "{self.target}", so it leaks the '
                    "target. Add it to ignore, or drop it."
                )
                marked[name] = origin._replace(leak_reason=leak_reason)
        return marked

    def find_excluded(self, origins: Mapping[str, Origin]) -> dict[str, ExclusionReason]:
        """Return the columns of `origins` that are withheld as features, each with its reason."""
        target, excluded = self.target_origin, dict[str, ExclusionReason]()
        for name, origin in origins.items():
            if origin.leak_reason:
                continue
            if origin.find_shared_roots(target) - self._kept_roots:
                excluded[name] = "source"
            elif origin.is_selected_by(target):
                excluded[name] = "selected"
            elif origin.is_counter:
                excluded[name] = "counter"
        return excluded

    @cached_property
    def _kept_roots(self) -> Roots:
        """The target's sources that `keep` names, or choose_columns does after computing it."""
        origins, last_index = dict(self.raw_origins), max(self.target_plan.steps, default=-1)
        named, target = list[Origin](), self.target_origin
        for index, step in enumerate(self.steps):
            if isinstance(step, KeepColumns) and index > last_index:
                named += [origins[name] for name in step.names if name in origins]
            elif isinstance(step, Transform):
                outputs = step.sources().items()
                known = {name: each for name, each in outputs if all(n in origins for n in each)}
                origins |= derive_output_origins(origins, known)
        named += [origins[name] for name in self.keep if name in origins]
        kept = merge_origins(origin for origin in named if not origin.depends_on_all(target))
        return frozenset() if kept.depends_on_all(target) else kept.roots


def build_pipeline(
    table: Table, target: str, ignore: Sequence[str] = (), keep: Sequence[str] = ()
) -> Pipeline:
    """Return the pipeline that refits the steps of `table` for `target`.

    Raises:
        BlockError: If a name is unknown, or the target depends on other rows.
    """
    for name in (target, *ignore, *keep):
        require_column(name, [*table.origins, *table.consumed])
    pipeline = Pipeline(table.steps, table.raw_origins, target, tuple(ignore), tuple(keep))
    origin = table.origins.get(target, Origin(frozenset()))
    if origin.leak_reason:
        raise BlockError(origin.leak_reason)
    if any(name not in table.raw_origins for name in pipeline.target_plan.inputs):
        raise BlockError(
            f'the target "{target}" comes from {origin.learned_by}, which learned from all rows. '
            "Choose a column that the table had before it."
        )
    return pipeline


def fit_supervised_transform(table: Table, transform: FittableTransform, target: str) -> Table:
    """Return `table.learn(transform)`, where earlier steps may have scaled or consumed `target`.

    Raises:
        BlockError: If `target` cannot be a target.
    """
    pipeline = build_pipeline(table, target)
    if target in table.origins and not table.origins[target].learned_by:
        return table.learn(transform)
    fitted = pipeline.refit(table.raw)
    require_column(target, fitted.frame.columns)
    missing = [
        name for name in table.origins if name in fitted.origins.keys() - fitted.frame.schema
    ]
    restored = copy(table)
    restored.frame = fitted.frame.with_columns(table.frame[name] for name in missing)
    restored.origins = {
        name: table.origins.get(name, fitted.origins[name]) for name in restored.frame.columns
    } | {target: pipeline.target_origin}
    return restored.learn(transform)


def _apply_where_possible(
    step: Transform, frame: pl.DataFrame, origins: dict[str, Origin]
) -> tuple[pl.DataFrame, dict[str, Origin]]:
    """Apply `step`, marking as faulty each output whose sources are not in `frame`."""
    present, sources = set(frame.columns), step.sources()
    missing_sources = {
        name: missing
        for name in sources
        if (missing := [s for s in sources[name] if s not in present])
    }
    if not missing_sources:
        return step.apply(frame), propagate_origins(origins, step)
    computable = {name: sources[name] for name in sources if name not in missing_sources}
    leak_reasons = {
        name: _describe_missing_source(f'"{name}"', missing[0], origins)
        for name, missing in missing_sources.items()
        if missing[0] in origins or not isinstance(step, RenameColumns)
    }
    kept = {name: origin for name, origin in origins.items() if not step.drops(name)}
    kept |= derive_output_origins(origins, computable)
    frame = step.compute(frame, computable) if computable else frame
    return _drop_faulty_columns(
        leak_reasons, frame.select(n for n in frame.columns if n in kept), kept
    )


def _drop_faulty_columns(
    leak_reasons: Mapping[str, str], frame: pl.DataFrame, origins: dict[str, Origin]
) -> tuple[pl.DataFrame, dict[str, Origin]]:
    faulty = {
        name: Origin(frozenset(), leak_reason=leak_reason)
        for name, leak_reason in leak_reasons.items()
    }
    return frame.drop(list(leak_reasons), strict=False), origins | faulty


def _require_inputs(
    step: FittableTransform, frame: pl.DataFrame, origins: Mapping[str, Origin]
) -> None:
    for name in (*step.list_fit_inputs(), *filter(None, [step.get_target()])):
        if name not in frame.schema:
            raise BlockError(_describe_missing_source(step.name, name, origins))


def _describe_missing_source(consumer: str, name: str, origins: Mapping[str, Origin]) -> str:
    return (name in origins and origins[name].leak_reason) or (
        f'{consumer} uses "{name}", which is not there once the steps before it are fitted on '
        "training rows without the target. Wire it before the steps that learn."
    )


def _reject_picks_after_selection(step: AnyTransform, unselected: Mapping[str, str]) -> None:
    picked = step.names if isinstance(step, KeepColumns) else ()
    for name in step.list_named_columns() if isinstance(step, FittableTransform) else picked:
        if name in unselected:
            raise BlockError(
                f'"{name}" was picked from what {unselected[name]} kept of all rows, and on '
                f"training rows alone it keeps others. Pick columns before {unselected[name]}."
            )
