"""Rows of one entity, such as a customer: those that share a key of one column or several.

A key differs from an ordinary category in having many values with few rows each, and in fixing
other columns or the target.
"""

from collections.abc import Sequence
from math import log
from typing import NamedTuple

import numpy as np
import polars as pl

from thinkgraph.blocks.transforms.matrix import Array
from thinkgraph.blocks.validation.detection.copies import (
    count_near_misses,
    estimate_chance_rate,
    hash_columns,
)
from thinkgraph.blocks.validation.detection.drift import get_whole_numbers
from thinkgraph.blocks.validation.detection.grouping import (
    MAX_GROUP_SHARE,
    MIN_CONSTANT_SHARE,
    MIN_RESIDUAL_GAIN,
    Grouping,
    is_divisible,
    label_keys,
    measure_leak,
    measure_repeat_share,
)
from thinkgraph.blocks.validation.detection.sample import (
    MAX_MODELLED_COLUMNS,
    MIN_PAIR_COUNT,
    MIN_Z_SCORE,
    Pairs,
    RowSample,
    count_pairs,
    measure_effect,
)

MIN_ENTITY_COUNT = 30
MIN_REGULAR_ENTITY_COUNT = 15
"""Fewer entities suffice if each has a single target value, or all have equally many rows."""
MIN_DRAWN_ID_COUNT = 150
MAX_DRAWN_ID_ROWS = 15
MIN_NUMBERED_ENTITY_COUNT = 100
"""Entities that are numbered in the order of their target look like a feature if fewer."""
MAX_RARE_LEVEL_ROWS = 5
MIN_SHARE_WITHOUT_TARGET = 0.3
MAX_CANDIDATE_COUNT = 60
MIN_NEAR_MISS_COUNT = 50
MAX_COMPOSITE_COUNT = 8
MAX_COMPARED_PAIRS = 1000
QUERY_COUNT = 120
SEARCHED_ROW_COUNT = 3000


class Candidate(NamedTuple):
    """A possible key, with sampled pairs of rows that share it and pairs that nearly do."""

    columns: list[int]
    pairs: Pairs
    controls: Pairs
    is_saturated: bool = False
    """Whether rows that agree on all but one of several columns agree on that one too."""
    is_smooth: bool = False
    """Whether rows with similar keys have similar targets, as they do for a feature."""


class Evidence(NamedTuple):
    """What the sample says for a candidate, and what its groups must still show."""

    candidate: Candidate
    score: float
    """Higher for a key that fixes more columns, and for one that is spelled like an ID."""
    min_key_count: float
    min_repeat_share: float
    is_discrete: bool
    is_text: bool
    is_constant: bool
    """Whether it nearly fixes the target, and its control pairs do not."""
    is_pure: bool
    """Whether it fixes the target exactly, whatever its control pairs do."""
    is_identified: bool
    """Whether it fixes enough other columns for a learner to recognise its rows by them."""
    has_attribute: bool
    may_leak: bool
    """Whether its rows share a part of the target or, without one, of any other column."""


class GroupSizes(NamedTuple):
    """The sizes of groups. Rows that draw a category at random give Poisson counts, in no order."""

    mean: float
    pair_count: float
    is_even: bool
    """No more dispersed than Poisson counts, unlike the long tail of postcodes or products."""
    is_balanced: bool
    """Far less dispersed than Poisson counts, as in a panel."""
    is_contiguous: bool

    @classmethod
    def from_labels(cls, labels: Array) -> GroupSizes:
        """Describe the groups of rows with equal `labels`."""
        sizes = np.bincount(labels)
        sizes = sizes[sizes > 0]
        mean, variance = float(sizes.mean()), float(sizes.var())
        run_count = int(np.count_nonzero(np.diff(labels)))
        return cls(
            mean,
            count_pairs(sizes),
            is_even=variance < 1.5 * mean,
            is_balanced=variance < 0.25 * (mean - 1),
            is_contiguous=run_count < 1.1 * len(sizes) and variance < mean**2,
        )


def find_entities(sample: RowSample, columns: Sequence[int]) -> Grouping | None:
    """Return the entities with the strongest evidence, keyed by some of `columns`."""
    repeating = [index for index in columns if 0 < sample.match_rates[index] < 1]
    singles = [i for i in repeating if sample.distinct_counts[i] >= MIN_REGULAR_ENTITY_COUNT]
    singles.sort(key=lambda index: not _is_discrete(sample, index))
    candidates = [_pair_by_column(sample, index) for index in singles[:MAX_CANDIDATE_COUNT]]
    repeating = repeating[:MAX_MODELLED_COLUMNS]
    extensions = [_extend_key(sample, candidate, repeating) for candidate in candidates]
    keys = [max(extensions, key=len, default=()), *_propose_keys(sample, repeating)]
    candidates += _explore_composite_keys(sample, keys)
    screened = [evidence for each in candidates if (evidence := _screen_candidate(sample, each))]
    ranked = sorted(screened, key=lambda evidence: -evidence.score)
    return next(filter(None, (_confirm_key(sample, evidence) for evidence in ranked)), None)


def _is_discrete(sample: RowSample, index: int) -> bool:
    dtype = sample.values.to_series(index).dtype
    return not (dtype.is_float() or dtype.is_temporal())


def _pair_by_column(sample: RowSample, index: int) -> Candidate:
    """A number's control is its next value, so that a smooth effect is no evidence."""
    codes = sample.codes[index]
    counts = np.bincount(codes)
    first, second = sample.pair_within_groups(codes)
    is_key = (codes[first] > 0) & (counts[codes[first]] <= max(MAX_GROUP_SHARE * sample.size, 10))
    first, second = first[is_key], second[is_key]
    if not sample.is_ordered[index]:
        return Candidate([index], (first, second), sample.pair_at_random(first))
    next_codes = np.where(codes[first] + 1 < len(counts), codes[first] + 1, codes[first] - 1)
    offsets = (np.cumsum(counts) - counts)[next_codes] + sample.rng.integers(counts[next_codes])
    controls = first, sample.sort_rows(codes)[offsets]
    is_smooth = False
    if sample.target is not None:
        is_smooth = measure_effect(sample.y, controls, sample.pair_at_random(first)).share > 0.5
    return Candidate([index], (first, second), controls, is_smooth=is_smooth)


def _extend_key(sample: RowSample, candidate: Candidate, columns: list[int]) -> tuple[int, ...]:
    """Return the `columns` that tend to agree with a key, which several entities may share."""
    if min(len(candidate.pairs[0]), len(candidate.controls[0])) < MIN_NEAR_MISS_COUNT:
        return ()
    indices = np.array(columns)[:, None]
    paired, control = (
        (sample.codes[indices, a[::step]] != sample.codes[indices, b[::step]]).mean(axis=1)
        for a, b in (candidate.pairs, candidate.controls)
        for step in [len(a) // MAX_COMPARED_PAIRS + 1]
    )
    return tuple(np.compress(paired < 0.75 * control, columns).tolist())


def _propose_keys(sample: RowSample, columns: list[int]) -> list[tuple[int, ...]]:
    """Return the columns on which rows agree with their most similar row."""
    if len(columns) < 2:
        return []
    rates = sample.match_rates[columns]
    codes = sample.codes[columns][:, sample.permutation[:SEARCHED_ROW_COUNT]]
    queries = np.arange(min(QUERY_COUNT, codes.shape[1]))
    similarity = np.zeros((len(queries), codes.shape[1]), np.uint16)
    # The cap keeps one chance match in a diverse column from outweighing several others.
    weights = np.ceil(4 * np.minimum(-np.log(rates), 3.5)).astype(np.uint16)
    for column, weight in zip(codes, weights, strict=True):
        similarity += (column[queries, None] == column) * weight
    similarity[queries, queries] = 0
    agreements = codes[:, queries] == codes[:, similarity.argmax(axis=1)]
    most_similar = np.argsort(similarity.max(axis=1))[-len(queries) // 5 :]
    return [
        tuple(np.compress(1 - selected.mean(axis=1) <= 0.2 * (1 - rates), columns).tolist())
        for selected in (agreements, agreements[:, most_similar])
    ]


def _explore_composite_keys(sample: RowSample, keys: list[tuple[int, ...]]) -> list[Candidate]:
    """Return candidates for `keys`, and for their subsets without the columns that vary."""
    candidates: dict[tuple[int, ...], Candidate] = {}
    while keys and len(candidates) < MAX_COMPOSITE_COUNT:
        if len(key := keys.pop(0)) >= 2 and key not in candidates:
            candidates[key], subsets = _pair_by_columns(sample, list(key))
            keys += subsets
    return list(candidates.values())


def _pair_by_columns(
    sample: RowSample, columns: list[int]
) -> tuple[Candidate, list[tuple[int, ...]]]:
    """Return the candidate, and subsets of its columns to try next.

    Unless the key is saturated, its controls are near misses: pairs that differ in the column
    that matters least to the target.
    """
    keys, *partial_keys = hash_columns(sample, columns)
    pairs, rates = sample.pair_within_groups(keys), sample.match_rates[columns]
    equal_count, miss_counts = count_near_misses(sample, columns)
    is_fixed = miss_counts <= 0.25 * (1 - rates) * (equal_count + miss_counts)
    chance_count = rates.prod() * sample.pair_count
    is_surprising = is_fixed.all() and equal_count > 10 * chance_count
    if is_surprising and _count_independent_columns(sample, columns) > 2:
        return Candidate(columns, pairs, sample.pair_at_random(pairs[0]), is_saturated=True), []
    subsets, controls = (
        [tuple(np.compress(is_fixed, columns).tolist())],
        sample.pair_at_random(pairs[0]),
    )
    if sample.target is None or not measure_effect(sample.y, pairs, controls).share:
        return Candidate(columns, pairs, controls), subsets
    near_misses, differences = {}, {}
    for position in np.flatnonzero(miss_counts >= MIN_NEAR_MISS_COUNT).tolist():
        first, second = sample.pair_within_groups(partial_keys[position])
        first, second = np.compress(keys[first] != keys[second], [first, second], axis=1)
        if len(first) >= MIN_NEAR_MISS_COUNT:
            near_misses[position] = first, second
            differences[position] = np.square(sample.y[first] - sample.y[second]).sum(axis=1).mean()
    if not differences:
        return Candidate(columns, pairs, (pairs[0][:0], pairs[1][:0])), subsets
    weakest = min(differences, key=differences.__getitem__)
    subsets.append((*columns[:weakest], *columns[weakest + 1 :]))
    # Random pairs differ by 2. A real effect of the columns makes near misses more alike.
    return Candidate(
        columns, pairs, near_misses[weakest], is_smooth=differences[weakest] < 1
    ), subsets


def _count_independent_columns(sample: RowSample, columns: list[int]) -> int:
    """Count `columns`, taking those that rise together, such as area and diameter, as one."""
    ranks = sample.ranks[columns]
    is_same = np.abs(ranks @ ranks.T) > 0.99 * sample.size
    return int(np.count_nonzero(~np.tril(is_same, -1).any(axis=1)))


def _screen_candidate(sample: RowSample, candidate: Candidate) -> Evidence | None:
    """Return what the sample says for `candidate`, or None if that rules it out."""
    columns, pairs, controls, is_saturated, is_smooth = candidate
    if min(len(pairs[0]), len(controls[0])) < MIN_PAIR_COUNT:
        return None
    has_target = sample.target is not None
    is_discrete = len(columns) == 1 and _is_discrete(sample, columns[0])
    is_text = is_discrete and not sample.is_ordered[columns[0]]
    is_constant = (
        has_target and measure_effect(sample.y, pairs, controls).share >= MIN_CONSTANT_SHARE
    )
    min_count = max(MIN_ENTITY_COUNT, sample.frame.height**0.5)
    if is_constant:
        min_count = MIN_REGULAR_ENTITY_COUNT
    elif is_discrete and GroupSizes.from_labels(sample.codes[columns[0]]).is_balanced:
        min_count = max(MIN_REGULAR_ENTITY_COUNT, sample.frame.height**0.5)
    if sample.distinct_counts[columns].astype(float).prod() < min_count:
        return None
    min_share = MIN_SHARE_WITHOUT_TARGET
    if has_target:
        # The bins of a key with so few values would explain the effect that is being measured.
        is_coarse = is_discrete and sample.distinct_counts[columns[0]] < MIN_ENTITY_COUNT
        min_share = measure_leak(sample, pairs, controls, columns if is_coarse else ())
    min_share = np.inf if is_smooth else min_share
    if not is_discrete and len(pairs[0]) < min_share * sample.pair_count / sample.frame.height:
        return None
    agreement, entropy = _measure_agreement(sample, candidate)
    attribute_count = int(np.count_nonzero(agreement))
    # A measurement's attributes must identify its rows, or it is only a correlated feature.
    is_identified = attribute_count >= 2 and (is_discrete or entropy >= log(min_count))
    is_pure = is_discrete and _fixes_target(sample, candidate)
    may_leak = min_share < 1 if has_target else _shares_another_column(sample, candidate)
    may_be_id = is_discrete and (is_text or is_pure or attribute_count or may_leak)
    if not (len(columns) > 1 or is_identified or is_constant or may_be_id):
        return None
    score = (agreement.sum() + len(columns) + is_constant) * (1.3 if is_discrete else 1)
    return Evidence(
        candidate,
        score + is_text / 10,
        min_count,
        min_share,
        is_discrete=is_discrete,
        is_text=is_text,
        is_constant=is_constant,
        is_pure=is_pure,
        is_identified=is_saturated or is_identified,
        has_attribute=attribute_count > 0,
        may_leak=bool(may_leak),
    )


def _confirm_key(sample: RowSample, evidence: Evidence) -> Grouping | None:
    """Return the groups of the candidate if their sizes, counted over all rows, fit a key."""
    columns, min_share = evidence.candidate.columns, evidence.min_repeat_share
    labels = label_keys(keys := sample.frame[:, columns])
    sizes, key_count = GroupSizes.from_labels(labels), keys.n_unique()
    is_designed = evidence.is_discrete and (sizes.is_balanced or sizes.is_contiguous)
    is_regular = evidence.is_constant or is_designed or sizes.is_even
    if key_count < evidence.min_key_count * (1 if is_regular else 3) or not is_divisible(labels):
        return None
    is_rare_text = evidence.is_text and sizes.mean <= MAX_RARE_LEVEL_ROWS
    is_numbered = evidence.is_pure and sizes.is_balanced and key_count >= MIN_NUMBERED_ENTITY_COUNT
    if is_designed and (evidence.is_identified or is_numbered):
        is_key, min_share = True, min(min_share, MIN_SHARE_WITHOUT_TARGET)
    elif len(columns) > 1 and not evidence.candidate.is_saturated:
        # Combinations of independent categories repeat too, each with its own true value.
        excess = sizes.pair_count / (estimate_chance_rate(sample, columns) * len(labels) ** 2 / 2)
        if evidence.is_constant:
            is_key = sizes.is_balanced or excess > 1.5
        else:
            is_key = excess > 5 and (
                sizes.is_balanced or (sample.target is not None and sizes.is_even)
            )
    elif sample.target is not None:
        is_key = evidence.is_identified or evidence.is_constant or is_designed or is_rare_text
    else:
        is_id = is_designed or is_rare_text or (evidence.is_discrete and sizes.is_even)
        is_panel_id = evidence.is_text and sizes.is_balanced
        is_key = evidence.is_identified or is_panel_id or (is_id and evidence.has_attribute)
    is_measurement = keys.dtypes[0].is_float() and get_whole_numbers(keys.to_series()) is None
    if is_measurement and len(columns) == 1 and not evidence.is_identified:
        # Rounding or imputation that depends on the class causes a few ties within each class.
        min_share = max(min_share, MIN_SHARE_WITHOUT_TARGET)
    if evidence.is_discrete and evidence.may_leak:
        is_key = is_key or _is_drawn_id(keys.to_series(), sizes)
    if is_key and measure_repeat_share(labels) >= min_share:
        return Grouping(labels, "", tuple(keys.columns))
    return None


def _is_drawn_id(column: pl.Series, sizes: GroupSizes) -> bool:
    """Return whether `column` holds many equally likely codes with digits, and few rows of each."""
    return (
        sizes.is_even
        and sizes.mean <= MAX_DRAWN_ID_ROWS
        and column.n_unique() >= MIN_DRAWN_ID_COUNT
        and bool(column.drop_nulls().head(20).cast(pl.String).str.contains(r"\d").all())
    )


def _shares_another_column(sample: RowSample, candidate: Candidate) -> bool:
    """Return whether rows with one of many keys are similar in a column that may be the target."""
    index, *others = candidate.columns
    if (
        others
        or sample.distinct_counts[index] < MIN_DRAWN_ID_COUNT
        or not _is_discrete(sample, index)
    ):
        return False
    pairs, controls = candidate.pairs, candidate.controls
    for other, ranks in enumerate(sample.ranks[:MAX_MODELLED_COLUMNS, :, None]):
        effect = measure_effect(ranks, pairs, controls)
        # The reduction is small for a column that only rises with the key.
        if other != index and min(effect) >= MIN_RESIDUAL_GAIN:
            return True
    return False


def _fixes_target(sample: RowSample, candidate: Candidate) -> bool:
    """Return whether rows with one key never differ in the target or, without one, some column."""
    first, second = (rows[:MAX_COMPARED_PAIRS] for rows in candidate.pairs)
    if sample.target is not None:
        return bool((sample.y[first] == sample.y[second]).all())
    is_varied = sample.match_rates < 0.95
    is_varied[candidate.columns] = False
    codes = sample.codes[np.flatnonzero(is_varied)[:MAX_MODELLED_COLUMNS]]
    return bool((codes[:, first] == codes[:, second]).all(axis=1).any())


def _measure_agreement(sample: RowSample, candidate: Candidate) -> tuple[Array, float]:
    """Return how far the key fixes each other column, from 0 to 1, and their entropy in nats."""
    is_compared = sample.match_rates < 1
    is_compared[candidate.columns] = False
    columns = np.flatnonzero(is_compared)[:MAX_MODELLED_COLUMNS, None]
    step = len(candidate.pairs[0]) // MAX_COMPARED_PAIRS + 1
    sides = [(a[::step], b[::step]) for a, b in (candidate.pairs, candidate.controls)]

    def measure_shares(paired: Array, control: Array) -> Array:
        gain = control.mean(axis=1) - paired.mean(axis=1)
        variance = paired.var(axis=1) / paired.shape[1] + control.var(axis=1) / control.shape[1]
        is_significant = gain > MIN_Z_SCORE * variance**0.5
        return np.asarray(is_significant * gain / np.maximum(control.mean(axis=1), 1e-12))

    codes, ranks = sample.codes, sample.ranks
    equality = measure_shares(*(codes[columns, a] != codes[columns, b] for a, b in sides))
    paired, control = ((ranks[columns, a] - ranks[columns, b]) ** 2 for a, b in sides)
    is_ordered, is_diverse = (
        sample.is_ordered[columns[:, 0]],
        sample.match_rates[columns[:, 0]] < 0.02,
    )
    closeness = measure_shares(paired, control) * is_ordered
    # A column that rises with the key, as a charge does with minutes, says nothing new.
    is_redundant = is_ordered & (control.mean(axis=1) < 0.2)
    is_fixed = (equality >= np.where(is_diverse, 0.4, 0.9)) | (closeness >= 0.6)
    agreement = np.maximum(equality, closeness) * (is_fixed & ~is_redundant)
    entropies = -np.log(np.maximum(sample.match_rates[columns[:, 0]], 1 / sample.size))
    return agreement, float(agreement @ entropies)
