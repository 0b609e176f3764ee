"""The smooth members of a blend: additive models and kernel machines."""

from dataclasses import replace

import numpy as np

from thinkgraph.blocks.learners.base import TrainingData
from thinkgraph.blocks.learners.basis import Basis, fit_basis
from thinkgraph.blocks.learners.blend import FittedMember, InsertedColumns, PredictorChain
from thinkgraph.blocks.learners.dense import DenseLayer, DenseLayers
from thinkgraph.blocks.learners.kernel import KernelMachine
from thinkgraph.blocks.learners.kernel_scales import fit_kernel_scales
from thinkgraph.blocks.learners.ridge_path import fit_ridge_path
from thinkgraph.blocks.transforms.matrix import Array

ADDITIVE_PENALTIES = 3000 / 4.0 ** np.arange(10)
TEXT_PENALTIES = 4 / 3.0 ** np.arange(7)
KERNEL_PENALTIES = 9 / 3.0 ** np.arange(8)
"""Multiples of the fitted ratio of noise to signal."""
KERNEL_JITTER = 3e-4
KERNEL_RAMP_COUNT = 24
MAX_KERNEL_COLUMNS = 40


def fit_additive_model(data: TrainingData, relevance: Array, ramp_count: int) -> FittedMember:
    """Return a penalized sum of a piecewise linear function of each column, and of any words.

    Args:
        data: The rows, with their folds.
        relevance: A factor on the features of each column. A higher one lowers their penalty.
        ramp_count: The number of linear pieces; 0 for a linear model.
    """
    expansion = fit_basis(data, relevance, ramp_count).weight_features(relevance, ramp_weight=0.5)
    if data.word_count:
        # The words of a row have unit norm together, and need a far lower penalty than a column.
        expansion = replace(expansion, scales=expansion.scales * 5, word_start=data.dense_count)
    penalties = TEXT_PENALTIES if data.word_count else ADDITIVE_PENALTIES
    layer, outputs = fit_ridge_path(expansion.predict(data.X), data, penalties.tolist())
    return FittedMember(PredictorChain((expansion, DenseLayers((layer,)))), outputs)


def fit_kernel_model(
    data: TrainingData, relevance: Array, centre_count: int, step_count: int, seed: int
) -> FittedMember:
    """Return the sum of an additive model and a Nyström approximation of a Gaussian process.

    Args:
        data: The rows, with their folds.
        relevance: A factor on each column, from which the fit of its length scale starts.
        centre_count: The number of random rows that the kernel is evaluated against.
        step_count: The number of steps that fit the length scales.
        seed: Seeds the choice of centres, and those steps.
    """
    basis = fit_basis(data, relevance, KERNEL_RAMP_COUNT)
    expansion = basis.weight_features(relevance, ramp_weight=1)
    features = expansion.predict(data.X)
    projection, sources = _build_projection(basis, features, relevance)
    columns, groups = np.unique(sources, return_inverse=True)
    points = features @ projection
    factors, noise = fit_kernel_scales(points, groups, relevance[columns], data, step_count, seed)
    points *= factors
    centres = points[np.random.default_rng(seed).permutation(len(points))[:centre_count]]
    whitened, whitening, means = _compute_nystrom_features(points, centres)
    # The additive model and the kernel get the same prior variance.
    balance = float(np.sqrt(whitened.var(axis=0).sum() / (features.var(axis=0).sum() or 1)))
    penalties = (noise * KERNEL_PENALTIES).tolist()
    layer, outputs = fit_ridge_path(np.hstack([whitened, balance * features]), data, penalties)
    duals, additive = np.split(layer.weights, [len(centres)])
    weights = np.vstack([np.eye(duals.shape[1]), balance * additive])
    machine_head = DenseLayers((DenseLayer(whitening @ duals, -means @ duals),))
    kernel_stages = (
        DenseLayers((DenseLayer(projection * factors, np.zeros(len(factors))),)),
        KernelMachine(centres.astype(float), 1.0, machine_head, is_matern=True),
    )
    stages = (
        expansion,
        InsertedColumns(0, (PredictorChain(kernel_stages),)),
        DenseLayers((replace(layer, weights=weights),)),
    )
    return FittedMember(PredictorChain(stages), outputs, len(columns))


def _build_projection(basis: Basis, features: Array, relevance: Array) -> tuple[Array, Array]:
    """The matrix from relevance-weighted `features` to coordinates, and the column of each one.

    A number becomes the mean of its standardized value and rank. Its ramps sum to the rank.
    """
    sources, is_ramp = basis.expansion.sources, basis.is_ramp
    columns = np.unique(sources)
    columns = columns[np.argsort(-relevance[columns], kind="stable")[:MAX_KERNEL_COLUMNS]]
    indices = np.flatnonzero(~is_ramp & np.isin(sources, columns))
    projection = np.zeros((len(sources), len(indices)), np.float32)
    for coordinate, index in enumerate(indices):
        projection[index, coordinate] = 1 / relevance[sources[index]]
        ramps = is_ramp & (sources == sources[index])
        if index < len(basis.expansion.bounds) and ramps.any():
            projection[index, coordinate] /= 2
            projection[ramps, coordinate] = 0.5 / (features[:, ramps].sum(axis=1).std() or 1)
    return projection, sources[indices]


def _compute_nystrom_features(points: Array, centres: Array) -> tuple[Array, Array, Array]:
    """`kernel(points, centres) @ whitening - means`, whose products approximate the kernel.

    Returns:
        Those features, `whitening` and `means`.
    """
    from scipy.linalg import cholesky, inv

    machine = KernelMachine(centres.astype(float), 1.0, DenseLayers(()), is_matern=True)
    covariance = machine.compute_kernel(machine.support_vectors)
    factor = cholesky(covariance + KERNEL_JITTER * np.eye(len(centres)), check_finite=False)
    whitening = inv(factor.astype(np.float32), check_finite=False, assume_a="upper triangular")
    whitened = replace(machine, support_vectors=centres).predict(points) @ whitening
    whitened -= (means := whitened.mean(axis=0))
    return whitened, whitening, means
