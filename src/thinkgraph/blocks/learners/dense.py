"""Fully connected layers: the stored form of linear models and neural networks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from thinkgraph.blocks.learners.base import Predictor, TrainingData, limit_blas_threads
from thinkgraph.blocks.transforms.matrix import Array, FeatureMatrix

Activation = Literal["identity", "relu", "tanh", "sigmoid", "softmax", "exp"]
MAX_WORDS_FOR_NETWORKS = 3000


@dataclass(frozen=True, eq=False)
class DenseLayer:
    weights: Array
    """Of shape (inputs, outputs)."""
    bias: Array
    activation: Activation = "identity"

    def rescale_output(self, offset: float, scale: float) -> DenseLayer:
        """Return the layer whose output is this linear layer's, times `scale`, plus `offset`."""
        return replace(self, weights=self.weights * scale, bias=self.bias * scale + offset)


@dataclass(frozen=True, eq=False)
class DenseLayers(Predictor):
    layers: tuple[DenseLayer, ...]

    def predict(self, X: FeatureMatrix) -> Array:
        with limit_blas_threads():
            for layer in self.layers:
                X = apply_activation(X @ layer.weights + layer.bias, layer.activation)
        return X


def fit_with_fewer_words(
    fit: Callable[[TrainingData], DenseLayers], data: TrainingData
) -> DenseLayers:
    """Return the network that `fit` trains on at most `MAX_WORDS_FOR_NETWORKS` words of `data`."""
    if data.word_count <= MAX_WORDS_FOR_NETWORKS:
        return fit(data)
    columns = data.select_columns(MAX_WORDS_FOR_NETWORKS)
    selected = data._replace(X=data.X[:, columns], word_count=MAX_WORDS_FOR_NETWORKS)
    first, *others = fit(selected).layers
    weights = np.zeros((data.X.shape[1], len(first.bias)), first.weights.dtype)
    weights[columns] = first.weights
    return DenseLayers((replace(first, weights=weights), *others))


def build_softmax_layer(weights: Array, bias: Array) -> DenseLayer:
    """Return an output layer from the logits of all classes, or of the second of two classes."""
    if len(bias) == 1:
        weights, bias = np.hstack([np.zeros_like(weights), weights]), np.array([0, bias[0]])
    return DenseLayer(weights, bias, "softmax")


def apply_activation(sums: Array, activation: Activation) -> Array:
    """Return `activation` of `sums`, which has a row for each sample."""
    result = sums
    if activation == "relu":
        result = np.maximum(sums, 0)
    elif activation == "tanh":
        result = np.tanh(sums)
    elif activation == "sigmoid":
        result = 0.5 + 0.5 * np.tanh(sums / 2)
    elif activation == "exp":
        with np.errstate(over="ignore"):
            result = np.exp(sums)
    elif activation == "softmax":
        result = np.exp(sums - sums.max(axis=-1, keepdims=True))
        result /= result.sum(axis=-1, keepdims=True)
    return result
