"""A multi-layer perceptron that does not need PyTorch."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from thinkgraph.blocks.context import progress
from thinkgraph.blocks.learners.base import (
    Learner,
    SearchRange,
    TrainingData,
    compute_loss,
    limit_blas_threads,
    select_weights,
)
from thinkgraph.blocks.learners.dense import (
    DenseLayer,
    DenseLayers,
    build_softmax_layer,
    fit_with_fewer_words,
)

MAX_ROWS_PER_EPOCH = 50_000
EARLY_STOPPING_EPOCHS = 15


@dataclass(frozen=True, kw_only=True)
class PerceptronLearner(Learner):
    name = "neural network"
    search_ranges: ClassVar = {
        "learning_rate": SearchRange(3e-4, 3e-2),
        "penalty": SearchRange(1e-4, 1.0),
    }

    hidden: tuple[int, ...] = (100,)
    epochs: int = 200
    learning_rate: float = 0.005
    penalty: float = 0.05
    seed: int = 0

    def fit(self, data: TrainingData) -> DenseLayers:
        return fit_with_fewer_words(self._fit_network, data)

    def _fit_network(self, data: TrainingData) -> DenseLayers:
        from sklearn.neural_network import MLPClassifier, MLPRegressor

        X, _, class_count, weights, *_ = data
        y, offset, scale = data.standardize_target()
        random = np.random.default_rng(self.seed)
        order = random.permutation(len(y))
        # On a small table, early stopping uses the training loss instead of held-out rows.
        validation_count = min(len(y) // 8, 10_000) if len(y) >= 400 else 0
        validation_rows, training_rows = order[: validation_count or None], order[validation_count:]
        network = (MLPClassifier if class_count else MLPRegressor)(
            hidden_layer_sizes=self.hidden,
            alpha=self.penalty,
            batch_size=min(len(training_rows), max(64, min(len(training_rows) // 100, 512))),
            learning_rate_init=self.learning_rate,
            random_state=self.seed,
        )
        fit_params = {"classes": np.arange(class_count)} if class_count else {}
        best_loss, best_epoch, best_layers = np.inf, 0, None
        with limit_blas_threads():
            for epoch in range(self.epochs):
                rows = random.permutation(training_rows)[:MAX_ROWS_PER_EPOCH]
                network.partial_fit(X[rows], y[rows], select_weights(weights, rows), **fit_params)
                layers, rows = _copy_layers(network, class_count), validation_rows
                outputs = layers.predict(X[rows])
                loss = compute_loss(outputs, y[rows], select_weights(weights, rows))
                progress((epoch + 1) / self.epochs, loss=loss)
                if best_layers is None or loss < best_loss - 1e-4:
                    best_loss, best_epoch, best_layers = loss, epoch, layers
                elif epoch - best_epoch >= EARLY_STOPPING_EPOCHS:
                    break
        *hidden, output = (best_layers or layers).layers
        return DenseLayers((*hidden, output.rescale_output(offset, scale)))


def _copy_layers(network: Any, class_count: int) -> DenseLayers:
    *hidden, last = (
        (weights.copy(), bias.copy())
        for weights, bias in zip(network.coefs_, network.intercepts_, strict=True)
    )
    output = build_softmax_layer(*last) if class_count else DenseLayer(*last)
    return DenseLayers((*(DenseLayer(*layer, "relu") for layer in hidden), output))
