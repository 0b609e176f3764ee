"""Matrix Market and METIS files. Both number their nodes from 1, and the ids keep that."""

import io
import re
from dataclasses import replace

import numpy as np

from thinkgraph.layout.limits import MAX_NODES, check_limit
from thinkgraph.layout.network import Columns, Network, NetworkError, check_cell_count, format_value


def read_matrix_market(text: str) -> Network:
    """Read a matrix. If it is not square, its columns are nodes too, numbered after its rows.

    The entries become the edge attribute `value`. They are not weights unless asked, since a
    matrix of equations holds negative ones.

    Raises:
        NetworkError: The text is invalid, or the matrix too large.
    """
    from scipy.io import mminfo, mmread
    from scipy.sparse import coo_array

    data = text.strip().encode() + b"\n"
    try:
        rows, columns, entries, form, field, symmetry = mminfo(io.BytesIO(data))
        n = rows if rows == columns else rows + columns
        check_limit("nodes", n, MAX_NODES)
        # The reader takes memory for as many entries as the header claims.
        if (rows * columns // 2 - n if form == "array" else entries) > len(data):
            raise NetworkError(
                f"the header declares {entries:,} entries, but the file is truncated"
            )
        matrix = coo_array(mmread(io.BytesIO(data), spmatrix=False))
    except (ValueError, OverflowError, RuntimeError) as error:
        raise NetworkError(str(error)) from None
    directed = symmetry == "general"
    stored = slice(None) if directed else matrix.row >= matrix.col
    edges = np.column_stack([matrix.row, matrix.col + (n - columns)])[stored]
    values = np.abs(matrix.data) if field == "complex" else matrix.data
    attributes = {} if field == "pattern" else {"value": values[stored].tolist()}
    return Network(list(range(1, n + 1)), edges, {}, attributes, directed)


def read_metis(text: str) -> Network:
    """Read a header, `nodes edges [format [weights]]`, and a line of neighbours for each node.

    Raises:
        NetworkError: A line is invalid, or the lines disagree with the header.
    """
    numbered = enumerate(text.split("\n"), 1)
    lines = [(number, line) for number, line in numbered if not line.lstrip().startswith("%")]
    first = next((index for index, (_, line) in enumerate(lines) if line.strip()), 0)
    n, m, node_fields, weighted = _parse_metis_header(lines[first][1] if lines else "")
    body = lines[first + 1 : first + 1 + n]
    for number, _ in (entry for entry in lines[first + 1 + n :] if entry[1].strip()):
        raise NetworkError(f"line {number}: the header declares only {n:,} nodes")
    network = _parse_metis_body(body, n, node_fields, weighted)
    # Each edge is listed from both its ends.
    sources, targets = network.edges.T
    forward = np.flatnonzero(sources <= targets)
    if len(forward) != m or np.count_nonzero(sources >= targets) != m:
        raise NetworkError(
            f"the header declares {m:,} edges, each listed from both ends, "
            f"but the lines list {len(sources):,} neighbours"
        )
    kept = {name: np.array(v)[forward].tolist() for name, v in network.edge_attributes.items()}
    return replace(network, edges=network.edges[forward], edge_attributes=kept)


def _parse_metis_header(line: str) -> tuple[int, int, list[str], bool]:
    pattern = r"(\d{1,18})\s+(\d{1,18})(?:\s+([01]{1,3})(?:\s+(\d{1,3}))?)?"
    header = re.fullmatch(pattern, line.strip())
    if header is None:
        raise NetworkError(
            f"expected the METIS header `nodes edges [format]`, not {format_value(line)}"
        )
    check_limit("nodes", int(header[1]), MAX_NODES)
    sized, node_weighted, weighted = (flag == "1" for flag in (header[3] or "").zfill(3))
    count = int(header[4] or 1) * node_weighted
    weights = ["weight"] if count == 1 else [f"weight_{k + 1}" for k in range(count)]
    return int(header[1]), int(header[2]), ["size"] * sized + weights, weighted


def _parse_metis_body(
    body: list[tuple[int, str]], n: int, node_fields: list[str], weighted: bool
) -> Network:
    counts = np.array([len(line.split()) for _, line in body], np.int64)
    try:
        numbers = np.fromstring(" ".join(line for _, line in body).strip(), np.int64, sep=" ")
        if len(numbers) != counts.sum():
            raise ValueError
    except ValueError:
        number, line = next(entry for entry in body if re.search(r"[^0-9 \t]", entry[1]))
        raise NetworkError(
            f"line {number}: expected whole numbers, not {format_value(line)}"
        ) from None
    field_count, stride = len(node_fields), 1 + weighted
    for node in np.flatnonzero((counts < field_count) | ((counts - field_count) % stride != 0))[:1]:
        raise NetworkError(f"line {body[node][0]}: a weight that the header declares is missing")
    if field_count and len(body) < n:
        raise NetworkError(f"the header declares {n:,} nodes, but the file has {len(body):,}")
    check_cell_count(field_count, n)
    leading = (np.cumsum(counts) - counts)[:, None] + np.arange(field_count)
    links = np.delete(numbers, leading).reshape(-1, stride)
    edges = np.column_stack(
        [np.repeat(np.arange(len(body)), (counts - field_count) // stride), links[:, 0] - 1]
    )
    for node, other in edges[(edges[:, 1] < 0) | (edges[:, 1] >= n)][:1]:
        raise NetworkError(f"line {body[node][0]}: there is no node {other + 1}, only 1 to {n}")
    nodes: Columns = dict(zip(node_fields, numbers[leading].T.tolist(), strict=True))
    weights = {"weight": links[:, 1].tolist()} if weighted else {}
    return Network(list(range(1, n + 1)), edges, nodes, weights)
