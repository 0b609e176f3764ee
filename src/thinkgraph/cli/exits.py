"""Exit statuses and error output, shared by all commands."""

import sys
from typing import NoReturn

EXIT_FAILURE = 1
EXIT_BAD_INPUT = 2

_CONTROL_CHARACTERS = {
    code: "?" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"
}


def exit_with_error(*messages: object, status: int = EXIT_BAD_INPUT) -> NoReturn:
    """Print each of `messages` on standard error, and raise `SystemExit(status)`."""
    for message in messages:
        print(sanitize_text(f"error: {message}"), file=sys.stderr)
    raise SystemExit(status)


def sanitize_text(text: str) -> str:
    """Return `text` with "?" for each control character, which a terminal would interpret."""
    return text.translate(_CONTROL_CHARACTERS)
