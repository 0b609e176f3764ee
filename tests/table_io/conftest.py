import pytest

from thinkgraph.blocks.catalog.files import read_table


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Saves text or bytes and reads them."""
    directory = tmp_path_factory.mktemp("tables")

    def read_saved(content, name="table.csv", **params):
        path = directory / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **params).frame

    return read_saved


@pytest.fixture(scope="session")
def read_column(read):
    """The values that some cells are read as, in a table whose other column tells nothing."""

    def read_cells(cells, separator=",", **params):
        lines = [f'{row}{separator}"{cell}"' for row, cell in enumerate(cells)]
        return read("\n".join([f"id{separator}value", *lines]), **params)["value"]

    return read_cells
