"""Finds the rows of a test table that a model was trained on, by index or by content.

A model stores one bit for each row of the raw tables that it was trained on, and a 64-bit hash of
each training row. The hashes are part of the model file format, so they use no library's hash.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from hashlib import blake2b

import numpy as np
import polars as pl

from thinkgraph.blocks.columns import get_column_kind, match_column_names
from thinkgraph.blocks.models.problem import Problem
from thinkgraph.blocks.table import SPLIT_PREFIX
from thinkgraph.blocks.transforms.categories import encode_levels
from thinkgraph.blocks.transforms.matrix import Array

HASH_PREFIX = "hash:"
"""Starts a key of a model's record of training rows. A JSON list of column names follows."""
MAX_CHANCE_COPY_SHARE = 0.005
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def hash_training_rows(problem: Problem, inputs: Sequence[str]) -> dict[str, Array]:
    """Return the sorted hashes of the rows' `inputs` and target, and those of each entity ID.

    Rows that often coincide by chance cannot be recognised by content, and are left out.
    """
    target = (
        pl.Series(problem.classes).gather(problem.y) if problem.classes else pl.Series(problem.y)
    )
    hashes = {}
    row_hashes = _sort_unique(hash_columns([*problem.raw.select(inputs), target]))
    group_count = len(target) if problem.groups is None else len(_sort_unique(problem.groups))
    if len(row_hashes) >= (1 - MAX_CHANCE_COPY_SHARE) * group_count:
        hashes[HASH_PREFIX + json.dumps([*inputs, None])] = row_hashes
    for name in problem.entity_ids:
        if name in problem.raw.schema:
            ids = problem.raw[name].drop_nulls()
            hashes[HASH_PREFIX + json.dumps([name])] = _sort_unique(hash_columns([ids]))
    return hashes


def match_row_ids(record: Mapping[str, Array], row_ids: pl.DataFrame) -> tuple[Array, bool]:
    """Return a mask of the rows that `record` lists by index, and whether one split made both."""
    shared = [name for name in row_ids.columns if name in record]
    splits = [n for n in shared if n.startswith(SPLIT_PREFIX) and not row_ids[n].has_nulls()]
    is_seen = np.zeros(row_ids.height, bool)
    for name in splits[-1:] or shared:
        bits = np.append(np.unpackbits(record[name]), 0).astype(bool)
        is_seen |= bits.take(row_ids[name].fill_null(len(bits)).to_numpy(), mode="clip")
    return is_seen, bool(splits)


def match_row_hashes(
    record: Mapping[str, Array], raw: pl.DataFrame, target: pl.Series
) -> Iterator[tuple[str | None, Array]]:
    """Yield masks of the rows whose hash is in `record`, each with its entity ID or None."""
    for key, known in record.items():
        if not key.startswith(HASH_PREFIX) or not len(known):
            continue
        names = json.loads(key.removeprefix(HASH_PREFIX))
        present = match_column_names(raw.columns, filter(None, names))
        if all(name is None or name in present for name in names):
            hashes = hash_columns([raw[present[name]] if name else target for name in names])
            yield names[-1], known.take(np.searchsorted(known, hashes), mode="clip") == hashes


def hash_columns(columns: Sequence[pl.Series]) -> Array:
    """Return a hash of each row. Equal values hash alike in any numeric type or letter case."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes ^= _encode_values(column)
        hashes *= _MULTIPLIER
        hashes ^= hashes >> np.uint64(32)
    return hashes


def _encode_values(column: pl.Series) -> Array:
    kind = get_column_kind(column.dtype)
    if kind in ("category", "text"):
        levels = column.unique().drop_nulls()
        texts = levels.cast(pl.String).str.strip_chars().str.to_lowercase()
        digests = b"".join(blake2b(text.encode(), digest_size=8).digest() for text in texts)
        codes = np.append(np.frombuffer(digests, "<u8"), np.uint64(0))
        indices = encode_levels(column, levels.cast(pl.String).to_list()).fill_null(len(levels))
        return np.asarray(codes[indices.to_numpy()])
    numbers = column.dt.epoch("us") if kind == "date" else column
    # Adding zero turns -0.0 into 0.0, and fmin turns every NaN into one value.
    values = numbers.cast(pl.Float64).to_numpy() + 0.0
    return np.asarray(np.fmin(values, np.inf, out=values)).view(np.uint64)


def _sort_unique(values: Array) -> Array:
    ordered = np.sort(values)
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])
