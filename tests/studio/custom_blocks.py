"""User blocks for the tests: some block until released, fail or crash."""

import os
import time
from pathlib import Path
from typing import Literal

from thinkgraph.blocks import BlockError, Number, Text, block, note, progress


@block
def wait_for_file(release_file: str, a: Number = 0.0) -> Number:
    """Report a falling loss, then wait for a file, ignoring cancellation."""
    print("waiting for the file")
    for step in range(1, 4):
        time.sleep(0.15)  # Progress reports are throttled.
        progress(step / 4, "fitting", loss=1 / step)
    deadline = time.monotonic() + 120
    while not Path(release_file).exists():
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return a + 1


@block
def fail(a: Number, message: str = "no good") -> Number:
    """Fail."""
    raise BlockError(message)


@block
def crash() -> Number:
    """End the process."""
    os._exit(7)


@block
def total(parts: list[Number]) -> Number:
    """The sum of many numbers."""
    return sum(parts)


@block
def echo(
    count: int = 3,
    loud: bool = False,
    size: Literal["small", 7] = "small",
    limit: float | None = 1.5,
    words: Text = "",
    tags: tuple[str, ...] = (),
    widths: tuple[int, ...] = (1, 2),
    names: dict[str, str] | None = None,
) -> Number:
    """Print what it was given.

    Args:
        count: How many there are.
    """
    print(count, loud, size, limit, words, list(tags), list(widths), names)
    note(words)
    return count
