"""A trained model, which takes raw rows."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from thinkgraph.blocks.context import collect_notes, log_notes
from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.interop.frames import convert_features
from thinkgraph.blocks.models.base import ModelBase
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.matrix import Array


@dataclass(frozen=True, eq=False)
class Model(ModelBase):
    """Fitted steps, the encoder of their result, and the predictor that a learner fitted."""

    def predict(self, frame: Any, check_inputs: bool = True) -> Array:
        """Return the column `prediction` of the `predict` block, as a NumPy array.

        Args:
            frame: Raw rows: a `Table`, a pandas, polars or Arrow frame, or a list of dicts.
            check_inputs: Refuse rows in which a feature is entirely missing or has mostly
                unseen categories. Notes go to the logger "thinkgraph".

        Raises:
            BlockError: A column is absent, has the wrong kind or unit, or fails `check_inputs`.
        """
        outputs = self._compute_frame_outputs(frame, check_inputs)
        return self.decode_outputs(outputs).to_numpy(writable=True)

    def predict_proba(self, frame: Any, check_inputs: bool = True) -> Array:
        """Return a row for each row of `frame`, with the probability of each of `classes`.

        The arguments are those of `predict`.

        Raises:
            BlockError: As for `predict`, or the model is a regression.
        """
        if not self.classes:
            raise BlockError(f'"{self.target}" is regressed, so it has no class probabilities.')
        return self._compute_frame_outputs(frame, check_inputs)

    def _compute_frame_outputs(self, frame: Any, check_inputs: bool) -> Array:
        # Imported late, since it loads the formula language.
        from thinkgraph.blocks.models.prediction import compute_table_outputs

        table = frame if isinstance(frame, Table) else Table(convert_features(frame))
        with collect_notes() as notes:
            outputs = compute_table_outputs(self, table, check_inputs)
        log_notes("predict", notes)
        return outputs

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model file atomically. Raises BlockError if it holds Python code."""
        # Imported late, since it loads the module of every stored type.
        from thinkgraph.blocks.models.file import write_model_file

        write_model_file(self, Path(path))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Model:
        """Return the model in a file. Raises BlockError if it is not a valid model file."""
        from thinkgraph.blocks.models.file import read_model_file

        return read_model_file(Path(path), cls)
