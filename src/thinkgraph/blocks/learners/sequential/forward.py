"""The network's weights, forward pass and losses.

All randomness comes from the caller's generator. `torch.nn` modules use the global one, so folds
that train concurrently would change each other's results.
"""

import torch

from thinkgraph.blocks.learners.sequential.specs import LayerSpec

ACTIVATIONS = {"relu": torch.relu, "sigmoid": torch.sigmoid, "tanh": torch.tanh}


def initialize_weights(
    shapes: list[tuple[int, int]], generator: torch.Generator
) -> list[torch.Tensor]:
    """Return a matrix and a bias for each (inputs, outputs), sampled as `torch.nn.Linear` does."""
    return [
        torch.empty(size, device=generator.device)
        .uniform_(-(inputs**-0.5), inputs**-0.5, generator=generator)
        .requires_grad_()
        for inputs, outputs in shapes
        for size in ((outputs, inputs), (outputs,))
    ]


def run_forward_pass(
    layers: tuple[LayerSpec, ...],
    weights: list[torch.Tensor],
    values: torch.Tensor,
    generator: torch.Generator | None = None,
) -> torch.Tensor:
    """Return the last layer's output for `values`. Dropout applies only with a `generator`."""
    remaining = iter(weights)
    for kind, setting in layers:
        if kind == "linear":
            values = torch.nn.functional.linear(values, next(remaining), next(remaining))
        elif kind != "dropout":
            values = ACTIVATIONS[kind](values)
        elif generator is not None:
            mask = torch.empty_like(values).bernoulli_(1 - setting, generator=generator)
            values = values * mask / (1 - setting)
    return values


def compute_row_losses(loss: str, outputs: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    """Return the loss named `loss` for each row of `outputs`, which are logits for classes."""
    functional = torch.nn.functional
    if loss == "cross-entropy":
        return functional.cross_entropy(outputs, target.long(), reduction="none")
    if loss == "binary cross-entropy":
        return functional.binary_cross_entropy_with_logits(outputs[:, 0], target, reduction="none")
    errors = outputs[:, 0] - target
    return errors.abs() if loss == "L1" else errors.square()
