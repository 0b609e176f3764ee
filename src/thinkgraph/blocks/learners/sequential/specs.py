"""The outputs of the layer blocks. They are specifications, and do not import PyTorch."""

from dataclasses import dataclass
from typing import Any, ClassVar

from thinkgraph.blocks.values import Panel, Value

LayerSpec = tuple[Any, Any]
"""A layer's kind and its one setting: ("linear", units), ("dropout", rate) or ("relu", None)."""


@dataclass(frozen=True)
class Layers(Value):
    port: ClassVar[str] = "layers"

    stack: tuple[LayerSpec, ...]

    def headline(self) -> str:
        return format_layers(self.stack)

    def panels(self) -> list[Panel]:
        rows = [[position, format_layers((layer,))] for position, layer in enumerate(self.stack, 1)]
        return [{"kind": "grid", "title": "Layers", "columns": ["Order", "Layer"], "rows": rows}]


@dataclass(frozen=True)
class Loss(Value):
    port: ClassVar[str] = "loss"

    name: str

    def headline(self) -> str:
        return self.name


@dataclass(frozen=True)
class Optimizer(Value):
    port: ClassVar[str] = "optimizer"

    name: str
    learning_rate: float
    weight_decay: float
    momentum: float = 0.9

    def headline(self) -> str:
        return f"{self.name}, learning rate {self.learning_rate:g}"


def append_layer(previous: Layers | None, kind: str, setting: float | None = None) -> Layers:
    """Return the `previous` layers, if any, followed by the layer `(kind, setting)`."""
    return Layers((*(previous.stack if previous else ()), (kind, setting)))


def format_layers(stack: tuple[LayerSpec, ...]) -> str:
    """Return `stack` as text, such as "linear 8 → relu"."""
    return " → ".join(kind if setting is None else f"{kind} {setting}" for kind, setting in stack)
