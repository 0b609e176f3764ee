"""A stack of layers as a learner. Its model is plain arrays, which predict without PyTorch."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from thinkgraph.blocks.context import note
from thinkgraph.blocks.learners.base import Learner, SearchRange, Task, TrainingData
from thinkgraph.blocks.learners.dense import (
    DenseLayer,
    DenseLayers,
    build_softmax_layer,
    fit_with_fewer_words,
)
from thinkgraph.blocks.learners.sequential.shapes import resolve_layers
from thinkgraph.blocks.learners.sequential.specs import LayerSpec, Optimizer, format_layers
from thinkgraph.blocks.transforms.matrix import Array


@dataclass(frozen=True, kw_only=True)
class SequentialLearner(Learner):
    name = "sequential network"
    search_ranges: ClassVar = {
        "learning_rate": SearchRange(3e-4, 1e-1),
        "weight_decay": SearchRange(1e-6, 1e-2),
    }

    stack: tuple[LayerSpec, ...]
    loss: str
    optimizer: str
    learning_rate: float
    weight_decay: float
    momentum: float
    epochs: int | None
    batch_size: int | None
    seed: int

    def get_task(self) -> Task | None:
        if self.loss == "auto":
            return None
        return "regression" if self.loss in ("MSE", "L1") else "classification"

    def fit(self, data: TrainingData) -> DenseLayers:
        return fit_with_fewer_words(self._fit_network, data)

    def _fit_network(self, data: TrainingData) -> DenseLayers:
        from thinkgraph.blocks.learners.sequential.training import TrainingOptions, train_network

        layers, loss = resolve_layers(self.stack, data.class_count, self.loss), self.loss
        if loss == "auto":
            single_output_loss = "binary cross-entropy" if data.class_count else "MSE"
            loss = single_output_loss if layers[-1][1] == 1 else "cross-entropy"
        note(f"Layers: {format_layers(layers)}. Loss: {loss}.")
        y, offset, scale = data.standardize_target()
        optimizer = Optimizer(self.optimizer, self.learning_rate, self.weight_decay, self.momentum)
        options = TrainingOptions(loss, optimizer, self.epochs, self.batch_size, self.seed)
        weights = train_network(layers, data._replace(y=y), options)
        *hidden, last = build_dense_layers(layers, weights)
        if data.class_count:
            return DenseLayers((*hidden, build_softmax_layer(last.weights, last.bias)))
        return DenseLayers((*hidden, last.rescale_output(offset, scale)))


def build_dense_layers(layers: tuple[LayerSpec, ...], weights: list[Array]) -> list[DenseLayer]:
    """Return each linear layer with its trained `weights` and next activation, without dropout."""
    remaining = (weight.astype(np.float64) for weight in weights)
    dense: list[DenseLayer] = []
    for kind, _ in layers:
        if kind == "linear":
            dense.append(DenseLayer(next(remaining).T.copy(), next(remaining)))
        elif kind != "dropout":
            if not dense or dense[-1].activation != "identity":
                width = len(dense[-1].bias) if dense else weights[0].shape[1]
                dense.append(DenseLayer(np.eye(width), np.zeros(width)))
            dense[-1] = replace(dense[-1], activation=kind)
    return dense
