"""Gradient-boosted trees, with LightGBM."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from thinkgraph.blocks.context import progress, threads
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.learners.base import (
    Predictor,
    SharedSetting,
    TrainingData,
    compute_loss,
    select_weights,
)
from thinkgraph.blocks.learners.dense import apply_activation
from thinkgraph.blocks.learners.lightgbm_format import parse_lightgbm_model
from thinkgraph.blocks.transforms.matrix import Array, FeatureMatrix

if TYPE_CHECKING:
    from thinkgraph.blocks.learners.split_table import SplitTable

MIN_ROWS_TO_USE_SPLIT_TABLE, MIN_ROWS_TO_BUILD_SPLIT_TABLE = 100, 3000
MIN_WORK_TO_BUILD_SPLIT_TABLE = 10_000_000
"""In rows times trees. A thread of LightGBM does less in the time that Numba imports."""
MIN_CELLS_FOR_THREADS = 200_000
MIN_ROWS_FOR_LARGE_TABLE = 50_000
MAX_WORDS_FOR_TREES = 500
VALIDATION_INTERVAL = 5
MIN_RELATIVE_IMPROVEMENT = 7e-4
GREEDY_PARAMS = {"extra_trees": False, "feature_fraction": 1, "feature_fraction_bynode": 1}
MIN_BIAS_FOR_DRIFT = 0.5
"""In standard deviations of the residuals."""
MAX_BIAS_Z_SCORE = 3
MAX_LEARNING_RATE_SUM_FOR_BIAS = 10
"""A bias that trees can fit decays exponentially with the sum of their learning rates."""
_END_OF_TREES = "end of trees\n"
# Concurrent calls must agree: LightGBM has one thread count, and sizes its buffers by it.
_THREAD_COUNT = SharedSetting()


@dataclass(frozen=True, eq=False)
class BoostedTrees(Predictor):
    """The sum of the trees, times `target_scale`, plus `target_offset`, is the value or logit."""

    text: str
    """In LightGBM's model format."""
    is_binary: bool
    target_offset: float = 0.0
    target_scale: float = 1.0

    @cached_property
    def booster(self) -> Any:
        """The parsed `lightgbm.Booster`."""
        with _use_lightgbm(np.empty(0)) as (lightgbm, _, _):
            return lightgbm.Booster(model_str=self.text)

    @cached_property
    def split_table(self) -> SplitTable | None:
        """The trees in a form that is slower to build than `booster`, and faster on many rows."""
        from thinkgraph.blocks.learners.split_table import build_split_table

        return build_split_table(parse_lightgbm_model(self.text))

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def predict(self, X: FeatureMatrix) -> Array:
        is_large = isinstance(X, np.ndarray) and self._is_split_table_faster(len(X))
        # The table does not check the width of `X`, so LightGBM reports a mismatch.
        if is_large and X.shape[1] == self.booster.num_feature() and self.split_table:
            sums = self.split_table.sum_trees(X)
        else:
            booster = self.booster
            with _use_lightgbm(X, len(self.text) // 10_000) as (_, data, params):
                sums = booster.predict(data, raw_score=True, **params)
        scores = sums.reshape(X.shape[0], -1) * self.target_scale + self.target_offset
        if self.is_binary:
            scores = np.hstack([np.zeros_like(scores), scores])
        return scores if scores.shape[1] == 1 else apply_activation(scores, "softmax")

    def validate(self) -> None:
        parse_lightgbm_model(self.text)

    def _is_split_table_faster(self, row_count: int) -> bool:
        if "split_table" in vars(self):
            return row_count >= MIN_ROWS_TO_USE_SPLIT_TABLE
        return (
            row_count >= MIN_ROWS_TO_BUILD_SPLIT_TABLE
            and row_count * self.booster.num_trees() >= MIN_WORK_TO_BUILD_SPLIT_TABLE * threads()
        )


def fit_trees(data: TrainingData, params: Mapping[str, Any], tree_count: int) -> BoostedTrees:
    """Return `tree_count` boosting iterations on all rows, with LightGBM's `params`."""
    with _start_booster(data, params, None) as booster:
        for iteration in range(tree_count):
            booster.update()
            progress((iteration + 1) / tree_count)
        return _export_trees(booster, data, tree_count)


def fit_trees_on_folds(
    data: TrainingData,
    params_by_fold: Sequence[Mapping[str, Any]],
    max_tree_count: int,
    latest_rows: Array | None = None,
) -> tuple[list[BoostedTrees], Array]:
    """Boost on each fold's training rows until the loss on all test rows stops falling.

    The folds stop together, since the loss of one alone is noisy.

    Args:
        data: The rows, with their folds.
        params_by_fold: LightGBM's params for each fold.
        max_tree_count: The limit on iterations.
        latest_rows: The last period of rows in time order. By default the last fold's test rows.

    Returns:
        Each fold's trees up to the best iteration, and their out-of-fold outputs. Where rows are
        ordered in time, the trees are refitted on all rows, to include the latest.
    """
    models, outputs, tree_count = _boost_folds(data, params_by_fold, max_tree_count)
    if not data.is_time_ordered:
        return models, outputs
    rows = data.folds[-1][1] if latest_rows is None else latest_rows
    if not _is_biased(data, rows, models[-1].predict(data.X[rows]), MIN_BIAS_FOR_DRIFT):
        return [fit_trees(data, params, tree_count) for params in params_by_fold], outputs
    # Random splits attribute drift to other columns, such as the phase in the year.
    params_by_fold = [{**params, **GREEDY_PARAMS} for params in params_by_fold]
    _, outputs, tree_count = _boost_folds(data, params_by_fold, max_tree_count)
    if data.in_sample_features is not None:
        data = data._replace(X=data.in_sample_features)
    return [_fit_until_unbiased(data, each, tree_count, rows) for each in params_by_fold], outputs


def _boost_folds(
    data: TrainingData, params_by_fold: Sequence[Mapping[str, Any]], max_tree_count: int
) -> tuple[list[BoostedTrees], Array, int]:
    """Return each fold's trees, their out-of-fold outputs and their number of iterations."""
    y, offset, scale = data.standardize_target()
    y, weights = y[data.test_rows], select_weights(data.weights, data.test_rows)
    best_loss, best_count, best_outputs = np.inf, 0, np.empty(0)
    with ExitStack() as stack:
        pairs = zip(params_by_fold, data.folds, strict=True)
        boosters = [stack.enter_context(_start_booster(data, *pair)) for pair in pairs]
        for tree_count in range(VALIDATION_INTERVAL, max_tree_count + 1, VALIDATION_INTERVAL):
            outputs = np.vstack([_advance_booster(each, data.class_count) for each in boosters])
            loss = compute_loss(outputs, y, weights)
            progress(tree_count / max_tree_count, loss=loss)
            if loss < best_loss * (1 - MIN_RELATIVE_IMPROVEMENT) or not best_count:
                best_loss, best_count, best_outputs = loss, tree_count, outputs
            elif tree_count - best_count >= 25 + best_count // 8:
                break
        # A mean of several models overfits later than each one does.
        kept_count = min(tree_count, round(best_count * 1.15)) if len(boosters) > 1 else best_count
        models = [_export_trees(booster, data, kept_count) for booster in boosters]
    return models, best_outputs * scale + offset, kept_count


def _is_biased(data: TrainingData, rows: Array, outputs: Array, min_bias: float = 0) -> bool:
    """Whether a mean residual of `rows` is significant, and over `min_bias` standard deviations."""
    residuals = data._replace(y=data.y[rows]).encode_targets() - outputs
    residuals *= 1 if data.weights is None else data.weights[rows, None]
    limits = residuals.std(axis=0) * max(min_bias, MAX_BIAS_Z_SCORE / np.sqrt(len(rows)))
    return bool((np.abs(residuals.mean(axis=0)) > limits).any())


def _fit_until_unbiased(
    data: TrainingData, params: Mapping[str, Any], tree_count: int, latest_rows: Array
) -> BoostedTrees:
    """Fit `tree_count` iterations on all rows, and more while `latest_rows` have biased outputs.

    No fold trains on the last period, so `tree_count` does not account for a change within it.
    """
    _, offset, scale = data.standardize_target()
    max_count = max(tree_count, round(MAX_LEARNING_RATE_SUM_FOR_BIAS / params["learning_rate"]))
    with _start_booster(data, params, (np.arange(len(data.y)), latest_rows)) as booster:
        for fitted_count in range(0, max_count, VALIDATION_INTERVAL):
            outputs = _advance_booster(booster, data.class_count) * scale + offset
            progress(fitted_count / max_count)
            is_complete = fitted_count + VALIDATION_INTERVAL >= tree_count
            if is_complete and not _is_biased(data, latest_rows, outputs):
                break
        return _export_trees(booster, data, booster.current_iteration())


def _advance_booster(booster: Any, class_count: int) -> Array:
    """Add `VALIDATION_INTERVAL` iterations, and return the outputs for the validation rows."""
    for _ in range(VALIDATION_INTERVAL):
        booster.update()
    columns = []

    # LightGBM updates these outputs tree by tree, and reveals them only to a custom metric.
    def record_outputs(outputs: Array, _: Any) -> tuple[str, float, bool]:
        columns.extend([1 - outputs, outputs] if class_count == 2 else [outputs])
        return "unused", 0.0, False

    booster.eval_valid(record_outputs)
    return np.column_stack(columns)


def average_trees(models: Sequence[BoostedTrees]) -> BoostedTrees:
    """Return one model whose value or logits are the mean of those of `models`."""
    header = models[0].text.partition("Tree=")[0]
    trees = "".join(m.text[m.text.index("Tree=") :].removesuffix(_END_OF_TREES) for m in models)
    indices = count()
    trees = re.sub(r"Tree=\d+", lambda _: f"Tree={next(indices)}", trees)
    scale = models[0].target_scale / len(models)
    return replace(models[0], text=header + trees + _END_OF_TREES, target_scale=scale)


@contextmanager
def _start_booster(
    data: TrainingData, params: Mapping[str, Any], fold: tuple[Array, Array] | None
) -> Iterator[Any]:
    """Yield a booster on the fold's training rows that validates on its test rows, or on all."""
    y = data.standardize_target()[0]
    X = _keep_correlated_words(data, fold[0] if fold else None)
    with _use_lightgbm(X) as (lightgbm, X, runtime_params):
        params = {**_get_base_params(data), **params, **runtime_params}
        categorical = data.categorical_indices or "auto"
        dataset = lightgbm.Dataset(
            X, y, weight=data.weights, categorical_feature=categorical, params=params
        )
        booster = lightgbm.Booster(params, dataset.subset(fold[0]) if fold else dataset)
        if fold:
            booster.add_valid(dataset.subset(fold[1]), "test")
        yield booster


def _keep_correlated_words(data: TrainingData, rows: Array | None) -> FeatureMatrix:
    """`data.X` with zeros for all words but the most correlated ones."""
    if data.word_count <= MAX_WORDS_FOR_TREES:
        return data.X
    is_dropped = np.ones(data.X.shape[1], bool)
    is_dropped[data.select_columns(MAX_WORDS_FOR_TREES, rows)] = False
    X: Any = data.X.copy()
    X.data[is_dropped[X.indices]] = 0
    X.eliminate_zeros()
    return X


def _export_trees(booster: Any, data: TrainingData, tree_count: int) -> BoostedTrees:
    # Keep only the trees: not their byte offsets, nor the params with the thread count.
    text = booster.model_to_string(tree_count).partition("\nfeature_importances:")[0]
    _, offset, scale = data.standardize_target()
    text = re.sub("tree_sizes=.*\n", "", text, count=1)
    return BoostedTrees(text, data.class_count == 2, offset, scale)


def import_lightgbm() -> Any:
    """Return the lightgbm module, which is imported on first use because that takes a second.

    Raises:
        BlockError: The system's OpenMP library is missing.
    """
    try:
        import lightgbm
    except OSError as error:
        raise BlockError(
            "LightGBM needs the OpenMP library. Install it with `brew install libomp` on macOS, "
            "`apt install libgomp1` or `dnf install libgomp` on Linux, or the Microsoft Visual "
            f"C++ Redistributable on Windows. ({error})"
        ) from None
    return lightgbm


@contextmanager
def _use_lightgbm(
    X: FeatureMatrix, cost_per_cell: int = 1
) -> Iterator[tuple[Any, Any, dict[str, Any]]]:
    """Yield the module, `X` in a type that it accepts, and the params that every call needs."""
    lightgbm = import_lightgbm()
    from scipy.sparse import csr_matrix

    data = X if isinstance(X, np.ndarray) else csr_matrix(X)
    requested = threads() if X.size * max(1, cost_per_cell) > MIN_CELLS_FOR_THREADS else 1
    try:
        with _THREAD_COUNT.acquire(lambda: requested) as thread_count:
            yield lightgbm, data, {"num_threads": thread_count, "verbosity": -1}
    except lightgbm.basic.LightGBMError as error:
        raise BlockError(f"LightGBM: {error}") from None


def _get_base_params(data: TrainingData) -> dict[str, Any]:
    row_count, class_count = len(data.y), data.class_count
    return {
        "objective": {0: "regression", 2: "binary"}.get(class_count, "multiclass"),
        "num_class": class_count if class_count > 2 else 1,
        "metric": "None",
        "lambda_l2": min(50, row_count / 16_000),
        # LightGBM's defaults, 20 and 100, allow no split on a very small table.
        "min_data_in_leaf": int(np.clip(row_count // 10, 1, 20)),
        "min_data_per_group": int(np.clip(row_count // 50, 1, 100)),
        "bin_construct_sample_cnt": 50_000,
        "deterministic": True,
        "force_col_wise": True,
    } | (_get_large_table_params(data) if row_count > MIN_ROWS_FOR_LARGE_TABLE else {})


def _get_large_table_params(data: TrainingData) -> dict[str, Any]:
    """Regularize against small leaves, and against the chance gains of many-level categories."""
    X = data.X
    rarest_class_count = np.bincount(data.y).min() if data.class_count else 0
    gain_factors = np.ones(X.shape[1])
    for index in data.categorical_indices:
        codes = X[:, index] if isinstance(X, np.ndarray) else X[:, [index]].toarray()
        gain_factors[index] = min(1, (4 / (np.nanmax(codes) + 1)) ** 0.4)
    return {
        "lambda_l2": float(np.clip(rarest_class_count / 800, len(data.y) / 16_000, 500)),
        "min_data_in_leaf": int(np.clip(rarest_class_count // 200, 20, 2000)),
        "cat_l2": len(data.y) / 1000,
        "cat_smooth": len(data.y) / 2500,
        "max_cat_threshold": 16,
        "is_enable_sparse": not isinstance(X, np.ndarray),
        "feature_contri": ",".join(f"{factor:.3f}" for factor in gain_factors),
    }
