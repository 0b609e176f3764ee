"""Export a flow as a Python script that imports thinkgraph and calls the blocks.

Text from a flow reaches the script only as a string literal or a sanitized variable name.
"""

import keyword
import os
import re
import sys
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from unicodedata import normalize

from thinkgraph.blocks.registry import BLOCK_FILE_PREFIX
from thinkgraph.blocks.spec import Block
from thinkgraph.flows.format import FlowError
from thinkgraph.flows.keys import CacheKeys
from thinkgraph.flows.plan import Plan, Step, Wire

_LINE_LENGTH = 100
_INDENT = "    "
_DOCSTRING = '"""A flow, exported from thinkgraph. Run it with the Python that has thinkgraph."""\n'
_FIND_PATH = '''def find_path(*candidates: Path) -> Path:
    """Return the first candidate that exists, or else the first."""
    return next((path for path in candidates if path.exists()), candidates[0])
'''
_ENTRY_POINT = """if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data-directory",
        type=Path,
        default={default},
        help="the directory of the flow's files (default: %(default)s)",
    )
    main(parser.parse_args().data_directory)
"""
_RESERVED_NAMES = (
    *("argparse", "data_directory", "find_path", "import_block_file", "main", "print_result"),
    *("print", "HERE", "Path", "Table"),
)


def export_script(
    plan: Plan,
    flow_directory: Path,
    user_modules: Mapping[str, Path] | None = None,
    script_directory: Path | None = None,
) -> str:
    """Return the source of a script that gives the flow's results.

    Args:
        plan: The flow to export.
        flow_directory: The directory that the flow's paths are relative to.
        user_modules: `Registry.user_modules`, if the flow uses blocks from the user's files.
        script_directory: Where the script will be saved, if known. The script looks for files
            in that directory relative to itself first, and for others at their present path first.

    Raises:
        FlowError: The plan has problems, or an input file does not exist.
    """
    if problems := plan.problems or CacheKeys(plan).problems:
        raise FlowError(*problems)
    script_directory = script_directory and script_directory.resolve()
    writer = _ScriptWriter(plan, flow_directory.resolve(), user_modules or {}, script_directory)
    return writer.format_script()


class _ScriptWriter:
    def __init__(
        self,
        plan: Plan,
        flow_directory: Path,
        user_modules: Mapping[str, Path],
        script_directory: Path | None,
    ) -> None:
        self.steps = list(plan.steps.values())
        self.sinks = set(plan.find_sinks())
        self.user_modules = user_modules
        self.script_directory = script_directory
        self.input_paths = [p for step in self.steps for p in step.get_paths("read_path").values()]
        self.data_directory = _choose_data_directory(flow_directory, self.input_paths)
        self.used_names = set(_RESERVED_NAMES)
        self.imports: dict[str, set[str]] = defaultdict(set)
        self.block_files: dict[Path, str] = {}
        self.variables: dict[Wire, str] = {}

    def format_script(self) -> str:
        # Functions are named before variables, so that no variable shadows one.
        blocks = {step.block.name: step.block for step in self.steps}
        functions = {name: self._import_block(block) for name, block in blocks.items()}
        body = [
            _format_call(f"{variable} = import_block_file", [self._format_lookup(file, file.name)])
            for file, variable in self.block_files.items()
        ]
        for step in self.steps:
            body += self._format_step(step, functions[step.block.name])
        imports = [
            _format_import(module, sorted(names)) for module, names in sorted(self.imports.items())
        ]
        header = [
            _DOCSTRING,
            "import argparse\nfrom pathlib import Path\n",
            *filter(None, ["".join(imports)]),
            "HERE = Path(__file__).resolve().parent\n",
        ]
        main = "def main(data_directory: Path) -> None:\n" + "".join(body or [f"{_INDENT}pass\n"])
        entry_point = _ENTRY_POINT.format(default=self._format_default_directory())
        return "\n\n".join(["\n".join(header), main, _FIND_PATH, entry_point])

    def _import_block(self, block: Block) -> str:
        """Record the import that `block` needs, and return the expression for its function."""
        for module, file in self.user_modules.items():
            if block.is_built_in or not module.startswith(BLOCK_FILE_PREFIX):
                continue
            for name, member in getattr(sys.modules.get(module), "__dict__", {}).items():
                if getattr(member, "__dict__", {}).get("block") is block:
                    self.imports["thinkgraph.blocks"].add("import_block_file")
                    if file not in self.block_files:
                        self.block_files[file] = self._create_variable(file.stem, "_blocks")
                    return f"{self.block_files[file]}.{name}"
        module = "thinkgraph.blocks" if block.is_built_in else block.function.__module__
        name = self._create_variable(block.name, "_block")
        self.imports[module].add(name if name == block.name else f"{block.name} as {name}")
        return name

    def _format_step(self, step: Step, function: str) -> list[str]:
        block, lines = step.block, []
        for directory in sorted({path.parent for path in step.get_paths("write_path").values()}):
            if directory != self.data_directory:
                expression = self._format_value(directory)
                lines.append(_format_call(f"({expression}).mkdir", ["parents=True, exist_ok=True"]))
        takes_frames = any(port.is_frame for port in block.inputs.values())
        arguments, inputs = [], []
        for port, wires in step.wires.items():
            names = [self.variables[wire] for wire in wires]
            inputs += names
            joined = ", ".join(
                name + ".frame.clone()" * block.inputs[port].is_frame for name in names
            )
            arguments.append(
                f"{port}=[{joined}]" if block.inputs[port].many else f"{port}={joined}"
            )
        arguments += [f"{name}={self._format_value(value)}" for name, value in step.params.items()]
        labels = {
            p: step.id if len(block.outputs) == 1 else f"{step.id}.{p}" for p in block.outputs
        }
        outputs = {port: self._create_variable(labels[port], "_result") for port in block.outputs}
        lines.append(_format_call(f"{', '.join(outputs.values())} = {function}", arguments))
        for port, variable in outputs.items():
            self.variables[Wire(step.id, port)] = variable
            output = block.outputs[port]
            if output.is_frame or (takes_frames and output.type == "table"):
                table = f"Table({variable})" if output.is_frame else variable
                if output.is_frame:
                    self.imports["thinkgraph.blocks"].add("Table")
                lineage = [_format_string(block.name), f"[{', '.join(inputs)}]"]
                lines.append(_format_call(f"{variable} = {table}.returned_by", lineage))
            if step.id in self.sinks or output.type == "scores":
                self.imports["thinkgraph.blocks"].add("print_result")
                lines.append(_format_call("print_result", [_format_string(labels[port]), variable]))
            elif output.type in ("table", "model", "network") and _has_data_notes(step):
                lines.append(_format_call("print", [_format_string(f"{labels[port]}:"), variable]))
        return lines

    def _create_variable(self, text: str, suffix: str) -> str:
        """Reserve an identifier that resembles `text`, with `suffix` if that one is taken."""
        # Python compares identifiers in this normal form.
        characters = (c if f"_{c}".isidentifier() else "_" for c in normalize("NFKC", text))
        stem = re.sub("_+", "_", "".join(characters)).strip("_")
        name = stem = stem if stem.isidentifier() else f"node_{stem}"
        attempt = 0
        while name in self.used_names or keyword.iskeyword(name):
            attempt += 1
            name = f"{stem}{suffix}{attempt if attempt > 1 else ''}"
        self.used_names.add(name)
        return name

    def _format_value(self, value: Any) -> str:
        match value:
            case Path() if value.is_relative_to(self.data_directory):
                return _format_child("data_directory", value.relative_to(self.data_directory))
            case Path():
                return f"Path({_format_string(str(value))})"
            case str():
                return _format_string(value)
            case dict():
                pairs = (": ".join(map(self._format_value, pair)) for pair in value.items())
                return f"{{{', '.join(pairs)}}}"
            case list() | tuple():
                return f"[{', '.join(map(self._format_value, value))}]"
        return repr(value)

    def _format_default_directory(self) -> str:
        """The expression for the directory that holds the first input file when the script runs."""
        for path in self.input_paths:
            if path.is_relative_to(self.data_directory):
                relative = path.relative_to(self.data_directory)
                return self._format_lookup(path, relative) + ".parent" * len(relative.parts)
        return self._format_lookup(self.data_directory, "")

    def _format_lookup(self, path: Path, fallback: Path | str) -> str:
        """The expression that finds `path`, also as `fallback` in the script's directory."""
        absolute = f"Path({_format_string(str(path))})"
        if self.script_directory and path.is_relative_to(self.script_directory):
            relative = _format_child("HERE", path.relative_to(self.script_directory))
            return f"find_path({relative}, {absolute})"
        return f"find_path({absolute}, {_format_child('HERE', Path(fallback))})"


def _has_data_notes(step: Step) -> bool:
    """Whether `step` reads, fits or predicts. Its notes then tell how it treated the data."""
    return bool(step.get_paths("read_path") or step.wires.keys() & {"learner", "model"})


def _choose_data_directory(flow_directory: Path, input_paths: list[Path]) -> Path:
    """The flow's directory, unless every input is outside it: then their common ancestor."""
    if not input_paths or any(path.is_relative_to(flow_directory) for path in input_paths):
        return flow_directory
    on_first_drive = [path.parent for path in input_paths if path.anchor == input_paths[0].anchor]
    return Path(os.path.commonpath(on_first_drive))


def _format_child(parent: str, relative: Path) -> str:
    return f"{parent} / {_format_string(relative.as_posix())}" if relative.parts else parent


def _format_string(text: str) -> str:
    return repr(text) if '"' in text or "'" in text else f'"{repr(text)[1:-1]}"'


def _format_call(function: str, arguments: list[str], indent: str = _INDENT) -> str:
    """A call on one line if it fits, or else with one line for each argument."""
    line = f"{indent}{function}({', '.join(arguments)})"
    if len(line) <= _LINE_LENGTH:
        return f"{line}\n"
    lines = "".join(f"{indent}{_INDENT}{argument},\n" for argument in arguments)
    return f"{indent}{function}(\n{lines}{indent})\n"


def _format_import(module: str, names: list[str]) -> str:
    line = f"from {module} import {', '.join(names)}"
    too_long = len(line) > _LINE_LENGTH
    return _format_call(f"from {module} import ", names, "") if too_long else f"{line}\n"
