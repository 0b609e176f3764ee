"""Models to and from files."""

from pathlib import Path
from typing import Annotated

from thinkgraph.blocks.models.model import Model
from thinkgraph.blocks.params import ReadPath, Suffixes, WritePath
from thinkgraph.blocks.spec import block


@block(group="Export")
def save_model(model: Model, path: WritePath) -> Path:
    """Save a model with its steps, for load_model and `thinkgraph predict`. It holds no code.

    Args:
        path: The file, such as churn.model.
    """
    model.save(Path(path))
    return Path(path)


@block(group="Export")
def load_model(path: ReadPath) -> Model:
    """Load a model that save_model wrote. Nothing in the file is executed.

    Args:
        path: The file.
    """
    return Model.load(Path(path))


@block(group="Export", title="Save as ONNX", extra="onnx")
def save_onnx(model: Model, path: Annotated[WritePath, Suffixes((".onnx",))]) -> Path:
    """Save a model with its preparation as ONNX, to predict from other languages.

    Each column is an input of shape (rows, 1): strings for categories, with "" for a missing
    value, and doubles for the rest, with NaN for a missing value and dates as days since 1970.

    Args:
        path: The file.
    """
    from thinkgraph.blocks.models.onnx_export import write_onnx

    write_onnx(model, Path(path))
    return Path(path)
