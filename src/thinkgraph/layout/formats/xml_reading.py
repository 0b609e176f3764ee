"""GraphML and GEXF, read as a stream.

Both declare typed attributes and then list nodes and edges, so one reader serves both. NetworkX
takes six times as long, reorders the edges, and invents a node for an edge's mistyped end.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from xml.parsers import expat

from thinkgraph.layout.formats.directions import Direction, apply_directions, parse_direction
from thinkgraph.layout.network import (
    Network,
    NetworkError,
    build_columns,
    check_cell_count,
    format_value,
    index_edges,
    make_data_name,
)
from thinkgraph.table_io.missing import is_missing

Fields = dict[str, Any]
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_TYPES: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(["int", "integer", "long", "short", "byte"], int),
    **dict.fromkeys(["float", "double"], float),
    "boolean": lambda text: _BOOLEANS[text.strip().lower()],
}
# Keeps GEXF's positions apart from attributes named x, y or z: XML cannot hold this character.
_POSITION_PREFIX = "\0"


@dataclass
class _Key:
    """A declared attribute. One with no name holds a drawing program's own markup."""

    name: str | None
    type: str
    owner: str
    default: Any = None

    def parse_value(self, text: str) -> Any:
        if self.type not in _TYPES:
            return text
        try:
            return _TYPES[self.type](text) if text.strip() else None
        except (ValueError, KeyError):
            if is_missing(text.strip()):
                return None
            message = (
                f"{self.name} is declared as {self.type}, but has the value {format_value(text)}"
            )
            raise NetworkError(message) from None


@dataclass
class _Reader:
    parser: expat.XMLParserType
    prefix: str = ""
    """The namespace prefix of the root element, with its colon."""
    default_direction: Direction | None = None
    directions: list[Direction] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    ends: list[str] = field(default_factory=list)
    records: dict[str, list[Fields]] = field(default_factory=lambda: {"node": [], "edge": []})
    keys: dict[tuple[str, str], _Key] = field(default_factory=dict)
    # The nodes and edges that are open, since both formats can nest graphs in nodes.
    open_elements: list[tuple[str, Fields]] = field(default_factory=lambda: [("graph", {})])
    declared_owner: str = "node"
    key: _Key = field(default_factory=lambda: _Key(None, "string", "graph"))
    text: list[str] = field(default_factory=list)

    def start_root(self, tag: str, _: Fields) -> None:
        root = tag.rpartition(":")[2]
        self.prefix = tag.removesuffix(root)
        if root not in ("graphml", "gexf"):
            raise NetworkError(f"expected <graphml> or <gexf>, not {format_value(tag)}")
        self.parser.StartElementHandler = self.start_element

    def start_element(self, tag: str, attributes: Fields) -> None:
        tag = tag.removeprefix(self.prefix)
        try:
            if tag in ("node", "edge"):
                self._open_record(tag, attributes)
            else:
                self._handle_element(tag.rpartition(":")[2], attributes)
        except KeyError as missing:
            raise NetworkError(f"<{tag}> has no {missing.args[0]}") from None

    def end_element(self, tag: str) -> None:
        tag = tag.removeprefix(self.prefix)
        if tag in ("node", "edge"):
            self.open_elements.pop()
        elif tag == "data" and self.key.name:
            self.open_elements[-1][1][self.key.name] = self.key.parse_value("".join(self.text))
        elif tag == "default":
            self.key.default = self.key.parse_value("".join(self.text))
        elif tag.endswith(("NodeLabel", "EdgeLabel")) and (label := "".join(self.text).strip()):
            self.open_elements[-1][1].setdefault("label", label)
        else:
            return
        self.parser.CharacterDataHandler = None

    def _open_record(self, tag: str, attributes: Fields) -> None:
        if tag == "node":
            self.ids.append(attributes["id"])
        else:
            self.ends += (attributes["source"], attributes["target"])
            direction = None
            if len(attributes) > 2:
                name = "directed" if "directed" in attributes else "type"
                direction = parse_direction(attributes.get(name), name)
            self.directions.append(direction or self.default_direction or "undirected")
        fields: Fields = {}
        if "label" in attributes:
            fields["label"] = attributes["label"]
        if "weight" in attributes:
            fields["weight"] = _Key("weight", "double", tag).parse_value(attributes["weight"])
        self.records[tag].append(fields)
        self.open_elements.append((tag, fields))

    def _handle_element(self, tag: str, attributes: Fields) -> None:
        owner, fields = self.open_elements[-1]
        match tag:
            case "data":
                self.key = self._get_key(owner, attributes["key"])
                self._collect_text()
            case "attvalue":
                key = self._get_key(
                    owner, attributes["for"] if "for" in attributes else attributes["id"]
                )
                fields[key.name or ""] = key.parse_value(attributes["value"])
            case "position":
                for axis in (axis for axis in "xyz" if axis in attributes):
                    value = _Key(axis, "double", owner).parse_value(attributes[axis])
                    fields[_POSITION_PREFIX + axis] = value
            case "size" | "thickness" if "value" in attributes:
                fields.setdefault(tag, _Key(tag, "double", owner).parse_value(attributes["value"]))
            case "color" if attributes.keys() >= set("rgb") or "hex" in attributes:
                levels = (
                    _Key("color", "int", owner).parse_value(attributes[part]) or 0 for part in "rgb"
                )
                fields.setdefault(
                    "color", attributes.get("hex") or "#{:02x}{:02x}{:02x}".format(*levels)
                )
            case "default" | "NodeLabel" | "EdgeLabel":
                self._collect_text()
            case "key":
                name = attributes.get(
                    "attr.name", None if "yfiles.type" in attributes else attributes["id"]
                )
                self._declare_key(
                    attributes["id"],
                    name,
                    attributes.get("attr.type"),
                    attributes.get("for", "all"),
                )
            case "attributes":
                self.declared_owner = attributes.get("class", "node")
            case "attribute":
                name = attributes.get("title", attributes["id"])
                self._declare_key(
                    attributes["id"], name, attributes.get("type"), self.declared_owner
                )
            case "graph":
                default = attributes.get("edgedefault", attributes.get("defaultedgetype"))
                if self.default_direction in (None, "undirected"):
                    self.default_direction = parse_direction(default, "edgedefault")
            case "hyperedge":
                raise NetworkError("hyperedges are not read")

    def _declare_key(self, key: str, name: str | None, kind: str | None, owner: str) -> None:
        self.key = self.keys[owner, key] = _Key(name, (kind or "string").lower(), owner)

    def _get_key(self, owner: str, key: str) -> _Key:
        declared = self.keys.get((owner, key)) or self.keys.get(("all", key))
        return declared or _Key(None if owner == "graph" else key, "string", owner)

    def _collect_text(self) -> None:
        self.text = []
        self.parser.CharacterDataHandler = self.text.append

    def collect_columns(self, owner: str) -> dict[str, list[Any]]:
        records = self.records[owner]
        columns = build_columns(records)
        for key in self.keys.values():
            if key.name and key.default is not None and key.owner in (owner, "all"):
                check_cell_count(len(columns) + 1, len(records))
                columns[key.name] = [fields.get(key.name, key.default) for fields in records]
        has_positions = _POSITION_PREFIX + "x" in columns
        for axis in "xyz":
            values = columns.pop(_POSITION_PREFIX + axis, None)
            # GEXF requires z, which is 0 throughout a 2D layout.
            is_flat = axis == "z" and not any(values or ())
            if axis in columns and (values is not None or (is_flat and has_positions)):
                columns[make_data_name(axis, columns)] = columns.pop(axis)
            if values is not None and not is_flat:
                columns[axis] = values
        return columns


def read_xml(text: str) -> Network:
    """Return the network in a GraphML or GEXF document, or raise NetworkError with the line."""
    parser = expat.ParserCreate()
    reader = _Reader(parser)
    parser.buffer_text = True
    parser.StartElementHandler = reader.start_root
    parser.EndElementHandler = reader.end_element
    parser.EntityDeclHandler = _reject_entity
    document = text.lstrip()
    skipped = text.count("\n", 0, len(text) - len(document))
    try:
        parser.Parse(document, True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        raise NetworkError(f"line {error.lineno + skipped}: malformed XML: {cause}") from None
    except NetworkError as error:
        raise NetworkError(f"line {parser.CurrentLineNumber + skipped}: {error}") from None
    edges = index_edges(reader.ids, reader.ends)
    columns = map(reader.collect_columns, ("node", "edge"))
    is_directed = reader.default_direction in ("directed", "mutual")
    network = Network(reader.ids, edges, next(columns), next(columns), is_directed)
    return apply_directions(network, reader.directions)


def _reject_entity(*_: object) -> None:
    raise NetworkError("declared entities are not read, as they can expand without limit")
