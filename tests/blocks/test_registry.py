import re
from pathlib import Path
from pkgutil import iter_modules

import thinkgraph.blocks
from tests.flows.building import save_blocks
from thinkgraph.blocks.registry import built_in, load_blocks

SOURCE = "@block\ndef {}() -> Number:\n    return 1\n"


def test_a_package_offers_blocks_through_an_entry_point(tmp_path, monkeypatch):
    save_blocks(tmp_path, SOURCE.format("plugged"), "a_plugin.py")
    (record := tmp_path / "a_plugin-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: a-plugin\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[thinkgraph.blocks]\na = a_plugin\nb = is_missing\n")
    monkeypatch.syspath_prepend(tmp_path)
    registry = load_blocks(needed={"plugged"})
    assert registry.list_in_palette_order()[0].name == "plugged"
    assert "is_missing could not be loaded" in registry.errors[0]


def test_a_file_cannot_replace_a_built_in_block(tmp_path):
    registry = load_blocks([save_blocks(tmp_path, SOURCE.format("add"))], needed=set())
    assert registry.blocks["add"].is_built_in
    assert registry.errors == ['There is already a block "add". Rename yours.']


def test_each_block_is_found_without_loading_all_the_others():
    all_blocks = load_blocks().blocks
    for name, block in all_blocks.items():
        subset = load_blocks(needed={name}).blocks
        assert subset[name] is block
        assert len(subset) < len(all_blocks) / 2


def test_every_built_in_block_imports_from_the_package_with_its_types():
    blocks = built_in().blocks
    # Importing a submodule would replace a block of the same name.
    assert not blocks.keys() & {module.name for module in iter_modules(thinkgraph.blocks.__path__)}
    typed_modules = re.findall(
        r"from (\S+) import \*", Path(thinkgraph.blocks.__file__).read_text()
    )
    for name, block in blocks.items():
        assert getattr(thinkgraph.blocks, name) is block.function
        assert block.function.__module__ in typed_modules
    assert blocks.keys() <= set(dir(thinkgraph.blocks))
    assert not hasattr(thinkgraph.blocks, "no_such_block")
