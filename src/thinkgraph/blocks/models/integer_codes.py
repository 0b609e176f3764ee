"""Detecting integer columns that are category codes, such as a region or a postcode."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from thinkgraph.blocks.columns import format_names
from thinkgraph.blocks.context import note
from thinkgraph.blocks.transforms.base import AnyTransform, RenameColumns, Transform
from thinkgraph.blocks.transforms.encoding import CategoryEncoder, TargetEncoder
from thinkgraph.blocks.transforms.matrix import Array

SAMPLE_ROW_COUNT = 3000
_CODE_NAME = re.compile(
    r"(?:^| )(?:id|code|zip|zipcode|postcode|plz|region|district|state|county|country|city|store"
    r"|branch|department|type|category)$"
)


def note_integer_codes(
    raw: pl.DataFrame,
    steps: Sequence[AnyTransform],
    y: Array,
    class_count: int,
    excluded: Collection[str],
) -> None:
    """Suggest set_kind for each integer feature whose magnitude seems to be meaningless.

    Args:
        raw: The training rows before any step.
        steps: The table's steps.
        y: The encoded target of each row.
        class_count: 0 in a regression.
        excluded: The columns that are not features, by their names after `steps`.
    """
    rows = np.random.default_rng(0).choice(len(y), min(len(y), SAMPLE_ROW_COUNT), replace=False)
    target = y[rows] == np.bincount(y[rows]).argmax() if class_count else y[rows]
    features = _find_integer_features(raw, steps)
    sample = raw.select(raw[name] for name in features.values())[rows] if features else raw
    names = [
        name
        for name, raw_name in features.items()
        if name not in excluded and _is_code(name, sample[raw_name], target - target.mean())
    ]
    if names:
        note(
            f"Used as magnitudes, but may be codes: {format_names(names)}. "
            "If so, make them categories with set_kind."
        )


def _find_integer_features(raw: pl.DataFrame, steps: Sequence[AnyTransform]) -> dict[str, str]:
    """The raw name of each integer column that no step drops, recomputes or encodes."""
    features = {name: name for name, dtype in raw.schema.items() if dtype.is_integer()}
    for step in steps:
        if isinstance(step, RenameColumns):
            features = {step.new_names.get(name, name): features[name] for name in features}
        elif isinstance(step, Transform):
            outputs = step.sources()
            features = {n: features[n] for n in features if not (n in outputs or step.drops(n))}
        elif isinstance(step, CategoryEncoder | TargetEncoder):
            features = {n: features[n] for n in features if n not in step.list_named_columns()}
    return features


def _is_code(name: str, column: pl.Series, centred_target: Array) -> bool:
    present = column.is_not_null().to_numpy()
    levels, codes, counts = np.unique(
        column.drop_nulls().to_numpy(), return_inverse=True, return_counts=True
    )
    if not 3 <= len(levels) <= len(codes) / 3 or levels[0] < 0:
        return False
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).strip().lower()
    if _CODE_NAME.search(words):
        return True
    # Postcodes have about the same width, are not round, and use few of the values in range.
    is_sparse = levels[0] >= 1000 and int(levels[-1] - levels[0]) > 5 * len(levels)
    is_irregular = (levels % 5 != 0).mean() > 0.5 and int(levels[-1]) < 10 * int(levels[0])
    if is_sparse and is_irregular and np.median(counts) >= 3:
        return True
    return _has_unordered_effect(codes, counts, centred_target[present])


def _has_unordered_effect(codes: Array, counts: Array, target: Array) -> bool:
    """Whether the target's mean differs between levels, but not smoothly along their order."""
    means = np.bincount(codes, target) / counts
    noise = ((target - means[codes]) ** 2).sum() / (len(codes) - len(counts))
    # Counts and amounts have a dominant value or a long tail of rare ones.
    is_frequent = counts >= 10
    means, counts = means[is_frequent], counts[is_frequent]
    level_count = len(counts)
    if level_count < 4 or counts.sum() < 0.9 * len(codes) or counts.max() > 0.4 * len(codes):
        return False
    # The ratio of squared successive differences to variance is 1 for a random order of levels.
    steps = np.diff(means)
    roughness = (steps**2 / (1 / counts[1:] + 1 / counts[:-1])).mean()
    variance = (counts * (means - target.mean()) ** 2).sum() / (level_count - 1)
    significance = 1 + 8 / np.sqrt(level_count) + 16 / level_count
    is_monotonic = np.ptp(np.sign(steps)) < 2
    return bool(not is_monotonic and roughness > max(significance * noise, 0.5 * variance))
