"""The training loop and its optimizers."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from thinkgraph.blocks.context import note, progress
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.learners.base import TrainingData
from thinkgraph.blocks.learners.sequential.forward import (
    compute_row_losses,
    initialize_weights,
    run_forward_pass,
)
from thinkgraph.blocks.learners.sequential.shapes import get_linear_shapes
from thinkgraph.blocks.learners.sequential.specs import LayerSpec, Optimizer
from thinkgraph.blocks.transforms.matrix import Array, FeatureMatrix

MAX_EPOCHS = 200
EARLY_STOPPING_STEPS = 300
MIN_ROWS_FOR_VALIDATION = 100
MAX_ROWS_PER_EPOCH = 100_000


class TrainingOptions(NamedTuple):
    loss: str
    optimizer: Optimizer
    epochs: int | None
    """None trains until the validation loss stops decreasing."""
    batch_size: int | None
    seed: int


def train_network(
    layers: tuple[LayerSpec, ...], data: TrainingData, options: TrainingOptions
) -> list[Array]:
    """Train `layers` on `data`, reporting the loss after each epoch.

    Returns:
        The weight matrix and the bias of each linear layer.

    Raises:
        BlockError: The loss diverged, or the network is too large.
    """
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    if device.type != "cpu":
        note(f"Trained on the GPU ({device.type}).")
    # Rounding depends on the thread count, and layers this small gain little from threads.
    torch.set_num_threads(1)
    generator = torch.Generator(device).manual_seed(options.seed)
    row_count, feature_count = data.X.shape
    y, row_weights = (
        torch.tensor(values, dtype=torch.float32, device=device)
        for values in (data.y, np.ones(row_count) if data.weights is None else data.weights)
    )
    load_batch = _build_batch_loader(data.X, device)
    weights = initialize_weights(get_linear_shapes(layers, feature_count), generator)
    update_weights = _build_optimizer_step(weights, options.optimizer)

    def compute_mean_loss(rows: torch.Tensor, dropout: torch.Generator | None) -> torch.Tensor:
        outputs = run_forward_pass(layers, weights, load_batch(rows), dropout)
        return (compute_row_losses(options.loss, outputs, y[rows]) * row_weights[rows]).mean()

    stops_early = options.epochs is None and row_count >= MIN_ROWS_FOR_VALIDATION
    validation_count = min(row_count // 8, 10_000) if stops_early else 0
    shuffled = torch.randperm(row_count, generator=generator, device=device)
    validation_rows, training_rows = shuffled[:validation_count], shuffled[validation_count:]
    batch_size = options.batch_size or min(max(32, len(training_rows) // 50), 1024)
    epochs = options.epochs or MAX_EPOCHS
    rows_per_epoch = min(len(training_rows), MAX_ROWS_PER_EPOCH if stops_early else row_count)
    early_stopping_epochs = max(5, EARLY_STOPPING_STEPS * batch_size // rows_per_epoch)
    best_loss, best_epoch, best_weights = math.inf, 0, weights
    for epoch in range(epochs):
        total_loss = torch.zeros((), device=device)
        order = torch.randperm(len(training_rows), generator=generator, device=device)
        for batch in torch.split(training_rows[order[:rows_per_epoch]], batch_size):
            progress()
            batch_loss = compute_mean_loss(batch, generator)
            update_weights(list(torch.autograd.grad(batch_loss, weights)))
            total_loss += batch_loss.detach() * len(batch)
        losses = {"loss": float(total_loss) / rows_per_epoch}
        if stops_early:
            with torch.no_grad():
                losses["validation"] = float(compute_mean_loss(validation_rows, None))
            if losses["validation"] < best_loss * 0.995 - 1e-4:
                best_loss, best_epoch = losses["validation"], epoch
                best_weights = [weight.detach().clone() for weight in weights]
        if not all(map(math.isfinite, losses.values())):
            raise BlockError(f"The loss diverged in epoch {epoch + 1}. Lower the learning rate.")
        progress((epoch + 1) / epochs, f"Epoch {epoch + 1}", **losses)
        if stops_early and epoch - best_epoch >= early_stopping_epochs:
            break
    return [weight.detach().cpu().numpy() for weight in best_weights]


def _build_batch_loader(
    X: FeatureMatrix, device: torch.device
) -> Callable[[torch.Tensor], torch.Tensor]:
    """A function from row indices to features. A sparse `X` is densified one batch at a time."""
    if isinstance(X, np.ndarray):
        return torch.tensor(X, dtype=torch.float32, device=device).__getitem__
    sparse = X.astype(np.float32)
    return lambda rows: torch.tensor(sparse[rows.cpu().numpy()].toarray(), device=device)


def _build_optimizer_step(
    weights: list[torch.Tensor], optimizer: Optimizer
) -> Callable[[list[torch.Tensor]], None]:
    """A function that updates `weights` in place from their gradients.

    It uses PyTorch's functional optimizers, because the classes take seconds to import.
    """
    momentum_buffers: list[torch.Tensor | None] = [None] * len(weights)
    first_moments = [torch.zeros_like(weight) for weight in weights]
    second_moments = [torch.zeros_like(weight) for weight in weights]
    step_counts = [torch.zeros((), device=weight.device) for weight in weights]
    rate, decay, momentum = optimizer.learning_rate, optimizer.weight_decay, optimizer.momentum

    @torch.no_grad()
    def update_weights(gradients: list[torch.Tensor]) -> None:
        if optimizer.name == "SGD":
            sgd(
                weights, gradients, momentum_buffers, foreach=True, lr=rate, weight_decay=decay,
                momentum=momentum, dampening=0, nesterov=False, maximize=False,
            )  # fmt: skip
        else:
            adam(
                weights, gradients, first_moments, second_moments, [], step_counts, fused=True,
                lr=rate, weight_decay=decay, beta1=momentum, beta2=0.999, eps=1e-8, amsgrad=False,
                maximize=False,
            )  # fmt: skip

    return update_weights
