"""A scikit-learn estimator as a learner."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.learners.base import Learner, Predictor, Task, TrainingData
from thinkgraph.blocks.transforms.matrix import Array, FeatureMatrix, MatrixEncoder, MatrixStyle

MAX_DENSE_WORDS = 1000


@dataclass(frozen=True, eq=False)
class FrameEncoder(MatrixEncoder):
    """Passes the columns on by name, to an estimator that encodes them itself."""

    names: tuple[str, ...] = ()
    missing_category: str | None = None
    """The string for a missing category, for an estimator that takes no missing one."""

    @property
    def columns(self) -> list[str]:
        return list(self.names)

    def get_feature_sources(self) -> list[str]:
        return self.columns

    def encode(self, frame: pl.DataFrame) -> FeatureMatrix:
        columns = frame[self.columns].cast({pl.Categorical: pl.String})
        if self.missing_category is not None:
            columns = columns.with_columns(pl.col(pl.String).fill_null(self.missing_category))
        if not find_spec("pandas"):
            return columns
        import pandas  # type: ignore[import-untyped]

        return pandas.DataFrame({column.name: column.to_numpy() for column in columns})


@dataclass(frozen=True, eq=False)
class EstimatorPredictor(Predictor):
    """A fitted estimator. It is Python code, so a model file cannot hold it."""

    estimator: Any
    class_count: int
    accepts_sparse: bool
    columns: Array | None
    """The columns of the matrix that it reads, if not all."""

    def predict(self, X: FeatureMatrix) -> Array:
        estimator, X = self.estimator, _prepare_matrix(X, self.accepts_sparse, self.columns)
        with _translate_errors(estimator):
            if not self.class_count:
                return np.asarray(estimator.predict(X), float).reshape(-1, 1)
            if hasattr(estimator, "predict_proba"):
                return np.asarray(estimator.predict_proba(X), float)
            if hasattr(estimator, "decision_function"):
                margins = np.asarray(estimator.decision_function(X), float)
                margins = np.c_[np.zeros(len(margins)), margins] if margins.ndim == 1 else margins
                if margins.shape[1] == self.class_count:
                    # A softmax keeps the predicted class, and a ranking for the ROC curve.
                    weights = np.exp(margins - margins.max(axis=1, keepdims=True))
                    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
            codes = np.ravel(estimator.predict(X)).astype(int)
            return np.eye(self.class_count).take(codes, axis=0)


@dataclass(frozen=True, kw_only=True)
class EstimatorLearner(Learner):
    """Fits a clone of `estimator`, on the encoding that its tags ask for."""

    estimator: Any

    @property
    def name(self) -> str:  # type: ignore[override]
        return type(getattr(self.estimator, "_final_estimator", self.estimator)).__name__

    @property
    def style(self) -> MatrixStyle:  # type: ignore[override]
        tags = [_get_tags(part).input_tags for part in _list_estimators(self.estimator)]
        if any(each.positive_only for each in tags):
            return "filled"
        # Estimators that take NaN are trees, which need neither scaling nor one-hot columns.
        is_native = self.list_named_columns is not None or all(each.allow_nan for each in tags)
        return "native" if is_native else "scaled"

    @property
    def list_named_columns(self) -> list[Any] | None:
        """The columns that the estimator names, or None unless it selects and encodes columns."""
        selections = []
        for name, value in self.estimator.get_params().items():
            if name.rpartition("__")[2] in ("cat_features", "text_features") and value is not None:
                selections.append(value)
            elif name.rpartition("__")[2] == "transformers":
                selections += [columns for _, _, columns in value]
        names = [np.ravel(np.array(selection, object)).tolist() for selection in selections]
        return [name for each in names for name in each] if names else None

    def build_frame_encoder(self, features: list[str], raw_names: list[str]) -> FrameEncoder:
        """Return the encoder of `features`, and of those `raw_names` that the estimator names."""
        selected = [*features, *(self.list_named_columns or ())]
        names = tuple(dict.fromkeys([*(name for name in raw_names if name in selected), *features]))
        missing = "(missing)" if "cat_features" in self.estimator.get_params() else None
        return FrameEncoder("native", (), {}, {}, names=names, missing_category=missing)

    def get_task(self) -> Task:
        is_classifier = _get_tags(self.estimator).estimator_type == "classifier"
        return "classification" if is_classifier else "regression"

    def get_settings(self) -> dict[str, Any]:
        params = self.estimator.get_params(deep=False).items()
        return {
            name: value
            for name, value in params
            if isinstance(value, str | int) or (isinstance(value, float) and np.isfinite(value))
        }

    def fit(self, data: TrainingData) -> EstimatorPredictor:
        # In a sparse matrix, trees refuse NaN or take every 0 for a missing value.
        accepts_sparse = _get_tags(self.estimator).input_tags.sparse and self.style != "native"
        is_too_wide = not accepts_sparse and data.word_count > MAX_DENSE_WORDS
        columns = data.select_columns(MAX_DENSE_WORDS) if is_too_wide else None
        with _translate_errors(self.estimator):
            estimator = _clone_estimator(self.estimator)
            if data.classes:
                estimator.set_params(**_encode_class_params(estimator.get_params(), data.classes))
            prefix = f"{estimator.steps[-1][0]}__" if hasattr(estimator, "steps") else ""
            weights = {} if data.weights is None else {f"{prefix}sample_weight": data.weights}
            estimator.fit(_prepare_matrix(data.X, accepts_sparse, columns), data.y, **weights)
        return EstimatorPredictor(estimator, data.class_count, accepts_sparse, columns)


def convert_estimator(estimator: Any) -> Learner:
    """Return a learner that fits clones of the scikit-learn `estimator`.

    Raises:
        TypeError: `estimator` is not an instance of a classifier or a regressor.
    """
    name = getattr(estimator, "__name__", type(estimator).__name__)
    if isinstance(estimator, type) or hasattr(estimator, "block"):
        raise TypeError(f"expected a learner, not the class or function {name}. Call it: {name}().")
    if not all(hasattr(estimator, method) for method in ("predict", "__sklearn_tags__")):
        raise TypeError(
            f"expected a Learner, or a scikit-learn estimator that predicts, not {name}."
        )
    if _get_tags(estimator).estimator_type not in ("classifier", "regressor"):
        raise TypeError(f"{name} is neither a classifier nor a regressor.")
    return EstimatorLearner(estimator=estimator)


def _clone_estimator(estimator: Any) -> Any:
    from sklearn.base import clone

    try:
        return clone(estimator)
    except RuntimeError:
        # `clone` rejects CatBoost's estimators, whose constructor copies `cat_features`.
        return type(estimator)(**clone(estimator.get_params(deep=False), safe=False))


def _encode_class_params(params: Mapping[str, Any], classes: Sequence[Any]) -> dict[str, Any]:
    """Return those `params` that name classes, with class codes, which the estimator is fitted on.

    Raises:
        ValueError: A class weight is for a label that is not in `classes`.
    """
    codes = {label: code for code, label in enumerate(classes)}

    def encode_value(name: str, value: Any) -> Any:
        suffix = name.rpartition("__")[2]
        if suffix in ("class_weight", "class_weights") and isinstance(value, Mapping):
            # As in scikit-learn, other labels are allowed beside all classes: a fold may lack one.
            unknown = [label for label in value if label not in codes]
            if unknown and len(value) - len(unknown) < len(codes):
                raise ValueError(f"{name} has {unknown[0]!r}, but the classes are {list(classes)}.")
            return {code: value.get(label, 1.0) for label, code in codes.items()}
        if suffix == "constant" and isinstance(value, str | int):
            return codes.get(value, value)
        if suffix in ("param_grid", "param_distributions"):
            return [
                {
                    key: [encode_value(key, each) for each in options]
                    if isinstance(options, list | tuple)
                    else options
                    for key, options in grid.items()
                }
                for grid in ([value] if isinstance(value, Mapping) else value)
            ]
        return value

    encoded = {name: encode_value(name, value) for name, value in params.items()}
    return {name: value for name, value in encoded.items() if value is not params[name]}


def _get_tags(estimator: Any) -> Any:
    from sklearn.utils import get_tags

    return get_tags(estimator)


def _list_estimators(estimator: Any) -> list[Any]:
    """`estimator` or, for a pipeline, its steps, whose tags the pipeline does not repeat."""
    steps = [step for _, step in getattr(estimator, "steps", ()) if hasattr(step, "fit")]
    return steps or [estimator]


def _prepare_matrix(X: FeatureMatrix, accepts_sparse: bool, columns: Array | None) -> FeatureMatrix:
    X = X if columns is None else X[:, columns]
    X = X.toarray() if hasattr(X, "toarray") and not accepts_sparse else X
    has_infinities = isinstance(X, np.ndarray) and np.isinf(X).any()
    return np.where(np.isinf(X), np.nan, X) if has_infinities else X


@contextmanager
def _translate_errors(estimator: Any) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise BlockError(f"{type(estimator).__name__}: {error}") from error
