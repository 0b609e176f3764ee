import pytest

from thinkgraph.layout import read_network


@pytest.fixture
def read(tmp_path):
    """Reads a network from a file with this name and content."""

    def read(name, content, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_network(path, **options)

    return read


@pytest.fixture
def get_pairs():
    """A network's edges by the ids of their ends."""
    return lambda network: [(network.ids[a], network.ids[b]) for a, b in network.edges]
