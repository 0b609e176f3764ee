import pytest

from thinkgraph.blocks import BlockError
from thinkgraph.blocks.learners.sequential.shapes import get_linear_shapes, resolve_layers
from thinkgraph.blocks.learners.sequential.specs import format_layers


def parse_layers(text):
    layers = (layer.partition(" ") for layer in text.split(", "))
    return tuple((kind, int(units) if units else None) for kind, _, units in layers)


@pytest.mark.parametrize(
    ("text", "class_count", "loss", "expected"),
    [
        ("linear, relu, linear", 3, "auto", "linear 64, relu, linear 3"),
        ("linear 8, relu", 0, "auto", "linear 8, relu, linear 1"),
        ("linear 8, relu, linear 3, softmax", 3, "auto", "linear 8, relu, linear 3"),
        ("linear 8, softmax", 3, "cross-entropy", "linear 8, linear 3"),
        ("linear, sigmoid", 2, "binary cross-entropy", "linear 1"),
        ("linear 8, sigmoid", 2, "auto", "linear 8, sigmoid, linear 1"),
        ("linear, sigmoid", 0, "MSE", "linear 64, sigmoid, linear 1"),
        ("linear 2", 2, "auto", "linear 2"),
        ("linear", 2, "cross-entropy", "linear 2"),
        ("linear, softmax", 2, "auto", "linear 2"),
    ],
)
def test_sizes_and_the_output_follow_from_the_target(text, class_count, loss, expected):
    resolved = resolve_layers(parse_layers(text), class_count, loss)
    assert format_layers(resolved) == expected.replace(", ", " → ")


@pytest.mark.parametrize(
    ("text", "class_count", "loss", "message"),
    [
        ("linear", 3, "binary cross-entropy", "the target has 3"),
        ("linear, softmax", 2, "binary cross-entropy", "needs a sigmoid"),
        ("linear, softmax", 0, "MSE", "only end a classifier"),
        ("softmax, linear", 3, "auto", "only end a classifier"),
    ],
)
def test_an_invalid_stack_is_an_error(text, class_count, loss, message):
    with pytest.raises(BlockError, match=message):
        resolve_layers(parse_layers(text), class_count, loss)


def test_an_oversized_network_is_refused_before_allocation():
    with pytest.raises(BlockError, match="the limit is"):
        get_linear_shapes(parse_layers("linear 10000, linear 10000"), 5)
