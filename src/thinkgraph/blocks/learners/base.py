"""The interfaces of learners and predictors, the baseline, and native thread limits."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, fields
from functools import cache
from importlib import import_module
from threading import Lock
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from thinkgraph.blocks.transforms.matrix import Array, FeatureMatrix, MatrixStyle
from thinkgraph.blocks.values import Panel, Value

Task = Literal["classification", "regression"]


class TrainingData(NamedTuple):
    """Encoded training rows."""

    X: FeatureMatrix
    y: Array
    """Class codes from 0, each of which occurs, or the regression target."""
    class_count: int
    """0 in a regression."""
    weights: Array | None
    categorical_indices: list[int]
    """The columns of `X` that hold category codes."""
    word_count: int = 0
    """The number of columns, at the end of `X`, that hold the TF-IDF weights of text."""
    folds: Sequence[tuple[Array, Array]] = ()
    """The training and test rows of each inner fold, for a learner that validates itself."""
    is_time_ordered: bool = False
    """Whether each of `folds` tests rows that come after its training rows."""
    classes: Sequence[Any] = ()
    """The label of each class code."""
    in_sample_features: FeatureMatrix | None = None
    """For rows in time order: `X` as at prediction, if it has out-of-fold outputs in a column."""

    @property
    def dense_count(self) -> int:
        """The number of columns of `X` before the TF-IDF weights."""
        return int(self.X.shape[1]) - self.word_count

    @property
    def test_rows(self) -> Array:
        """The test rows of all `folds`, in the order of out-of-fold outputs."""
        return np.concatenate([test for _, test in self.folds])

    def select_columns(self, word_count: int, rows: Array | None = None) -> Array:
        """Return the indices of all columns but words, and of the words most correlated with `y`.

        Args:
            word_count: How many words to select.
            rows: The rows to measure correlation on; by default all.
        """
        data = self if rows is None else self._replace(X=self.X[rows], y=self.y[rows])
        words, dense_count = data.X[:, self.dense_count :], self.dense_count
        targets = data.encode_targets()
        targets = (targets - targets.mean(axis=0)) / (targets.std(axis=0) + 1e-30)
        correlations = ((words.T @ targets) ** 2).max(axis=1) / ((words**2).sum(axis=0) + 1e-9)
        selected = np.sort(np.argsort(-correlations, kind="stable")[:word_count])
        return np.concatenate([np.arange(dense_count), dense_count + selected])

    def encode_targets(self) -> Array:
        """Return a perfect model's outputs: an indicator for each class, or `y` as a column."""
        targets = self.y[:, None]
        return (targets == np.arange(self.class_count) if self.class_count else targets) * 1.0

    def compute_fold_loss(self, outputs: Array) -> float:
        """Return the log loss or mean squared error of `outputs`, which are for `test_rows`."""
        rows = self.test_rows
        return compute_loss(outputs, self.y[rows], select_weights(self.weights, rows))

    def standardize_target(self) -> tuple[Array, float, float]:
        """Return `(y - offset) / scale`, `offset` and `scale`. Class codes are unchanged.

        Libraries that use float32 or sums of squares lose the differences within a target that
        is far from zero, such as a Unix time.
        """
        if self.class_count:
            return self.y, 0.0, 1.0
        offset, scale = float(self.y.mean()), float(self.y.std()) or 1.0
        return (self.y - offset) / scale, offset, scale


def select_weights(weights: Array | None, rows: Array) -> Array | None:
    """Return the `weights` of `rows`, or None if all rows weigh the same."""
    return None if weights is None else weights[rows]


def compute_loss(outputs: Array, y: Array, weights: Array | None) -> float:
    """Return the mean squared error of a single column of `outputs`, or else the log loss."""
    if outputs.shape[1] == 1:
        return float(np.average((outputs[:, 0] - y) ** 2, weights=weights))
    return float(np.average(-np.log(outputs[np.arange(len(y)), y] + 1e-12), weights=weights))


class Predictor:
    """A learner's fitted parameters. A subclass is a frozen dataclass of plain data."""

    batch_row_count: ClassVar[int] = 2**18
    """The most rows that a chain passes to it at once."""

    def predict(self, X: FeatureMatrix) -> Array:
        """Return a row for each row of `X`: the class probabilities, or the regressed value."""
        raise NotImplementedError

    def validate(self) -> None:
        """Raise a ValueError if the fields, as read from a file, could crash or hang `predict`."""

    def summarize(self) -> dict[str, Any]:
        """Return more entries for the model's JSON summary."""
        return {}

    def build_panels(self) -> list[Panel]:
        """Return more panels for the model's display."""
        return []


class SearchRange(NamedTuple):
    """The range in which tuning samples a hyperparameter. Integer bounds give integers."""

    low: float
    high: float
    log: bool = True


@dataclass(frozen=True, kw_only=True)
class Learner(Value):
    """A learning algorithm with its hyperparameters. A subclass is a frozen dataclass."""

    port = "learner"
    name: ClassVar[str]
    only_task: ClassVar[Task | None] = None
    style: ClassVar[MatrixStyle] = "scaled"
    search_ranges: ClassVar[Mapping[str, SearchRange]] = {}

    balance_classes: bool = False

    def fit(self, data: TrainingData) -> Predictor:
        """Return the predictor fitted on `data`, whose matrix is encoded in `style`."""
        raise NotImplementedError

    def get_task(self) -> Task | None:
        """Return the only task that it supports, or None if it supports both."""
        return self.only_task

    def resolve_hyperparameters(self, problem: Any) -> Learner:
        """Return the learner to fit on a `Problem`. A tuned learner runs its search here."""
        return self

    def get_settings(self) -> dict[str, Any]:
        """Return the hyperparameters as JSON scalars."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        scalar_types = (int, float, str, type(None))
        return {name: v if isinstance(v, scalar_types) else str(v) for name, v in values.items()}

    def summary(self) -> dict[str, Any]:
        return {"learner": self.headline(), **self.get_settings()}

    def headline(self) -> str:
        return self.name

    def to_sklearn(self, task: Task | Literal["auto"] = "auto") -> Any:
        """Return a scikit-learn estimator that trains this learner on raw frames.

        Args:
            task: "auto" is the learner's only task, or else is chosen from the target in `fit`.
        """
        # Resolved by name: the adapter is built on the `train` block, in a layer above this one.
        adapter = import_module("thinkgraph.blocks.interop.sklearn_adapter")
        return adapter.LearnerEstimator(self, task)


@dataclass(frozen=True, eq=False)
class ConstantPredictor(Predictor):
    prediction: Array

    def predict(self, X: FeatureMatrix) -> Array:
        return np.tile(self.prediction, (X.shape[0], 1))


@dataclass(frozen=True, kw_only=True)
class BaselineLearner(Learner):
    name = "baseline"
    style = "native"

    def fit(self, data: TrainingData) -> ConstantPredictor:
        return ConstantPredictor(compute_baseline_prediction(data.y, data.class_count))


def compute_baseline_prediction(y: Array, class_count: int) -> Array:
    """Return the class frequencies of `y`, or its mean if `class_count` is 0."""
    return np.bincount(y, minlength=class_count) / len(y) if class_count else np.array([y.mean()])


class SharedSetting:
    """A reference-counted, process-wide setting of a native library."""

    def __init__(self) -> None:
        self._lock, self._holder_count = Lock(), 0
        self._value: Any = None

    @contextmanager
    def acquire(
        self, apply: Callable[[], Any], restore: Callable[[Any], None] | None = None
    ) -> Iterator[Any]:
        """Yield the result of the first holder's `apply`. The last holder calls `restore` on it."""
        with self._lock:
            if not self._holder_count:
                self._value = apply()
            self._holder_count += 1
        try:
            yield self._value
        finally:
            with self._lock:
                self._holder_count -= 1
                if restore and not self._holder_count:
                    restore(self._value)


_BLAS_THREAD_LIMIT = SharedSetting()


def limit_blas_threads() -> AbstractContextManager[Any]:
    """Return a context that limits BLAS to one thread, since rounding depends on the count."""
    libraries = _find_blas_libraries("scipy.linalg" in sys.modules)
    return _BLAS_THREAD_LIMIT.acquire(
        lambda: _call_as_controlling_thread(lambda: libraries.limit(limits=1)),
        lambda limit: _call_as_controlling_thread(limit.restore_original_limits),
    )


def _call_as_controlling_thread(set_limits: Callable[[], Any]) -> Any:
    """threadpoolctl ignores OpenBLAS limits from all but the first thread that set one."""
    from threadpoolctl import OpenBLASController

    OpenBLASController.clear_controlling_thread(force=True)
    try:
        return set_limits()
    finally:
        OpenBLASController.clear_controlling_thread()


@cache
def _find_blas_libraries(scipy_loaded: bool) -> Any:
    """The search is slow, and SciPy's BLAS is the only one that can be loaded after NumPy's."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
