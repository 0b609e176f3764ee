"""A large flow, for tests and timings."""

import random

COLUMN_COUNT = 32


def build_grid_nodes(count):
    """A grid of sums, each wired to two nodes nearby in the column before it."""
    row_count, choose = -(-count // COLUMN_COUNT), random.Random(0).choice
    nodes = []
    for index in range(count):
        column, row = divmod(index, row_count)
        node = {"id": f"n{index}", "at": [290 * column, 200 * row]}
        if column == 0:
            nodes.append(node | {"block": "number", "params": {"value": row}})
        else:
            candidates = [
                (column - 1) * row_count + r
                for r in range(max(0, row - 2), min(row_count, row + 3))
            ]
            inputs = {port: f"n{choose(candidates)}.value" for port in "ab"}
            nodes.append(node | {"block": "add", "inputs": inputs})
    return nodes
