"""Networks from and to files."""

from thinkgraph.layout.formats.reading import read_network
from thinkgraph.layout.formats.writing import WRITE_SUFFIXES, write_network

__all__ = ["WRITE_SUFFIXES", "read_network", "write_network"]
