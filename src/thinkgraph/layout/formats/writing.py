"""Write a network in the format that a file's suffix names."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path

from thinkgraph.layout.formats.json_files import serialize_json
from thinkgraph.layout.formats.xml_writing import serialize_gexf, serialize_graphml
from thinkgraph.layout.network import Network, NetworkError
from thinkgraph.table_io.atomic import replace_atomically


def _serialize_csv(network: Network) -> Iterator[str]:
    from thinkgraph.layout.formats.node_tables import serialize_node_table

    yield serialize_node_table(network)


_WRITERS = {
    ".json": serialize_json,
    ".csv": _serialize_csv,
    ".graphml": serialize_graphml,
    ".gexf": serialize_gexf,
}
WRITE_SUFFIXES = tuple(_WRITERS)


def write_network(network: Network, path: str | PathLike[str]) -> None:
    """Write a network atomically.

    Args:
        network: The network.
        path: A file whose suffix names node-link JSON, a CSV table of the nodes, GraphML or GEXF.

    Raises:
        NetworkError: The suffix is unknown, or the format cannot hold the ids or an attribute.
    """
    path = Path(path)
    writer = _WRITERS.get(path.suffix.lower())
    if writer is None:
        raise NetworkError(f"{path}: the name must end in one of {', '.join(WRITE_SUFFIXES)}")
    with (
        replace_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        file.writelines(writer(network))
