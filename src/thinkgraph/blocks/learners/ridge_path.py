"""L2-penalized linear and softmax regression, fitted on all folds at once."""

from collections.abc import Callable, Sequence

import numpy as np

from thinkgraph.blocks.context import progress
from thinkgraph.blocks.learners.base import TrainingData
from thinkgraph.blocks.learners.dense import DenseLayer, build_softmax_layer
from thinkgraph.blocks.transforms.matrix import Array, FeatureMatrix

MAX_ITERATIONS = 25
TOLERANCE = 2e-5
"""A fit ends when an iteration lowers the loss by less than this fraction of the baseline's."""


def fit_ridge_path(
    features: FeatureMatrix, data: TrainingData, penalties: Sequence[float]
) -> tuple[DenseLayer, Array]:
    """Return the layer that is fitted on all rows with the best penalty, and its fold outputs.

    Args:
        features: A float32 matrix with a row for each row of `data`. A dense one is centred.
        data: The target, weights and folds.
        penalties: Descending. They are tried until the out-of-fold loss rises.

    Returns:
        The layer, and the out-of-fold outputs for `data.test_rows`.
    """
    solver = _BatchSolver(features, data)
    best: tuple[float, DenseLayer, Array] | None = None
    for penalty in penalties:
        progress()
        solver.minimize(penalty)
        outputs = solver.compute_fold_outputs()
        loss = data.compute_fold_loss(outputs)
        if best and not loss < best[0]:
            break
        best = loss, solver.build_layer(), outputs
    assert best is not None
    return best[1:]


class _BatchSolver:
    """Preconditioned conjugate gradients for one model per fold, and a last one for all rows.

    Arrays have the shape (models, outputs, rows or features), so that a pass over the features
    is one matrix product for all models. The last coefficient is the intercept.
    """

    def __init__(self, features: FeatureMatrix, data: TrainingData) -> None:
        self.features, self.data = features, data
        y, self.offset, self.scale = data.standardize_target()
        is_multiclass = data.class_count > 2
        targets = np.arange(data.class_count)[:, None] == y if is_multiclass else y[None]
        self.targets = targets.astype(np.float32)
        self.row_weights = np.zeros((len(data.folds) + 1, 1, len(y)), np.float32)
        for index, rows in enumerate([*(fold[0] for fold in data.folds), np.arange(len(y))]):
            self.row_weights[index, 0, rows] = 1 if data.weights is None else data.weights[rows]
        means = (self.targets * self.row_weights).sum(2) / self.row_weights.sum(2)
        self.variance = float(self.targets.var(axis=1).mean()) or 1.0
        if data.class_count:
            means = means.clip(1e-4, 1 - 1e-4)
            means = np.log(means if is_multiclass else means / (1 - means))
        self.coefficients = np.zeros((*means.shape, features.shape[1] + 1), np.float32)
        self.coefficients[..., -1] = means
        self.scores = self._multiply(self.coefficients)
        is_dense = isinstance(features, np.ndarray)
        self.gram = features.T @ features if is_dense else (features**2).sum(axis=0)

    def minimize(self, penalty: float) -> None:
        """Continue from the current coefficients, with an L2 `penalty` on all but the intercept."""
        penalty *= self.variance if self.data.class_count else 1
        precondition = self._build_preconditioner(penalty)
        penalties = np.append(np.full(self.features.shape[1], penalty), 0).astype(np.float32)
        direction, previous_gradient, previous_norm = (np.zeros(1, np.float32),) * 3
        for _ in range(MAX_ITERATIONS):
            outputs = self._activate(self.scores)
            residuals = (outputs - self.targets) * self.row_weights
            gradient = self._multiply_transposed(residuals) + penalties * self.coefficients
            descent = precondition(gradient)
            # Polak-Ribière; the first direction is 0.
            change = _sum_products(descent, gradient - previous_gradient).clip(0)
            direction = change / (previous_norm + (previous_norm <= 0)) * direction - descent
            previous_gradient, previous_norm = gradient, _sum_products(descent, gradient)
            delta = self._multiply(direction)
            curvature = _sum_products(self._apply_hessian(outputs, delta), delta * self.row_weights)
            curvature += _sum_products(direction * penalties, direction)
            slope = -_sum_products(gradient, direction)
            step = slope / (curvature + 1e-20)
            if self.data.class_count:
                # The quadratic model of the log loss holds only for small changes of the logits.
                limit = 4 / (np.abs(delta).max(axis=(1, 2), keepdims=True) + 1e-20)
                step = step.clip(-limit, limit)
            self.coefficients += step * direction
            self.scores += step * delta
            if (step * slope).max() < TOLERANCE * np.abs(residuals[-1]).sum():
                return

    def compute_fold_outputs(self) -> Array:
        scores = [self.scores[index][:, fold[1]] for index, fold in enumerate(self.data.folds)]
        outputs = self._activate(np.hstack(scores)[None].astype(float))[0].T
        if self.data.class_count == 2:
            return np.hstack([1 - outputs, outputs])
        return np.asarray(outputs * self.scale + self.offset)

    def build_layer(self) -> DenseLayer:
        coefficients = self.coefficients[-1].T.astype(float)
        weights, bias = coefficients[:-1], coefficients[-1]
        if self.data.class_count:
            return build_softmax_layer(weights, bias)
        return DenseLayer(weights, bias).rescale_output(self.offset, self.scale)

    def _build_preconditioner(self, penalty: float) -> Callable[[Array], Array]:
        """The inverse Hessian at the mean curvature, or its diagonal for sparse features."""
        from scipy.linalg import cho_factor, cho_solve

        outputs = self._activate(self.scores[-1:])
        curvature = float((outputs * (1 - outputs)).mean()) + 1e-4 if self.data.class_count else 1
        intercept_curvature = curvature * len(self.data.y)
        if self.gram.ndim == 1:
            diagonal = np.append(curvature * self.gram + penalty, intercept_curvature)
            return lambda gradient: gradient / diagonal.astype(np.float32)
        hessian = np.pad(curvature * self.gram, (0, 1))
        # The second term exceeds the rounding error of the float32 Gram matrix.
        hessian[np.diag_indices_from(hessian)] += penalty + 1e-6 * np.abs(hessian).sum(axis=0)
        hessian[-1, -1] = intercept_curvature
        factor = cho_factor(hessian.T, overwrite_a=True, check_finite=False)

        def solve(gradient: Array) -> Array:
            columns = gradient.reshape(-1, len(hessian)).T
            return np.reshape(cho_solve(factor, columns, check_finite=False).T, gradient.shape)

        return solve

    def _multiply(self, coefficients: Array) -> Array:
        flat = coefficients.reshape(-1, coefficients.shape[2])
        products = np.ascontiguousarray((self.features @ flat[:, :-1].T).T) + flat[:, -1:]
        return np.reshape(products, (*coefficients.shape[:2], -1))

    def _multiply_transposed(self, residuals: Array) -> Array:
        flat = residuals.reshape(-1, residuals.shape[2])
        products = np.column_stack([flat @ self.features, flat.sum(axis=1)])
        return products.reshape(*residuals.shape[:2], -1)

    def _activate(self, scores: Array) -> Array:
        if self.data.class_count <= 2:
            return 0.5 + 0.5 * np.tanh(scores / 2) if self.data.class_count else scores
        exponentials = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(exponentials / exponentials.sum(axis=1, keepdims=True))

    def _apply_hessian(self, outputs: Array, delta: Array) -> Array:
        if self.data.class_count <= 2:
            return outputs * (1 - outputs) * delta if self.data.class_count else delta
        return np.asarray(outputs * (delta - (outputs * delta).sum(axis=1, keepdims=True)))


def _sum_products(first: Array, second: Array) -> Array:
    return np.asarray((first * second).sum(axis=(1, 2), keepdims=True))
