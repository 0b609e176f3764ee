"""The error of this package, and the size limits that raise it before memory runs out."""

MAX_FILE_BYTES = 8 * 10**9
MAX_UNPACKED_BYTES = 2 * 10**9
MAX_COLUMNS = 20_000
MAX_EMPTY_CELLS = 100_000_000
MAX_SHEET_CELLS = 50_000_000


class TableError(ValueError):
    """A file is invalid or ambiguous. The message names the cause, the location and the fix.

    Args:
        problem: The message, or the part of it that holds for any caller.
        option_hint: A sentence on options that only the reader of tables has.
    """

    def __init__(self, problem: str, option_hint: str = "") -> None:
        super().__init__(f"{problem} {option_hint}" if option_hint else problem)
        self.problem = problem


def check_column_count(column_count: int) -> None:
    """Raise TableError if `column_count` exceeds the limit."""
    if column_count > MAX_COLUMNS:
        raise TableError(f"The file has more than the limit of {MAX_COLUMNS:,} columns.")


def check_cell_count(row_count: int, column_count: int, byte_count: int) -> None:
    """Raise TableError if the table has far more cells than a file of `byte_count` can fill."""
    if row_count * column_count > byte_count + MAX_EMPTY_CELLS:
        raise TableError(
            f"The file's rows would leave nearly all of its {column_count:,} columns empty, "
            f"past the limit of {MAX_EMPTY_CELLS:,} empty cells."
        )
