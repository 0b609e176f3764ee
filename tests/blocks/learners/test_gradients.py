"""The derivatives that the smooth members compute by formula."""

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from thinkgraph.blocks.learners import kernel_scales, network_ensemble
from thinkgraph.blocks.learners.base import TrainingData, compute_loss


def test_the_likelihood_gradient_agrees_with_scikit_learn(monkeypatch):
    monkeypatch.setattr(kernel_scales, "MIN_NOISE_RATIO", 0)
    points, targets = np.split(np.random.default_rng(0).normal(size=(40, 5)), [3], axis=1)
    kernel = ConstantKernel(2.0) * Matern(np.full(3, 3**0.5), nu=1.5) + WhiteKernel(0.3)
    process = GaussianProcessRegressor(kernel, optimizer=None).fit(points, targets)
    expected = process.log_marginal_likelihood(kernel.theta, eval_gradient=True)[1] / 2
    by_column, by_variance = kernel_scales.compute_likelihood_gradient(
        points, targets, np.log([2.0, 0.3])
    )
    np.testing.assert_allclose(by_column, -expected[1:4], rtol=1e-5)
    np.testing.assert_allclose(by_variance, expected[[0, 4]], rtol=1e-5)


def test_only_the_column_that_matters_gets_a_short_length_scale():
    points = np.random.default_rng(0).normal(size=(200, 4))
    data = TrainingData(points, np.sin(2 * points[:, 2]), 0, None, [])
    factors, noise = kernel_scales.fit_kernel_scales(points, np.arange(4), np.ones(4), data, 20, 0)
    assert factors[2] > 5 * np.delete(factors, 2).max()
    assert noise < 0.05


@pytest.mark.parametrize("class_count", [0, 3])
def test_backpropagation_agrees_with_finite_differences(monkeypatch, class_count):
    monkeypatch.setattr(network_ensemble, "DROPOUT_RATE", 0)
    random = np.random.default_rng(0)
    X = random.normal(size=(2, 30, 4)).astype(np.float32)
    y = random.integers(3, size=(2, 30))
    targets = np.eye(3)[y] if class_count else y[..., None]
    batch = network_ensemble.NetworkBatch(X.shape, 5, np.zeros(class_count or 1), random)
    batch.params[:] = params = random.normal(size=batch.params.shape) / 2
    batch.compute_gradients(X, targets.astype(np.float32), np.full((2, 30, 1), 1 / 30, np.float32))

    def compute_total_loss(values):
        batch.averages[:] = values
        outputs = [each.predict(X[index]) for index, each in enumerate(batch.export_networks(0, 1))]
        losses = [compute_loss(*pair, None) for pair in zip(outputs, y, strict=True)]
        return sum(losses) / (1 if class_count else 2)

    expected = [
        (compute_total_loss(params + step) - compute_total_loss(params - step)) / 2e-4
        for step in 1e-4 * np.eye(len(params))
    ]
    np.testing.assert_allclose(batch.gradients, expected, atol=0.01)
