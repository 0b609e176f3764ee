"""The largest input that a layout accepts."""

from thinkgraph.layout.errors import LayoutTooLarge

# A node's number shares a 64-bit sort key with its cell, and has 24 bits of it.
MAX_NODES = 16_000_000
MAX_EDGES = 200_000_000
MAX_ITERATIONS = 10_000

# Pairs of nodes times iterations: some minutes of exact `fr` on each back end.
MAX_FR_PAIRS = {"cuda": 10**14, "cpu": 4 * 10**12, "numpy": 10**11}


def check_limit(name: str, count: int, limit: int) -> None:
    if count > limit:
        raise LayoutTooLarge(f"{count:,} {name} are too many: the limit is {limit:,}")
