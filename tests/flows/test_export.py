import shutil
import subprocess
import sys

import pytest

from tests.flows.building import (
    make_arithmetic_nodes,
    make_copying_nodes,
    make_node,
    make_scoring_nodes,
    plan_nodes,
    save_blocks,
    save_flow,
)
from tests.flows.scripts import run_script
from thinkgraph.flows.export import export_script


@pytest.fixture
def export_nodes(cli, tmp_path):
    def export(*nodes, options=()):
        script = tmp_path / "script.py"
        process = cli("export", save_flow(tmp_path, *nodes), "-o", script, *options)
        assert process.returncode == 0, process.stderr
        return script

    return export


def test_a_script_calls_the_blocks(export_nodes):
    script = export_nodes(*make_arithmetic_nodes())
    assert "from thinkgraph.blocks import add, multiply, number" in script.read_text()
    assert run_script(script) == "product: 15\n"


def test_users_text_stays_text(export_nodes, tmp_path):
    ids = [
        '"""\nraise SystemExit(9)#',
        "class",
        "1",
        "add",
        "print_result",
        "data_directory",
        "ü",
        "ü'",
        "ﬁ",
        "fi",
    ]
    name = 'it\'s "x" \\n.csv'
    (tmp_path / name).write_text('"a\'\'\'""b"\n1\n')
    numbers = [make_node(id, "number", value=index) for index, id in enumerate(ids)]
    printed = run_script(
        export_nodes(*numbers, *make_arithmetic_nodes(), *make_copying_nodes(name, "new/out.csv"))
    )
    assert all(f"{id}: {index}\n" in printed for index, id in enumerate(ids))
    assert "a'''" in (tmp_path / "new" / "out.csv").read_text()


def test_a_script_moves_with_its_data(export_nodes, tmp_path):
    (tmp_path / "in.csv").write_text("Sales\n\nday;price\n31.12.2025;1,5\n01.02.2026;2,5\n")
    export_nodes(*make_copying_nodes())
    (moved := tmp_path / "moved").mkdir()
    for name in ("in.csv", "script.py"):
        (tmp_path / name).rename(moved / name)
    run_script(moved / "script.py")
    assert (moved / "out.csv").read_text().endswith("2026-02-01,2.5\n")


def test_the_users_blocks_are_imported_with_their_modules(export_nodes, tmp_path):
    (tmp_path / "pricing.py").write_text(
        "import time\nRATES = {}\nRATES['vat'] = 2\n\n"
        "def scale(x):\n    return x * RATES['vat'] * bool(time.time())\n"
    )
    source = """
        import thinkgraph.blocks
        from datetime import time
        from pricing import scale as taxed

        def scale(x):
            return x + time(5).hour

        @thinkgraph.blocks.block(
            title="Price",
        )
        def price(a: Number, rounded: bool = False) -> Number:
            from thinkgraph.blocks import note

            note("é")
            return sum(taxed(scale(a)) for a in [a])

        if __name__ == "__main__":
            raise SystemExit(9)
        """
    nodes = [make_arithmetic_nodes()[0], make_node("price", "price", {"a": "two.value"})]
    blocks = save_blocks(tmp_path, source, "my-blocks.v2.py")
    script = export_nodes(*nodes, options=["--blocks", blocks])
    assert run_script(script) == "price: 14\n"


def test_a_script_is_short_and_has_no_undefined_or_unused_names(export_nodes, tmp_path):
    (tmp_path / "in.csv").write_text("a,b\n1,2\n")
    script = export_nodes(*make_scoring_nodes("in.csv", "b"))
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--select", "F821,F401", script]
    assert subprocess.run(command).returncode == 0
    assert len(script.read_text().splitlines()) < 50
    assert "dependencies" not in script.read_text()


def test_export_overwrites_neither_the_flow_nor_its_blocks(cli, tmp_path):
    flow, blocks = save_flow(tmp_path, *make_arithmetic_nodes()), save_blocks(tmp_path, "")
    for target in (flow, blocks):
        before = target.read_bytes()
        assert cli("export", flow, "--blocks", blocks, "-o", target).returncode == 2
        assert target.read_bytes() == before


def test_blocks_on_plain_numbers_and_frames_export_with_the_same_result(
    cli, export_nodes, tmp_path
):
    source = """
        import polars as pl

        @block
        def repeated(table: pl.DataFrame, times: int, more: int) -> pl.DataFrame:
            return pl.concat([table] * (times + more))

        @block
        def height(table: pl.DataFrame) -> float:
            return table.height
        """
    (tmp_path / "in.csv").write_text("a\n1\n")
    nodes = [
        make_arithmetic_nodes()[0],
        make_copying_nodes()[0],
        make_node(
            "many", "repeated", {"table": "data.table", "times": "two.value"}, times=9, more=1
        ),
        make_node("rows", "height", {"table": "many.table"}),
    ]
    options = ["--blocks", save_blocks(tmp_path, source)]
    assert run_script(export_nodes(*nodes, options=options)).endswith("rows: 3\n")
    assert '"value": 3' in cli("run", tmp_path / "test.flow.json", "--json", *options).stdout


def test_a_script_reads_another_directorys_file_by_column_name(export_nodes, tmp_path):
    (tmp_path / "in.csv").write_text("a,b\n1,2\n")
    script = export_nodes(*make_copying_nodes())
    (other := tmp_path / "other").mkdir()
    (other / "in.csv").write_text("b,a\n3,4\n")
    run_script(script, "--data-directory", other)
    assert (other / "out.csv").read_text(encoding="utf-8-sig") == "b,a\n3,4\n"
    assert not (tmp_path / "out.csv").exists()


def test_a_downloaded_script_prefers_the_flows_directory_to_its_own(tmp_path):
    flows, downloads = tmp_path / "flows", tmp_path / "downloads"
    for directory in (flows, downloads):
        (directory / "raw").mkdir(parents=True)
        (directory / "raw" / "in.csv").write_text(f"source\n{directory.name}\n")
    script = downloads / "script.py"
    script.write_text(export_script(plan_nodes(flows, make_copying_nodes("raw/in.csv")[0]), flows))
    assert "flows" in run_script(script)
    shutil.rmtree(flows)
    assert "downloads" in run_script(script)


def test_the_data_directory_applies_to_inputs_outside_the_flows_directory(tmp_path):
    for name in ("flows", "old", "new"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "in.csv").write_text(f"source\n{name}\n")
    plan = plan_nodes(tmp_path / "flows", make_copying_nodes("../old/in.csv")[0])
    (script := tmp_path / "script.py").write_text(export_script(plan, tmp_path / "flows"))
    assert "new" in run_script(script, "--data-directory", tmp_path / "new")
