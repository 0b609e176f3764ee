"""Pajek's .net files.

NetworkX reads only the first section of edges as such, so it misreads a file that has both *Arcs
and *Edges. It also rejects *Edgeslist, two-mode networks and vertices that have no line.
"""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from thinkgraph.layout.formats.directions import Direction, apply_directions
from thinkgraph.layout.limits import MAX_NODES, check_limit
from thinkgraph.layout.network import (
    AXES,
    Columns,
    Network,
    NetworkError,
    build_columns,
    check_cell_count,
    format_value,
)
from thinkgraph.table_io.missing import is_missing

_TOKEN = re.compile(r'"((?:[^"\\]|\\.)*+)"|(\S+)')
_EDGE_SECTIONS = ("*arcs", "*edges", "*arcslist", "*edgeslist", "*matrix")


def read_pajek(text: str) -> Network:
    """Return the first network in Pajek text. Labels become the ids if every node has its own.

    Raises:
        NetworkError: A line is invalid. The message names it.
    """
    parser = _Parser()
    for number, line in enumerate(text.split("\n"), 1):
        tokens = [word or quoted.replace('\\"', '"') for quoted, word in _TOKEN.findall(line)]
        if not tokens or line.lstrip().startswith("%"):
            continue
        try:
            if not parser.parse_line(tokens):
                break
        except NetworkError as error:
            raise NetworkError(f"line {number}: {error}") from None
    return parser.build_network()


class _Parser:
    def __init__(self) -> None:
        self.section = ""
        self.node_count: int | None = None
        self.first_mode_count = 0
        self.matrix_row = 0
        self.nodes: dict[int, dict[str, Any]] = {}
        self.ends: list[int] = []
        self.weights: list[float | None] = []
        self.directions: list[Direction] = []

    def parse_line(self, tokens: list[str]) -> bool:
        """Return False where the network has ended, in a project file that holds more."""
        if tokens[0].startswith("*"):
            self.section, self.matrix_row = tokens[0].lower(), 0
            if self.node_count is not None:
                return self.section in _EDGE_SECTIONS
            if self.section == "*vertices":
                self._parse_counts(tokens[1:3])
        elif self.node_count is None:
            raise NetworkError(f"expected *Vertices, not {format_value(' '.join(tokens))}")
        elif self.section == "*vertices":
            self._parse_vertex(tokens)
        elif self.section == "*matrix":
            self.matrix_row += 1
            for column, weight in enumerate(map(_parse_weight, tokens), self.first_mode_count + 1):
                if weight:
                    self._add_edge(str(self.matrix_row), str(column), weight)
        elif self.section.endswith("list"):
            for target in tokens[1:]:
                self._add_edge(tokens[0], target, None)
        elif len(tokens) < 2:
            raise NetworkError(f"an edge needs a source and a target, not {format_value(tokens)}")
        else:
            # Drawing options come in pairs, after the weight if there is one.
            has_weight = len(tokens) > 2 and (len(tokens) % 2 or not tokens[2].isalpha())
            self._add_edge(tokens[0], tokens[1], _parse_weight(tokens[2]) if has_weight else None)
        return True

    def _parse_counts(self, tokens: list[str]) -> None:
        if not tokens or not all(re.fullmatch(r"[0-9]{1,18}", token) for token in tokens):
            raise NetworkError(f"expected the number of vertices, not {format_value(tokens)}")
        self.node_count, self.first_mode_count = int(tokens[0]), int([*tokens, "0"][1])
        check_limit("nodes", self.node_count, MAX_NODES)

    def _parse_vertex(self, tokens: list[str]) -> None:
        fields: dict[str, Any] = {"label": tokens[1]} if len(tokens) > 1 else {}
        with suppress(ValueError):
            for axis, token in zip(AXES, tokens[2:], strict=False):
                fields[axis] = float(token)
        if "ic" in tokens[2:-1]:
            fields["color"] = tokens[tokens.index("ic", 2) + 1]
        self.nodes[self._get_index(tokens[0])] = fields

    def _add_edge(self, source: str, target: str, weight: float | None) -> None:
        self.ends += (self._get_index(source), self._get_index(target))
        self.weights.append(weight)
        is_two_mode_matrix = self.section == "*matrix" and self.first_mode_count
        is_undirected = self.section.startswith("*edges") or is_two_mode_matrix
        self.directions.append("undirected" if is_undirected else "directed")

    def _get_index(self, token: str) -> int:
        if not re.fullmatch(r"[0-9]{1,18}", token) or not 0 < int(token) <= (self.node_count or 0):
            raise NetworkError(
                f"there is no node {format_value(token)}, only 1 to {self.node_count}"
            )
        return int(token) - 1

    def build_network(self) -> Network:
        if (count := self.node_count) is None:
            raise NetworkError("the file has no *Vertices line")
        check_cell_count(5 * bool(self.nodes), count)
        nodes = build_columns([self.nodes.get(i, {}) for i in range(count * bool(self.nodes))])
        # NetworkX writes 0 0 for a node that has no position.
        if all(len(set(nodes.get(axis, ()))) < 2 for axis in AXES):
            nodes = {name: values for name, values in nodes.items() if name not in AXES}
        if self.first_mode_count:
            nodes["bipartite"] = [int(index >= self.first_mode_count) for index in range(count)]
        weights: Columns = {"weight": self.weights} if set(self.weights) - {None} else {}
        edges = np.array(self.ends, np.int32).reshape(-1, 2)
        network = Network(list(range(1, count + 1)), edges, nodes, weights)
        if len(set(nodes.get("label", ())) - {None}) == count > 0:
            network = replace(network, ids=nodes.pop("label"))
        return apply_directions(network, self.directions)


def _parse_weight(token: str) -> float | None:
    try:
        return float(token)
    except ValueError:
        if is_missing(token):
            return None
        raise NetworkError(f"the weight {format_value(token)} is not a number") from None
