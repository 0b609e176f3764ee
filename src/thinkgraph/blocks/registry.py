"""Discover blocks: the built-in ones, those of installed packages, and those in users' files."""

import os
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType

from thinkgraph.blocks.spec import Block

BLOCK_FILE_PREFIX = "thinkgraph_blocks_"
ENTRY_POINT_GROUP = "thinkgraph.blocks"
GROUPS = (
    "Data",
    "Tables",
    "Preparation",
    "Learners",
    "Scoring",
    "Plots",
    "Clusters",
    "Neural layers",
    "Networks",
    "Numbers",
    "Export",
)
# The blocks of these modules are used most, and come first in their groups.
_LEADING_MODULES = ("files", "samples", "scoring", "prediction", "plots", "model_io")


@dataclass
class Registry:
    """Blocks by name, with the errors that occurred while loading them."""

    blocks: dict[str, Block] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    user_modules: dict[str, Path] = field(default_factory=dict)
    """The user's block files, and the modules beside them that they import."""

    def list_in_palette_order(self) -> list[Block]:
        """Return the blocks of the user's groups, then the others in the order of `GROUPS`."""
        rank = {group: index for index, group in enumerate(GROUPS)}
        return sorted(self.blocks.values(), key=lambda block: rank.get(block.group, -1))

    def add_entry_points(self) -> None:
        """Add the modules or functions that installed packages list in `ENTRY_POINT_GROUP`."""
        from importlib.metadata import entry_points

        for entry in entry_points(group=ENTRY_POINT_GROUP):
            self._add_external(f"The package entry {entry.value}", entry.load)

    def add_files(self, files: Iterable[Path]) -> None:
        """Execute each of `files` as a module, and add its blocks. Failures go to `errors`."""
        invalidate_caches()
        for file in map(Path.resolve, files):
            name, loaded_before = _get_module_name(file), set(sys.modules)
            while self.user_modules.setdefault(name, file) != file:
                name += "_"
            self._add_external(file.name, partial(_execute_file, file, name))
            self.add_sibling_modules(sys.modules.keys() - loaded_before, [file])

    def add_sibling_modules(self, names: Iterable[str], files: Sequence[Path]) -> list[Path]:
        """Add the imported modules of `names` that lie beside `files`. Return their new sources."""
        sources = []
        for name in set(names) - self.user_modules.keys():
            source = Path(getattr(sys.modules.get(name), "__dict__", {}).get("__file__") or "/")
            roots = source.parents[: name.count(".") + 2]
            is_sibling = any(file.parent in roots for file in files)
            if is_sibling and source.suffix == ".py" and "site-packages" not in source.parts:
                self.user_modules[name] = source
                sources.append(source)
        return sources

    def unload_user_modules(self) -> None:
        """Remove `user_modules` from `sys.modules`, so that the next load reads them again."""
        for name in self.user_modules:
            sys.modules.pop(name, None)

    def add_blocks(self, source: object) -> None:
        """Add `source`, a block's function or a module. A name conflict goes to `errors`."""
        for member in vars(source).values() if isinstance(source, ModuleType) else [source]:
            block = getattr(member, "__dict__", {}).get("block")
            if isinstance(block, Block) and self.blocks.setdefault(block.name, block) is not block:
                self.errors.append(f'There is already a block "{block.name}". Rename yours.')

    def _add_external(self, label: str, load: Callable[[], object]) -> None:
        try:
            self.add_blocks(load())
        except (Exception, SystemExit) as error:
            self.errors.append(f"{label} could not be loaded.\n{format_user_traceback(error)}")


def built_in(needed: Set[str] | None = None) -> Registry:
    """Load the blocks that ship with thinkgraph.

    Args:
        needed: If given, only the modules that define these blocks are imported.

    Returns:
        A registry of every block in the imported modules.
    """
    registry, directory = Registry(), Path(__file__).with_name("catalog")
    modules = sorted(file.stem for file in directory.glob("[!_]*.py"))
    for name in dict.fromkeys([*_LEADING_MODULES, *modules]):
        if needed is None or not needed.isdisjoint(_list_function_names(directory / f"{name}.py")):
            registry.add_blocks(import_module(f"thinkgraph.blocks.catalog.{name}"))
    return registry


def load_blocks(files: Sequence[Path] = (), needed: Set[str] | None = None) -> Registry:
    """Load the built-in blocks, then those of `files`, then those of installed packages.

    Args:
        files: The user's block files.
        needed: If given, the search ends once these blocks are found, which shortens start-up.

    Returns:
        The registry. A file or package that fails to load is listed in its `errors`.
    """
    if needed is not None and not files and (subset := built_in(needed)).blocks.keys() >= needed:
        return subset
    registry = built_in()
    registry.add_files(files)
    if needed is None or not registry.blocks.keys() >= needed:
        registry.add_entry_points()
    return registry


def import_block_file(path: str | os.PathLike[str]) -> ModuleType:
    """Import a file of blocks as `--blocks` does, whatever its name.

    Args:
        path: The Python file. It can import the modules in its directory.

    Returns:
        The module.

    Raises:
        OSError: The file cannot be read. Any error that its code raises propagates too.
    """
    file = Path(path).resolve()
    name = _get_module_name(file)
    while getattr(sys.modules.get(name), "__file__", str(file)) != str(file):
        name += "_"
    return _execute_file(file, name)


def format_user_traceback(error: BaseException) -> str:
    """Return the traceback of `error` without thinkgraph's own frames."""
    report = traceback.TracebackException.from_exception(error)
    internal_prefixes = (f"{Path(__file__).parents[1]}{os.sep}", "<frozen")
    report.stack[:] = [
        frame for frame in report.stack if not frame.filename.startswith(internal_prefixes)
    ]
    return "".join(report.format()).rstrip()


def _get_module_name(file: Path) -> str:
    return BLOCK_FILE_PREFIX + file.stem.replace(".", "_")


def _list_function_names(source: Path) -> list[str]:
    return re.findall(r"\ndef (\w+)", source.read_text(encoding="utf-8"))


def _execute_file(file: Path, name: str) -> ModuleType:
    # Cached bytecode would hide an edit made within the same second, so none is written.
    code = compile(file.read_bytes(), file, "exec", dont_inherit=True)
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(file)
    sys.dont_write_bytecode, previous_setting = True, sys.dont_write_bytecode
    try:
        exec(code, vars(module))
    finally:
        sys.dont_write_bytecode = previous_setting
    return module
