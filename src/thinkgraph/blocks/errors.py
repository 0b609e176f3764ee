"""Errors that tell the user what to do."""

from thinkgraph.table_io.messages import format_suggestion

__all__ = ["BlockError", "format_suggestion"]


class BlockError(ValueError):
    """An error in the user's data or settings. It is shown as its message, with no traceback."""
