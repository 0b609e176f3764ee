"""Blocks that apply a trained model to new rows."""

from thinkgraph.blocks.models.model import Model
from thinkgraph.blocks.models.prediction import append_predictions
from thinkgraph.blocks.spec import block
from thinkgraph.blocks.table import Table


@block(group="Scoring")
def predict(
    model: Model, table: Table, check_inputs: bool = True, predictions_first: bool = False
) -> Table:
    """Add the column `prediction` and, for classes, the probability of each.

    The table is read by the training file's date order, decimal mark, units and spellings.

    Args:
        check_inputs: Refuse a table in which a feature is entirely missing or has mostly unseen
            categories.
        predictions_first: Put the prediction columns before the table's own.
    """
    return append_predictions(model, table, check_inputs, predictions_first)
