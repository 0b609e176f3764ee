"""The neural member of a blend: one small network for each fold, trained as one batch."""

from dataclasses import replace

import numpy as np

from thinkgraph.blocks.context import progress
from thinkgraph.blocks.learners.base import Predictor, TrainingData
from thinkgraph.blocks.learners.basis import fit_basis
from thinkgraph.blocks.learners.blend import (
    Blend,
    BlendMember,
    FittedMember,
    InsertedColumns,
    PredictorChain,
)
from thinkgraph.blocks.learners.dense import DenseLayer, DenseLayers, apply_activation
from thinkgraph.blocks.transforms.matrix import Array

MIN_BATCH_SIZE, MIN_ROWS_PER_STEP = 128, 640
LEARNING_RATE = 0.015
WEIGHT_DECAY = 0.2
DROPOUT_RATE = 0.1
VALIDATION_INTERVAL = 20


def fit_network_ensemble(
    data: TrainingData,
    relevance: Array,
    *,
    ramp_count: int,
    unit_count: int,
    max_steps: int,
    seed: int,
) -> FittedMember:
    """Return the mean of networks with two ReLU layers and a linear path, one for each fold.

    They predict by a moving average of their parameters, which replaces a learning rate schedule,
    and stop together on the folds' loss. Where rows are ordered in time, one more network learns
    from all rows, and is returned alone.

    Args:
        data: The rows, with their folds.
        relevance: A factor on the features of each column.
        ramp_count: The number of ramps that encode a number, beside the number itself.
        unit_count: The width of each hidden layer.
        max_steps: The maximum number of mini-batches.
        seed: Seeds the initial weights and the mini-batches.
    """
    expansion = fit_basis(data, relevance, ramp_count).weight_features(relevance, ramp_weight=0.6)
    X = expansion.predict(data.X)
    X /= (norm := float(np.sqrt(X.var(axis=0).sum())) or 1.0)
    y, offset, scale = data.standardize_target()
    targets = data._replace(y=y).encode_targets().astype(np.float32)
    training_rows = [train for train, _ in data.folds] + [np.arange(len(y))] * data.is_time_ordered
    batch_size = max(MIN_BATCH_SIZE, MIN_ROWS_PER_STEP // len(training_rows))
    row_weights = np.ones(len(y)) if data.weights is None else data.weights / data.weights.mean()
    factors = (row_weights[:, None] / batch_size).astype(np.float32)
    random = np.random.default_rng(seed)
    bias = np.log(np.average(targets, 0, row_weights) + 1e-9) if data.class_count else np.zeros(1)
    batch = NetworkBatch((len(training_rows), batch_size, X.shape[1]), unit_count, bias, random)
    best_loss, best_step = np.inf, 0
    for step in range(VALIDATION_INTERVAL, max_steps + 1, VALIDATION_INTERVAL):
        progress()
        shape = VALIDATION_INTERVAL, batch_size
        for rows in np.stack([random.choice(each, shape) for each in training_rows], axis=1):
            batch.compute_gradients(X[rows], targets[rows], factors[rows])
            batch.update_params()
        networks = batch.export_networks(offset, scale)
        pairs = zip(networks, data.folds, strict=False)
        outputs = np.vstack([network.predict(X[test]) for network, (_, test) in pairs])
        loss = data.compute_fold_loss(outputs)
        if loss < best_loss * 0.999 or not best_step:
            best_loss, best_step, best_networks, best_outputs = loss, step, networks, outputs
        elif step - best_step > 60 + best_step // 5:
            break
    kept = best_networks[-1:] if data.is_time_ordered else best_networks
    mean_network = Blend(tuple(BlendMember("", 1 / len(kept), best_loss, each) for each in kept))
    expansion = replace(expansion, scales=expansion.scales * norm)
    return FittedMember(PredictorChain((expansion, mean_network)), best_outputs)


class NetworkBatch:
    """Networks that AdamW trains together. All parameters are views of one flat array.

    Each of the three layers has the shape (networks, inputs + 1, outputs), and its last input is
    the bias. The output layer's inputs are the second layer's units, and then the features.
    """

    def __init__(
        self,
        input_shape: tuple[int, ...],
        unit_count: int,
        bias: Array,
        random: np.random.Generator,
    ) -> None:
        network_count, batch_size, feature_count = input_shape
        self._random, self._step = random, 0
        self._shapes = [
            (network_count, feature_count + 1, unit_count),
            (network_count, unit_count + 1, unit_count),
            (network_count, unit_count + feature_count + 1, len(bias)),
        ]
        arrays = np.zeros((6, np.prod(self._shapes, axis=1).sum()), np.float32)
        self.params, self.gradients, self._means, self._squares, self.averages, self._decay = arrays
        self._layers, self._layer_gradients = map(self._split_layers, arrays[:2])
        first, second, last = self._layers
        weights = first[:, :-1], second[:, :-1], last[:, :unit_count]
        for each, deviation in zip(weights, (0.5, (2 / unit_count) ** 0.5, 0.02), strict=True):
            each[:] = deviation * random.standard_normal(each.shape, np.float32)
        last[:, -1], self.averages[:] = bias, self.params
        for decay in self._split_layers(self._decay):
            decay[:, :-1], decay[:, -1] = 1 - LEARNING_RATE * WEIGHT_DECAY, 1
        # Each dropout mask is a random window of this array, since drawing one costs a whole step.
        is_kept = random.random(2 * network_count * batch_size * unit_count) >= DROPOUT_RATE
        self._masks = is_kept.astype(np.float32) / (1 - DROPOUT_RATE)

    def compute_gradients(self, X: Array, targets: Array, factors: Array) -> None:
        """Backpropagate half the squared error of one output, or the log loss of several.

        Args:
            X: A mini-batch for each network, of shape (networks, rows, features).
            targets: The values or class indicators of those rows.
            factors: The weight of each row in the loss.
        """
        first, second, last = self._layers
        first_units, first_slopes = self._activate(X @ first[:, :-1] + first[:, -1:])
        units, slopes = self._activate(first_units @ second[:, :-1] + second[:, -1:])
        from_units, from_features = np.split(last[:, :-1], [units.shape[2]], axis=1)
        outputs = units @ from_units + X @ from_features + last[:, -1:]
        outputs = apply_activation(outputs, "softmax") if outputs.shape[2] > 1 else outputs
        errors = (outputs - targets) * factors
        second_errors = errors @ from_units.mT * slopes
        first_errors = second_errors @ second[:, :-1].mT * first_slopes
        terms = (first_errors, [X]), (second_errors, [first_units]), (errors, [units, X])
        for gradient, (layer_errors, inputs) in zip(self._layer_gradients, terms, strict=True):
            products = [each.mT @ layer_errors for each in inputs]
            np.concatenate([*products, layer_errors.sum(axis=1, keepdims=True)], 1, gradient)

    def update_params(self) -> None:
        """Take a step along `gradients`."""
        self._step += 1
        # The constants keep dead units from decaying to subnormal numbers, which are slow.
        self.gradients += 1e-15
        self._means += 0.1 * (self.gradients - self._means)
        self._squares += 0.05 * (self.gradients * self.gradients + 1e-12 - self._squares)
        self.params *= self._decay
        self.params -= LEARNING_RATE * self._means / np.sqrt(self._squares)
        self.averages += max(0.01, 8 / (self._step + 8)) * (self.params - self.averages)

    def export_networks(self, offset: float, scale: float) -> list[Predictor]:
        """Return the averaged networks, whose outputs are times `scale`, plus `offset`."""
        networks: list[Predictor] = []
        for *hidden, last in zip(*self._split_layers(self.averages.copy()), strict=True):
            units = DenseLayers(tuple(DenseLayer(each[:-1], each[-1], "relu") for each in hidden))
            output = DenseLayer(last[:-1].astype(float), last[-1].astype(float))
            output = replace(output, activation="softmax") if last.shape[1] > 1 else output
            head = DenseLayers((output.rescale_output(offset, scale),))
            networks.append(PredictorChain((InsertedColumns(0, (units,)), head)))
        return networks

    def _split_layers(self, flat: Array) -> list[Array]:
        parts = np.split(flat, np.prod(self._shapes, axis=1).cumsum()[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def _activate(self, sums: Array) -> tuple[Array, Array]:
        """ReLU with dropout, and its derivative."""
        start = self._random.integers(sums.size)
        slopes = (sums > 0) * self._masks[start : start + sums.size].reshape(sums.shape)
        return sums * slopes, slopes
