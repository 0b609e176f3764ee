"""A neural network from its layers. Wire them in a chain, and the last into `sequential`."""

from collections.abc import Sequence
from typing import Annotated

from thinkgraph.blocks.learners.base import Learner
from thinkgraph.blocks.learners.sequential.learner import SequentialLearner
from thinkgraph.blocks.learners.sequential.specs import Layers, Loss, Optimizer, append_layer
from thinkgraph.blocks.params import Range, Seed
from thinkgraph.blocks.spec import block

LearningRate = Annotated[float, Range(1e-9, 100)]
WeightDecay = Annotated[float, Range(0, 100)]


@block(group="Neural layers", extra="torch")
def linear(
    layers: Layers | None = None, units: Annotated[int | None, Range(1, 10_000)] = None
) -> Layers:
    """A fully connected layer: each unit is a weighted sum of its inputs, of any number.

    Args:
        layers: The layers before this one.
        units: The layer's width. By default an output layer fits the target, and any other has 64.
    """
    return append_layer(layers, "linear", units)


@block(group="Neural layers", title="ReLU", extra="torch")
def relu(layers: Layers | None = None) -> Layers:
    """Replaces negative values by 0. The usual nonlinear activation.

    Args:
        layers: The layers before this one.
    """
    return append_layer(layers, "relu")


@block(group="Neural layers", extra="torch")
def sigmoid(layers: Layers | None = None) -> Layers:
    """Maps values to the range 0 to 1. As the last layer, it gives a binary class probability.

    Args:
        layers: The layers before this one.
    """
    return append_layer(layers, "sigmoid")


@block(group="Neural layers", extra="torch")
def tanh(layers: Layers | None = None) -> Layers:
    """Maps values to the range -1 to 1, by the hyperbolic tangent.

    Args:
        layers: The layers before this one.
    """
    return append_layer(layers, "tanh")


@block(group="Neural layers", extra="torch")
def softmax(layers: Layers | None = None) -> Layers:
    """Ends a classifier: turns the output layer's logits into probabilities that sum to 1.

    Args:
        layers: The layers before this one.
    """
    return append_layer(layers, "softmax")


@block(group="Neural layers", extra="torch")
def dropout(layers: Layers | None = None, rate: Annotated[float, Range(0, 0.95)] = 0.2) -> Layers:
    """Sets random units to 0 during training, which reduces overfitting.

    Args:
        layers: The layers before this one.
        rate: The fraction of units that are set to 0 at each step.
    """
    return append_layer(layers, "dropout", rate)


@block(group="Neural layers", extra="torch")
def sequential(
    layers: Sequence[Layers],
    loss: Loss | None = None,
    optimizer: Optimizer | None = None,
    epochs: Annotated[int | None, Range(1, 100_000)] = None,
    batch_size: Annotated[int | None, Range(1, 1_000_000)] = None,
    balance_classes: bool = False,
    seed: Seed = 0,
) -> Learner:
    """Make a learner of layers. It trains with PyTorch, on a GPU if there is one.

    If the layers do not end in an output layer that fits the target, one is added.

    Args:
        layers: The last layer of a chain, or several wires, which are stacked in their order.
        loss: What training minimizes. By default cross-entropy for classes, and MSE for numbers.
        optimizer: How the weights are updated, by default Adam.
        epochs: Passes over the rows. By default, up to 200 passes over at most 100,000 random
            rows, until the loss stops decreasing on validation rows.
        batch_size: Rows for each step. By default, from 32 to 1,024, by the table's size.
        balance_classes: Weight rows so that rare classes count as much as common ones.
        seed: Seeds the initial weights, the order of rows and the dropout.
    """
    optimizer = optimizer or adam_optimizer()
    return SequentialLearner(
        stack=tuple(layer for chain in layers for layer in chain.stack),
        loss=loss.name if loss else "auto",
        optimizer=optimizer.name,
        learning_rate=optimizer.learning_rate,
        weight_decay=optimizer.weight_decay,
        momentum=optimizer.momentum,
        epochs=epochs,
        batch_size=batch_size,
        balance_classes=balance_classes,
        seed=seed,
    )


@block(group="Neural layers", title="MSE loss", extra="torch")
def mse_loss() -> Loss:
    """The mean squared error, for predicting a number. Large errors count most."""
    return Loss("MSE")


@block(group="Neural layers", title="L1 loss", extra="torch")
def l1_loss() -> Loss:
    """The mean absolute error, for predicting a number. Outliers affect it less than MSE."""
    return Loss("L1")


@block(group="Neural layers", title="Binary cross-entropy", extra="torch")
def binary_cross_entropy() -> Loss:
    """For two classes: the negative log probability of the true class."""
    return Loss("binary cross-entropy")


@block(group="Neural layers", title="Cross-entropy", extra="torch")
def cross_entropy() -> Loss:
    """For any number of classes: the negative log probability of the true class."""
    return Loss("cross-entropy")


@block(group="Neural layers", title="Adam", extra="torch")
def adam_optimizer(
    learning_rate: LearningRate = 0.005, weight_decay: WeightDecay = 0.0001
) -> Optimizer:
    """Gradient descent that gives each weight its own step size. It seldom needs tuning.

    Args:
        learning_rate: The size of a step.
        weight_decay: The strength of the L2 penalty on the weights.
    """
    return Optimizer("Adam", learning_rate, weight_decay)


@block(group="Neural layers", title="SGD", extra="torch")
def sgd_optimizer(
    learning_rate: LearningRate = 0.02,
    momentum: Annotated[float, Range(0, 0.999)] = 0.9,
    weight_decay: WeightDecay = 0.0001,
) -> Optimizer:
    """Plain stochastic gradient descent.

    Args:
        learning_rate: The size of a step.
        momentum: The fraction of the previous step that is added to the next.
        weight_decay: The strength of the L2 penalty on the weights.
    """
    return Optimizer("SGD", learning_rate, weight_decay, momentum)
