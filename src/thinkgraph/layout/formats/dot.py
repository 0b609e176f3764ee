"""Graphviz's DOT language.

pydot takes a millisecond an edge, and doubles that with each level of braces. Hence this parser.
"""

import html
import re
from collections.abc import Iterator
from itertools import pairwise, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thinkgraph.layout.formats.directions import Direction, apply_directions
from thinkgraph.layout.network import Columns, Network, NetworkError, build_columns, format_value
from thinkgraph.table_io.missing import is_missing

MAX_DEPTH = 100
MAX_DEFAULTS = 100
MAX_EDGES = 20_000_000

_NUMBER = r"-?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)"
_TOKEN = re.compile(
    rf"""(?:\s+|//[^\n]*|/\*.*?\*/|\#[^\n]*)*+
    (?: (?P<word>[A-Za-z_\x80-\U0010ffff][\w\x80-\U0010ffff]*|{_NUMBER})
      | "(?P<string>(?:[^"\\]+|\\.)*+)"
      | (?P<mark>--|->|.|\Z) )""",
    re.VERBOSE | re.DOTALL,
)
_KEYWORDS = {"strict", "graph", "digraph", "subgraph", "node", "edge"}
_SCOPES = ("graph", "node", "edge")
_NAME = "a name"
_DIRECTIONS: dict[str, Direction] = {"forward": "directed", "back": "directed", "both": "mutual"}
Fields = dict[str, str]


def read_dot(text: str) -> Network:
    """Return the first graph in `text`. A node in a cluster gets the attribute `cluster`.

    Raises:
        NetworkError: The text is not valid DOT, or exceeds a limit.
    """
    return _Parser(text).parse_graph()


def _generate_tokens(text: str) -> Iterator[tuple[str, str, int]]:
    """Each token's kind, text and end. A mark's or keyword's kind is itself; the last is ""."""
    offset = 0
    while token := _TOKEN.match(text, offset):
        offset = token.end()
        word, string, mark = token.groups()
        if word:
            yield word.lower() if word.lower() in _KEYWORDS else _NAME, word, offset
        elif string is not None:
            yield _NAME, string.replace('\\"', '"').replace("\\\n", ""), offset
        elif mark == "<" and (end := _find_html_end(text, offset)):
            yield _NAME, _extract_html_text(text[offset : end - 1]), end
            offset = end
        else:
            yield mark, mark, offset


def _find_html_end(text: str, start: int) -> int | None:
    depth = 1
    for bracket in re.compile("[<>]").finditer(text, start):
        depth += 1 if bracket[0] == "<" else -1
        if not depth:
            return bracket.end()
    return None


def _extract_html_text(markup: str) -> str:
    """The words of an HTML label, with a space for each line break or table cell."""
    spaced = re.sub(r"</?(?:br|t[dr]|hr|vr)\b[^<>]*>", " ", markup, flags=re.IGNORECASE)
    return " ".join(html.unescape(re.sub(r"<[^<>]*>", "", spaced)).split())


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = _generate_tokens(text)
        self.kind, self.value, self.end = next(self.tokens)
        self.indices: dict[str, int] = {}
        self.nodes: list[Fields] = []
        self.ends: list[int] = []
        self.edges: list[Fields] = []
        self.subgraphs: dict[tuple[str, ...], tuple[dict[int, None], dict[str, Fields]]] = {}
        self.explicit_fields: list[Fields] = []
        self.scope: tuple[str, ...] = ()

    def parse_graph(self) -> Network:
        strict = self._accept("strict")
        directed = self._accept("digraph")
        if not directed:
            self._expect("graph")
        if self.kind == _NAME:
            self._parse_name()
        self._parse_body({"node": {}, "edge": {}}, 0)
        edges = np.array(self.ends, np.int32).reshape(-1, 2)
        if strict:
            edges = self._merge_parallel_edges(edges, directed)
        for name, fields in zip(self.indices, self.nodes, strict=True):
            if "label" in fields:
                fields["label"] = re.sub(r"\\[nlr]", " ", fields["label"]).replace("\\N", name)
        attributes = _parse_numeric_columns(self.nodes), _parse_numeric_columns(self.edges)
        network = Network(list(self.indices), edges, *attributes, directed)
        # In a digraph, `dir` only turns an arrowhead to influence the drawing.
        if directed or not (arrows := network.edge_attributes.get("dir")):
            return network
        is_reversed = np.array([arrow == "back" for arrow in arrows])
        edges[is_reversed] = edges[is_reversed, ::-1]
        return apply_directions(network, [_DIRECTIONS.get(a, "undirected") for a in arrows])

    def _merge_parallel_edges(self, edges: NDArray[np.int32], directed: bool) -> NDArray[np.int32]:
        """In a strict graph, a repeated edge adds its own attributes to the first one's."""
        first_rows: dict[tuple[int, ...], int] = {}
        for row, pair in enumerate((edges if directed else np.sort(edges)).tolist()):
            if (first := first_rows.setdefault(tuple(pair), row)) != row:
                self.edges[first] = self.edges[first] | self.explicit_fields[row]
        rows = list(first_rows.values())
        self.edges = [self.edges[row] for row in rows]
        return edges[rows]

    def _parse_body(self, outer: dict[str, Fields], depth: int) -> list[int]:
        """The statements in a pair of braces. Returns the nodes that they name."""
        if depth > MAX_DEPTH:
            raise self._build_error(f"braces are nested past the limit of {MAX_DEPTH}")
        # A subgraph that is reopened by its name still has its nodes and its defaults.
        members, own_defaults = self.subgraphs.setdefault(self.scope, ({}, {}))
        defaults = {kind: outer.get(kind, {}) | own_defaults.get(kind, {}) for kind in _SCOPES}
        self._expect("{")
        while not self._accept("}"):
            if self.kind in defaults:
                kind = self._expect(self.kind).lower()
                own_defaults[kind] = own_defaults.get(kind, {}) | self._parse_attributes()
                defaults[kind] = defaults[kind] | own_defaults[kind]
                if len(defaults[kind]) > MAX_DEFAULTS:
                    raise self._build_error(f"{kind} defaults are past the limit of {MAX_DEFAULTS}")
            elif not self._accept(";"):
                members |= dict.fromkeys(self._parse_statement(defaults, depth))
        return list(members)

    def _parse_statement(self, defaults: dict[str, Fields], depth: int) -> list[int]:
        lists_nodes = self.kind == _NAME
        groups = [self._parse_group(defaults, depth)]
        while self._accept("--") or self._accept("->"):
            groups.append(self._parse_group(defaults, depth))
        fields = self._parse_attributes()
        if len(groups) == 1:
            for node in groups[0] if lists_nodes else ():
                self.nodes[node].update(fields)
            return groups[0]
        all_fields = defaults["edge"] | fields if fields else defaults["edge"]
        for sources, targets in pairwise(groups):
            if len(self.edges) + len(sources) * len(targets) > MAX_EDGES:
                raise self._build_error(f"the edges are past the limit of {MAX_EDGES:,}")
            for pair in product(sources, targets):
                self.ends += pair
                self.edges.append(all_fields)
                self.explicit_fields.append(fields)
        return [node for group in groups for node in group]

    def _parse_group(self, defaults: dict[str, Fields], depth: int) -> list[int]:
        """One end of an edge: a subgraph, or nodes with commas between."""
        if self.kind in ("subgraph", "{"):
            title = self._parse_name() if self._accept("subgraph") and self.kind == _NAME else ""
            outer_scope, self.scope = self.scope, (*self.scope, title or f"\0{self.end}")
            members = self._parse_body(defaults, depth + 1)
            self.scope = outer_scope
            for node in members if title.startswith("cluster") else ():
                self.nodes[node].setdefault("cluster", title)
            return members
        members = []
        while not members or self._accept(","):
            name = self._parse_name()
            if self._accept("="):  # An attribute of the graph itself.
                self._parse_name()
                return []
            while self._accept(":"):  # A port.
                self._parse_name()
            if name not in self.indices:
                self.indices[name] = len(self.nodes)
                self.nodes.append(dict(defaults["node"]))
            members.append(self.indices[name])
        return members

    def _parse_attributes(self) -> Fields:
        fields = {}
        while self._accept("["):
            while not self._accept("]"):
                name = self._parse_name()
                fields[name] = self._parse_name() if self._accept("=") else "true"
                _ = self._accept(",") or self._accept(";")
        return fields

    def _parse_name(self) -> str:
        parts = [self._expect(_NAME)]
        while self._accept("+"):
            parts.append(self._expect(_NAME))
        return "".join(parts)

    def _accept(self, kind: str) -> bool:
        if self.kind != kind:
            return False
        self.kind, self.value, self.end = next(self.tokens)
        return True

    def _expect(self, kind: str) -> str:
        value = self.value
        if not self._accept(kind):
            found = format_value(value) if self.kind else "the end of the file"
            raise self._build_error(
                f"expected {kind if kind == _NAME else format_value(kind)}, not {found}"
            )
        return value

    def _build_error(self, message: str) -> NetworkError:
        line = self.text.count("\n", 0, self.end) + 1
        return NetworkError(f"line {line}: {message}")


def _parse_numeric_columns(records: list[Fields]) -> Columns:
    """DOT has only text, so a column of numbers is one whose values all read as numbers."""
    columns = build_columns(records)
    for name, values in columns.items():
        texts = {text for text in set(values) if text is not None and not is_missing(text)}
        for kind, pattern in ((int, r"0|-?[1-9][0-9]{0,14}"), (float, rf"(?!0[0-9]){_NUMBER}")):
            if texts and all(len(text) < 25 and re.fullmatch(pattern, text) for text in texts):
                numbers: dict[Any, Any] = {text: kind(text) for text in texts}
                columns[name] = list(map(numbers.get, values))
                break
    return columns
