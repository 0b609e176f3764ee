"""Boosted trees as flat arrays, for predicting many rows at once.

LightGBM traverses a tree for one row at a time, and the processor mispredicts its branches. Here
each split is applied to a batch of rows without branching, in vector instructions. The sums are
LightGBM's, in the same order.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from thinkgraph.blocks.learners.lightgbm_format import LightgbmModel
from thinkgraph.blocks.transforms.matrix import Array

BATCH_ROW_COUNT = 1024
MAX_SPLITS_PER_TREE = 255
MAX_BIN = np.iinfo(np.int16).max
MISSING_BIN = -1
_CATEGORICAL, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8


class SplitTable(NamedTuple):
    """The splits of all trees.

    Attributes:
        columns: For each column of bins, its feature and its sorted thresholds, or None if the
            feature's values are category codes.
        splits: For each split: its column; whether that is categorical; the half-open range of
            the bins that go left, or of its words in `bitsets`; its left and its right child.
        split_ends: The end of each tree in `splits`. A tree has one leaf more than splits.
        bitsets: The category codes that go left, in words of 32 bits.
    """

    columns: list[tuple[int, Array | None]]
    splits: Array
    split_ends: Array
    bitsets: Array
    leaf_values: Array
    output_count: int

    def sum_trees(self, X: Array) -> Array:
        """Return the raw scores, of shape (rows, outputs), for the dense matrix `X`."""
        sums = np.zeros((self.output_count, len(X)))
        bins = np.empty((len(self.columns), len(X)), np.int16)
        for index, (feature, thresholds) in enumerate(self.columns):
            values = X[:, feature].astype(float)
            codes = values if thresholds is None else np.searchsorted(thresholds, values)
            bins[index] = np.where(np.isnan(values), MISSING_BIN, codes.clip(MISSING_BIN, MAX_BIN))
        _add_trees(bins, self.splits, self.split_ends, self.bitsets, self.leaf_values, sums)
        return sums.T


def build_split_table(model: LightgbmModel) -> SplitTable | None:
    """Return the table of `model`, or None if LightGBM must predict it, as for large trees."""
    split_counts = np.array([len(tree["leaf_value"]) - 1 for tree in model.trees])
    trees = [tree for tree, count in zip(model.trees, split_counts, strict=True) if count]
    if not trees or split_counts.max() > MAX_SPLITS_PER_TREE:
        return None
    features, thresholds, flags, left, right = (
        np.concatenate([tree[name] for tree in trees])
        for name in ("split_feature", "threshold", "decision_type", "left_child", "right_child")
    )
    flags = flags.astype(int)
    if (flags & _ZERO_IS_MISSING).any():
        return None
    is_categorical = flags & _CATEGORICAL
    # A feature that had no NaN in training reads NaN as 0.
    is_missing_left = np.where(flags & _NAN_IS_MISSING, flags & _DEFAULT_LEFT, thresholds >= 0)
    ranges = np.zeros((len(flags), 2), int)
    ranges[:, 0] = np.where(is_missing_left, MISSING_BIN, 0)
    keys, column_indices = np.unique(2 * features.astype(int) + is_categorical, return_inverse=True)
    columns: list[tuple[int, Array | None]] = []
    for index, key in enumerate(keys.tolist()):
        is_own = column_indices == index
        edges, ranks = np.unique(thresholds[is_own], return_inverse=True)
        if len(edges) >= MAX_BIN:
            return None
        ranges[is_own, 1] = ranks + 1
        columns.append((key // 2, None if key % 2 else edges))

    bitsets, word_ranges, word_count = [np.empty(0)], [np.empty((0, 2), int)], 0
    for tree in trees:
        if tree["num_cat"][0]:
            indices = tree["threshold"][tree["decision_type"] % 2 == _CATEGORICAL].astype(int)
            word_ranges.append(word_count + tree["cat_boundaries"][indices[:, None] + [0, 1]])
            bitsets.append(tree["cat_threshold"])
            word_count += len(bitsets[-1])
    ranges[is_categorical == 1] = np.vstack(word_ranges)
    return SplitTable(
        columns,
        np.column_stack([column_indices, is_categorical, ranges, left, right]).astype(np.int64),
        np.cumsum(split_counts),
        np.concatenate(bitsets).astype(np.int64),
        np.concatenate([tree["leaf_value"] for tree in model.trees]),
        model.output_count,
    )


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _add_trees(
    bins: Array, splits: Array, split_ends: Array, bitsets: Array, leaf_values: Array, sums: Array
) -> None:
    """A child comes after its parent, so one pass over the splits takes each row to its leaf."""
    for first in range(0, bins.shape[1], BATCH_ROW_COUNT):
        last = min(first + BATCH_ROW_COUNT, bins.shape[1])
        nodes, start = np.empty(last - first, np.int16), 0
        for tree, end in enumerate(split_ends):
            # Leaf k is node ~k, and a tree with no split has only leaf 0.
            nodes[:] = 0 if end > start else ~0
            for index in range(start, end):
                split, node = splits[index], np.int16(index - start)
                values = bins[split[0], first:last]
                left, right = np.int16(split[4]), np.int16(split[5])
                if split[1]:
                    words = bitsets[split[2] : split[3]]
                    _apply_categorical_split(nodes, values, node, words, left, right)
                else:
                    low, high = np.int16(split[2]), np.int16(split[3])
                    for row in range(len(nodes)):
                        child = left if (values[row] >= low) & (values[row] < high) else right
                        nodes[row] = child if nodes[row] == node else nodes[row]
            leaves, totals = leaf_values[start + tree :], sums[tree % len(sums), first:last]
            for row in range(len(nodes)):
                totals[row] += leaves[np.uint16(~nodes[row])]
            start = end


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _apply_categorical_split(
    nodes: Array, codes: Array, node: int, words: Array, left: int, right: int
) -> None:
    """Move the rows at `node` to `left` if their code's bit is set in `words`, or else `right`."""
    for index, word in enumerate(words):
        for row in range(len(nodes)):
            is_left = (codes[row] >> 5 == index) & ((word >> (codes[row] & 31)) & 1 == 1)
            nodes[row] = left if is_left & (nodes[row] == node) else nodes[row]
    for row in range(len(nodes)):
        nodes[row] = right if nodes[row] == node else nodes[row]
