"""Where a table's columns and rows came from, which tells scoring whether it may use them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any, Literal, NamedTuple

from thinkgraph.blocks.transforms.base import AnyTransform, Transform

type Roots = frozenset[tuple[str, str]]
"""Raw columns, each as (its table's fingerprint, its name)."""


class Selection(NamedTuple):
    """A condition that decided which rows exist."""

    condition: str
    roots: Roots


class Origin(NamedTuple):
    """The lineage of one column."""

    roots: Roots
    learned_by: str | None = None
    """A step behind it that was fitted on all rows."""
    leak_reason: str | None = None
    """Why no score may depend on it."""
    is_derived: bool = False
    is_counter: bool = False
    """Whether it is, or is computed from, a row counter or a numeric identifier."""
    selections: frozenset[Selection] = frozenset()
    """Filters that only its side of a join had. They decide which of its values are missing."""
    pivot_columns: frozenset[str] = frozenset()
    """The pivoted columns behind it. Different ones share their roots, but no cell."""
    forecast_axis: tuple[str, int] | None = None
    """If it holds past values: the name of their time column, and the horizon in periods."""

    def depends_on_all(self, target: Origin) -> bool:
        """Return whether it is computed from everything that `target` is computed from."""
        shared = {name for _, name in self.roots & target.roots}
        is_covered = bool(shared) and shared == {name for _, name in target.roots}
        return is_covered and target.pivot_columns <= self.pivot_columns

    def find_shared_roots(self, target: Origin) -> Roots:
        """Return the raw columns whose cells it shares with `target`."""
        is_pivoted = self.pivot_columns and target.pivot_columns
        if is_pivoted and self.pivot_columns.isdisjoint(target.pivot_columns):
            return frozenset()
        return self.roots & target.roots

    def is_selected_by(self, target: Origin) -> bool:
        """Return whether it comes from rows that were filtered by `target`, then joined to it."""
        return any(each.roots & target.roots for each in self.selections - target.selections)


type RowOperationName = Literal["filter", "take", "deduplicate", "join", "stack"]


class RowOperation(NamedTuple):
    """How a table's rows were made. Scoring repeats it without the filters on the target."""

    name: RowOperationName
    inputs: tuple[Any, ...]
    """For each input, a `RowHistory`, or its `Table` if no filter precedes it."""
    arguments: tuple[Any, ...]


class RowHistory(NamedTuple):
    """A table's last row operation, and the column steps after it."""

    operation: RowOperation
    steps: tuple[AnyTransform, ...] = ()


class Aggregation(NamedTuple):
    """How filtered rows were grouped. A backtest groups them again without filters on its target.

    Attributes:
        source: The filtered `Table`.
        function: Maps a `Table` with the columns of `source` to the `Table` of its groups.
        keys: The columns that identify a group.
        columns: The other columns that `function` reads.
    """

    source: Any
    function: Callable[[Any], Any]
    keys: list[str]
    columns: list[str]
    group_count: int


def merge_origins(origins: Iterable[Origin]) -> Origin:
    """Return the origin of a column that combines the columns with `origins`."""
    origins = list(origins)
    return Origin(
        frozenset().union(*(origin.roots for origin in origins)),
        next(filter(None, (origin.learned_by for origin in origins)), None),
        next(filter(None, (origin.leak_reason for origin in origins)), None),
        any(origin.is_derived for origin in origins),
        any(origin.is_counter for origin in origins),
        frozenset().union(*(origin.selections for origin in origins)),
        frozenset().union(*(origin.pivot_columns for origin in origins)),
        max(filter(None, (o.forecast_axis for o in origins)), key=itemgetter(1), default=None),
    )


def derive_output_origins(
    origins: Mapping[str, Origin],
    outputs: Mapping[str, Sequence[str]],
    extra_sources: Sequence[str] = (),
) -> dict[str, Origin]:
    """Return the origins of new columns.

    Args:
        origins: Those of the existing columns.
        outputs: Each new column, with the columns that it is computed from.
        extra_sources: Columns that every new column depends on too.
    """
    cache: dict[tuple[str, ...], Origin] = {}
    for sources in map(tuple, outputs.values()):
        if sources not in cache:
            merged = merge_origins(origins[name] for name in (*sources, *extra_sources))
            cache[sources] = merged._replace(is_derived=True)
    return {name: cache[tuple(sources)] for name, sources in outputs.items()}


def propagate_origins(
    origins: Mapping[str, Origin], step: Transform, extra_sources: Sequence[str] = ()
) -> dict[str, Origin]:
    """Return the origins of all columns after `step`, whose outputs also use `extra_sources`."""
    kept = {name: origin for name, origin in origins.items() if not step.drops(name)}
    return kept | derive_output_origins(origins, step.sources(), extra_sources)


def freeze_origin(origin: Origin, block_name: str) -> Origin:
    """Return `origin` after a block that makes new rows, before which nothing can be refitted."""
    if origin.leak_reason or not origin.learned_by:
        return origin
    leak_reason = (
        f"{origin.learned_by} learned from all rows, and {block_name} keeps it from being fitted "
        f"again on training rows alone. Wire {origin.learned_by} after {block_name}."
    )
    return origin._replace(leak_reason=leak_reason)
