"""LightGBM's params for the shapes of trees that the default learners combine."""

from typing import Any, Literal

import numpy as np

from thinkgraph.blocks.learners.base import TrainingData
from thinkgraph.blocks.learners.boosting import MIN_ROWS_FOR_LARGE_TABLE

TreeShape = Literal["shallow", "deep", "randomized", "one-hot"]

_PARAMS_BY_SHAPE: dict[TreeShape, dict[str, Any]] = {
    "shallow": {"num_leaves": 6, "learning_rate": 0.1, "feature_fraction": 0.5},
    "deep": {
        "num_leaves": 20,
        "learning_rate": 0.1,
        "feature_fraction": 0.7,
        "feature_fraction_bynode": 0.5,
        "path_smooth": 10,
    },
    "randomized": {
        "num_leaves": 16,
        "learning_rate": 0.13,
        "feature_fraction": 0.7,
        "extra_trees": True,
        "bagging_freq": 0,
    },
    # Splitting off one level at a time overfits less where a category is mostly noise.
    "one-hot": {
        "num_leaves": 16,
        "learning_rate": 0.14,
        "feature_fraction": 0.6,
        "bagging_freq": 0,
        "extra_trees": True,
        "max_cat_to_onehot": 100,
        "min_data_in_leaf": 2,
    },
}


def choose_tree_params(shape: TreeShape, data: TrainingData, seed: int) -> dict[str, Any]:
    """Return LightGBM's params for trees of `shape`, which grow with the number of rows."""
    row_count, params = len(data.y), _PARAMS_BY_SHAPE[shape].copy()
    params["num_leaves"] = round(params["num_leaves"] * np.clip(row_count / 4000, 1, 10) ** 0.5)
    params["lambda_l2"] = min(8 if shape == "one-hot" else 3, row_count / 100) + row_count / 10_000
    if data.class_count > 2:
        params["learning_rate"] *= 1.5
    params["learning_rate"] *= float(np.clip(row_count / 20_000, 1, 40)) ** 0.15
    if data.X.shape[1] < 5:
        # Sampling from so few columns would hide their interactions.
        params |= {"feature_fraction": 1, "feature_fraction_bynode": 1}
    if row_count <= MIN_ROWS_FOR_LARGE_TABLE:
        params = {"bagging_freq": 1, "cat_smooth": min(20, row_count / 50), "cat_l2": 20} | params
    return {
        "bagging_fraction": 0.75,
        "min_data_in_leaf": int(np.clip(row_count**0.5 / 10, 2, 200)),
        "min_data_per_group": int(np.clip(row_count // 50, 1, max(20, row_count // 2000))),
        "max_cat_to_onehot": 8,
        "max_bin": 127 if row_count < 10_000 else 255,
        "seed": seed,
        "extra_seed": seed,
        **params,
    }
