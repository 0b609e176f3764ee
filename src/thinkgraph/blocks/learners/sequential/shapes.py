"""Shape inference: the size of each layer, and an output layer that matches the target."""

from itertools import pairwise

from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.learners.sequential.specs import LayerSpec

DEFAULT_HIDDEN_UNITS = 64
MAX_WEIGHT_COUNT = 50_000_000


def resolve_layers(
    stack: tuple[LayerSpec, ...], class_count: int, loss: str
) -> tuple[LayerSpec, ...]:
    """Return the layers, with all sizes set, that compute the logits or the regressed value.

    A final softmax or sigmoid is removed: the loss applies it, which is more accurate, and so
    does the predictor. A stack without a matching output layer gets one.

    Args:
        stack: The user's layers.
        class_count: 0 for a regression.
        loss: The name of the loss, or "auto".

    Raises:
        BlockError: The loss or a softmax does not match the target.
    """
    if loss == "binary cross-entropy" and class_count > 2:
        raise BlockError(
            f"Binary cross-entropy needs two classes, and the target has {class_count}. "
            "Use the cross-entropy block."
        )
    kinds = [kind for kind, _ in stack]
    if "softmax" in kinds[:-1] or (kinds[-1:] == ["softmax"] and not class_count):
        raise BlockError("Softmax gives class probabilities, so it can only end a classifier.")
    if kinds[-1:] == ["softmax"]:
        if loss == "binary cross-entropy":
            raise BlockError("Binary cross-entropy needs a sigmoid at the end, not a softmax.")
        body, allowed = stack[:-1], [class_count]
    elif class_count == 2 and loss != "cross-entropy":
        ends_in_sigmoid = kinds[-2:] == ["linear", "sigmoid"] and stack[-2][1] in (None, 1)
        body, allowed = stack[:-1] if ends_in_sigmoid else stack, [1] if loss != "auto" else [1, 2]
    else:
        body, allowed = stack, [class_count or 1]
    kind, units = body[-1] if body else ("", None)
    has_output_layer = kind == "linear" and units in (None, *allowed)
    hidden = body[:-1] if has_output_layer else body
    output = ("linear", units if has_output_layer and units else allowed[0])
    return (
        *((k, s or DEFAULT_HIDDEN_UNITS) if k == "linear" else (k, s) for k, s in hidden),
        output,
    )


def get_linear_shapes(layers: tuple[LayerSpec, ...], feature_count: int) -> list[tuple[int, int]]:
    """Return (inputs, outputs) for each linear layer, given `feature_count` input features.

    Raises:
        BlockError: The layers have more than `MAX_WEIGHT_COUNT` weights.
    """
    shapes = list(pairwise([feature_count, *(units for kind, units in layers if kind == "linear")]))
    if (weight_count := sum(inputs * outputs for inputs, outputs in shapes)) > MAX_WEIGHT_COUNT:
        raise BlockError(
            f"These layers have {weight_count:,} weights, and the limit is {MAX_WEIGHT_COUNT:,}. "
            "Give the linear layers fewer units."
        )
    return shapes
