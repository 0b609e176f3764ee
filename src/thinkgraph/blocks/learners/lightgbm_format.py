"""A strict parser of LightGBM's model text. LightGBM's own does not check indices."""

import re
from typing import NamedTuple

import numpy as np

from thinkgraph.blocks.transforms.matrix import Array

_HEADER = re.compile(
    r"tree\nversion=v4\nnum_class=(\d+)\nnum_tree_per_iteration=\1\nlabel_index=0\n"
    r"max_feature_idx=(\d+)\nobjective=(regression|binary sigmoid:1|multiclass num_class:\1)\n"
    r"feature_names=[\w ]+\nfeature_infos=[-+\w.:\[\] ]+\n",
    re.ASCII,
)
_SPLIT_FIELDS = (
    *("split_feature", "split_gain", "threshold", "decision_type", "left_child", "right_child"),
    *("internal_value", "internal_weight", "internal_count"),
)
_LEAF_FIELDS = ("leaf_value", "leaf_weight", "leaf_count")
_TREE_FIELDS = ("Tree", "num_leaves", "num_cat", "cat_boundaries", "cat_threshold", "shrinkage")
_LINE = re.compile(
    rf"({'|'.join(_SPLIT_FIELDS + _LEAF_FIELDS + _TREE_FIELDS)}|is_linear)=([-+\d.einf ]*)",
    re.ASCII,
)


class LightgbmModel(NamedTuple):
    objective: str
    output_count: int
    """Tree `index` adds to output `index % output_count`."""
    trees: list[dict[str, Array]]


def parse_lightgbm_model(text: str) -> LightgbmModel:
    """Return the trees in `text`.

    Raises:
        ValueError: The text is malformed, or a traversal could loop or go out of bounds.
    """
    header_text, *tree_texts = text.removesuffix("\n\n\nend of trees\n").split("\nTree=")
    if not (header := _HEADER.fullmatch(header_text)):
        raise ValueError("the boosted trees have an invalid header")
    objective, output_count = header[3].split()[0], int(header[1])
    is_consistent = output_count and (output_count > 1) == (objective == "multiclass")
    if not is_consistent or len(tree_texts) % output_count:
        raise ValueError(f"{len(tree_texts)} boosted trees do not match num_class={output_count}")
    trees = [_parse_tree(index, tree, int(header[2])) for index, tree in enumerate(tree_texts)]
    return LightgbmModel(objective, output_count, trees)


def _parse_tree(index: int, text: str, max_feature_index: int) -> dict[str, Array]:
    lines = [_LINE.fullmatch(line) for line in f"Tree={text}".strip().split("\n")]
    tree = {line[1]: np.array(line[2].split(), float) for line in lines if line}
    leaf_count = int(tree["num_leaves"][0])
    if len(tree) != len(lines) or tree["is_linear"].any() or len(tree["leaf_value"]) != leaf_count:
        raise ValueError(f"tree {index} of the boosted trees is malformed")
    if leaf_count != 1 and not _has_valid_indices(tree, leaf_count - 1, max_feature_index):
        raise ValueError(f"tree {index} of the boosted trees has an index out of bounds")
    return tree


def _has_valid_indices(tree: dict[str, Array], split_count: int, max_feature_index: int) -> bool:
    children = np.stack([tree["left_child"], tree["right_child"]])
    # A negative child is a leaf. Any other must come after its parent.
    is_acyclic = np.where(
        children < 0, -children <= split_count + 1, children > np.arange(split_count)
    )
    boundaries, features = tree.get("cat_boundaries", np.zeros(1)), tree["split_feature"]
    bitset_indices = tree["threshold"][tree["decision_type"] % 2 == 1]
    return bool(
        all(len(tree[name]) == split_count for name in _SPLIT_FIELDS)
        and all(len(tree[name]) == split_count + 1 for name in _LEAF_FIELDS)
        and (is_acyclic & (children < split_count) & (children % 1 == 0)).all()
        and np.isin(features, np.arange(min(max_feature_index + 1, 10**6))).all()
        and np.isin(tree["decision_type"], np.arange(12)).all()
        and len(boundaries) == tree["num_cat"][0] + 1
        and (np.diff(boundaries, prepend=0) >= 0).all()
        and boundaries[-1] == len(tree.get("cat_threshold", ()))
        and np.isin(bitset_indices, np.arange(len(boundaries) - 1)).all()
    )
