"""A run never destroys a file's content unless a flow wrote that content."""

import pytest

from tests.flows.building import make_copying_nodes, make_node, save_blocks, save_flow
from thinkgraph.flows import FlowError, run_flow


@pytest.fixture
def flow_file(tmp_path):
    (tmp_path / "in.csv").write_text("a\n1\n")
    return save_flow(tmp_path, *make_copying_nodes())


def read_trash(directory):
    return {path.name: path.read_text() for path in directory.glob(".trash/*")}


def test_each_version_of_a_users_file_is_kept_and_reported(flow_file, tmp_path, caplog):
    for content in ("first", "edited"):
        (tmp_path / "out.csv").write_text(content)
        run_flow(flow_file)
        assert (tmp_path / "out.csv").read_text(encoding="utf-8-sig") == "a\n1\n"
    assert read_trash(tmp_path) == {"out.csv": "first", "out (2).csv": "edited"}
    assert "out (2).csv" in caplog.messages[-1]


@pytest.mark.parametrize("cache", [True, False])
def test_a_flows_own_output_is_replaced_without_a_backup(flow_file, tmp_path, cache):
    run_flow(flow_file, cache=cache)
    (tmp_path / "in.csv").write_text("a\n2\n")
    run_flow(flow_file, cache=cache)
    assert (tmp_path / "out.csv").read_text().endswith("2\n")
    assert not (tmp_path / ".trash").exists()


def test_a_file_outside_the_flows_directory_is_kept_beside_itself(flow_file, tmp_path_factory):
    output = tmp_path_factory.mktemp("outside") / "out.csv"
    output.write_text("original")
    run_flow(flow_file, params={"copy.path": output})
    assert read_trash(output.parent) == {"out.csv": "original"}


def test_a_trash_that_is_a_symbolic_link_stops_the_write(flow_file, tmp_path):
    (tmp_path / "out.csv").write_text("original")
    (tmp_path / "target").mkdir()
    (tmp_path / ".trash").symlink_to("target")
    with pytest.raises(FlowError, match="is a link"):
        run_flow(flow_file)
    assert (tmp_path / "out.csv").read_text() == "original"
    assert not any((tmp_path / "target").iterdir())


@pytest.mark.parametrize(("text", "trash"), [("", {}), (" more", {"log.txt": "original"})])
def test_a_failing_block_leaves_a_backup_only_if_it_changed_the_file(tmp_path, text, trash):
    source = """
        from pathlib import Path

        @block
        def append_and_fail(path: WritePath, text: str) -> Path:
            with path.open("a") as file:
                file.write(text)
            raise BlockError("failed")
        """
    (log := tmp_path / "log.txt").write_text("original")
    path = save_flow(tmp_path, make_node("a", "append_and_fail", path="log.txt", text=text))
    with pytest.raises(FlowError, match="a: failed"):
        run_flow(path, blocks=[save_blocks(tmp_path, source)])
    assert (log.read_text(), read_trash(tmp_path)) == (f"original{text}", trash)
