"""A Gaussian process's length scale for each column, by maximum marginal likelihood."""

import numpy as np

from thinkgraph.blocks.context import progress
from thinkgraph.blocks.learners.base import TrainingData
from thinkgraph.blocks.transforms.matrix import Array

BATCH_SIZE = 300
LEARNING_RATE = 0.3
MIN_NOISE_RATIO = 1e-3


def fit_kernel_scales(
    points: Array, groups: Array, priors: Array, data: TrainingData, step_count: int, seed: int
) -> tuple[Array, float]:
    """Return a factor for each column of `points`, and the ratio of noise to signal variance.

    The kernel is Matérn 3/2. Each step of Adam uses the likelihood of a random batch of rows, and
    classes are regressed as indicators.

    Args:
        points: A row for each row of `data`.
        groups: For each column of `points`, an index in `priors`. A group shares one factor.
        priors: The factors' initial proportions, and the medians of their log-normal priors.
        data: The target.
        step_count: The number of batches.
        seed: Seeds the batches.
    """
    targets = data.encode_targets()
    targets = targets[:, 1:] if data.class_count == 2 else targets
    targets = (targets - targets.mean(axis=0)) / (np.sqrt(targets.var(axis=0).mean()) or 1)
    initial = np.log(priors / (np.sqrt((points * priors[groups]).var(axis=0).sum()) or 1))
    # The logarithms of the factors, of the signal variance and of the noise variance.
    params, random = np.append(initial, [0, -1]), np.random.default_rng(seed)
    mean, square = np.zeros((2, len(params)))
    for step in range(1, step_count + 1):
        progress()
        rows = random.permutation(len(points))[:BATCH_SIZE]
        scaled = points[rows] * np.exp(params[groups])
        by_column, by_variance = compute_likelihood_gradient(scaled, targets[rows], params[-2:])
        deviations = params[:-2] - initial
        # A batch is only part of the evidence, so it gets only part of the prior.
        prior_slopes = (deviations - deviations.mean()) * max(len(rows) / len(points), 1 / 3)
        gradient = np.append(np.bincount(groups, by_column) - prior_slopes, by_variance)
        mean += 0.3 * (gradient - mean)
        square += 0.1 * (gradient**2 - square)
        rate = LEARNING_RATE * (1 - 0.85 * step / step_count) / (1 - 0.7**step)
        params += rate * mean / (np.sqrt(square / (1 - 0.9**step)) + 1)
    return np.exp(params[groups]), float(np.exp(params[-1] - params[-2]))


def compute_likelihood_gradient(
    points: Array, targets: Array, log_variances: Array
) -> tuple[Array, Array]:
    """Return the gradient of the log marginal likelihood, averaged over the columns of `targets`.

    Returns:
        Its derivatives by the logarithm of a factor on each column of `points`, and by
        `log_variances`, which are those of the signal and the noise.
    """
    from scipy.linalg import inv

    signal, noise = np.exp(log_variances)
    squares, identity = points**2, np.eye(len(points))
    norms = squares.sum(axis=1)
    distances = np.sqrt(np.abs(norms[:, None] + norms - 2 * points @ points.T))
    decay = signal * np.exp(-distances)
    kernel = (1 + distances) * decay + signal * MIN_NOISE_RATIO * identity
    precision = inv(kernel + noise * identity, check_finite=False, assume_a="pos")
    duals = precision @ targets
    slopes = (duals @ duals.T / targets.shape[1] - precision) / 2
    weights = slopes * decay
    by_column = 2 * (((weights @ points) * points).sum(axis=0) - weights.sum(axis=1) @ squares)
    return by_column, np.array([(slopes * kernel).sum(), noise * np.trace(slopes)])
