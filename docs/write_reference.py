"""Write docs/blocks.md and docs/api.md from signatures and docstrings."""

import ast
import inspect
import json
import re
import sys
from functools import cache, reduce
from importlib import import_module
from itertools import groupby, pairwise
from pathlib import Path
from textwrap import dedent

from thinkgraph.blocks.registry import built_in
from thinkgraph.blocks.spec import parse_docstring

BLOCKS_INTRODUCTION = """\
# Block reference

Each block's ports and params, as a [flow](flows.md) names them. A port shows its type after a
colon where that differs from its name. In Python, they are the arguments of the function that
`thinkgraph.blocks` has under the block's name. `python docs/write_reference.py` writes this page.
"""
API_INTRODUCTION = """\
# Python API reference

The public names of each package. `thinkgraph.blocks` also has a function for each block in the
[block reference](blocks.md). `python docs/write_reference.py` writes this page.
"""
PACKAGES = ("thinkgraph", "thinkgraph.blocks", "thinkgraph.flows", "thinkgraph.layout")
LINE_LENGTH = 100


def format_block_reference():
    blocks = built_in().list_in_palette_order()
    groups = {name: list(members) for name, members in groupby(blocks, lambda block: block.group)}
    index = [
        f"| {name} | {', '.join(f'[{block.name}](#{block.name})' for block in members)} |"
        for name, members in groups.items()
    ]
    parts = [BLOCKS_INTRODUCTION, "\n".join(["| Group | Blocks |", "|---|---|", *index, ""])]
    for name, members in groups.items():
        parts += [f"## {name}\n", *map(format_block, members)]
    return "\n".join(parts)


def format_block(block):
    extra = f" Needs the `[{block.extra}]` extra." if block.extra else ""
    inputs = ", ".join(map(format_port, block.inputs.values()))
    outputs = ", ".join(map(format_port, block.outputs.values()))
    ports = f"Takes {inputs}. Gives {outputs}." if inputs else f"Gives {outputs}."
    lines = [f"### {block.name}", "", f"{block.help}{extra}", "", ports, ""]
    if block.params:
        lines += ["| Param | Values | Default | Meaning |", "|---|---|---|---|"]
        lines += [*map(format_param, block.params.values()), ""]
    return "\n".join(lines)


def format_port(port):
    label = f"`{port.name}`" + ("" if port.name == port.type else f": {port.type}")
    return label + " (several)" * port.many + " (optional)" * (not port.required)


def format_param(param):
    values = ", ".join(f"`{value}`" for value in param.choices or param.suffixes)
    values = values or param.kind.replace("read_", "").replace("write_", "")
    if param.name != "seed":
        bounds = {"≥": param.low, "≤": param.high}
        values += "".join(
            f" {sign} {bound:,}" for sign, bound in bounds.items() if bound is not None
        )
    default = "required" if param.required else f"`{json.dumps(param.default, default=str)}`"
    cells = (f"`{param.name}`", values, default, param.help)
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def format_api_reference():
    index, sections = ["| Package | Names |", "|---|---|"], []
    for package in map(import_module, PACKAGES):
        members = {name: getattr(package, name) for name in sorted(package.__all__, key=str.lower)}
        prefix = package.__name__.replace(".", "")
        # GitHub numbers the second of two headings that differ only in letter case.
        links = (
            f"[{name}](#{prefix}{name.lower()}{'-1' * (name.lower() == previous.lower())})"
            for previous, name in pairwise(["", *members])
        )
        index.append(f"| `{package.__name__}` | {', '.join(links)} |")
        sections.append(f"## {package.__name__}")
        for name, member in members.items():
            sections.append(f"### {package.__name__}.{name}")
            if inspect.isclass(member):
                sections += format_class(member, members.values())
            elif inspect.isfunction(member):
                sections += format_function(name, find_definition(inspect.unwrap(member)))
            else:
                sections += format_alias(name, member)
    return "\n\n".join([API_INTRODUCTION.strip(), "\n".join(index), *sections]) + "\n"


def format_class(cls, public_members):
    """Include what `cls` inherits from private bases. A public base has its own section."""
    public_bases = [base for base in cls.__mro__[1:] if any(base is m for m in public_members)]
    owners = [
        owner
        for owner in cls.__mro__
        if owner.__module__.startswith("thinkgraph.")
        and not any(issubclass(base, owner) for base in public_bases)
    ]
    statements = [statement for owner in owners for statement in find_definition(owner).body]
    methods = {}
    for owner in owners:
        for statement in reversed(find_definition(owner).body):
            is_method = isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef)
            if is_method and (statement.name == "__init__" or ast.get_docstring(statement)):
                methods.setdefault(statement.name, statement)
    parts = []
    if constructor := methods.get("__init__"):
        parts += format_function(cls.__name__, constructor)
    parts += format_docstring(ast.get_docstring(find_definition(cls)))
    builtin_errors = [base for base in cls.__bases__ if base.__module__ == "builtins"]
    if bases := public_bases[:1] or (issubclass(cls, BaseException) and builtin_errors):
        parts.append(f"Subclass of {', '.join(f'`{base.__name__}`' for base in bases)}.")
    fields = [
        f"`{statement.target.id}: {ast.unparse(statement.annotation)}`"
        for statement in statements
        if isinstance(statement, ast.AnnAssign) and not statement.target.id.startswith("_")
    ]
    if fields and not constructor:
        parts.append(f"Fields: {', '.join(fields)}.")
    for name, method in sorted(methods.items()):
        if not name.startswith("_"):
            parts += [f"#### {cls.__name__}.{name}", *format_function(name, method)]
    return parts


def format_function(name, definition):
    result = ast.unparse(definition.returns) if definition.returns else "Any"
    if any("property" in ast.unparse(decorator) for decorator in definition.decorator_list):
        signature = f"{name}: {result}"
    else:
        parameters = split_parameters(definition.args)
        start = f"{'async ' * isinstance(definition, ast.AsyncFunctionDef)}{name}("
        end = ")" if definition.name == "__init__" else f") -> {result}"
        signature = start + ", ".join(parameters) + end
        if len(signature) > LINE_LENGTH:
            signature = "\n".join([start, *(f"    {text}," for text in parameters), end])
    return [f"```py\n{signature}\n```", *format_docstring(ast.get_docstring(definition))]


def split_parameters(arguments):
    """Return the source of each parameter, without `self` and `cls`."""

    def format_parameter(argument, default=None, prefix=""):
        return prefix + ast.unparse(argument) + (f" = {ast.unparse(default)}" if default else "")

    positional = arguments.posonlyargs + arguments.args
    defaults = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults
    parameters = list(map(format_parameter, positional, defaults, strict=True))
    if arguments.posonlyargs:
        parameters.insert(len(arguments.posonlyargs), "/")
    if arguments.vararg or arguments.kwonlyargs:
        parameters.append(
            format_parameter(arguments.vararg, prefix="*") if arguments.vararg else "*"
        )
    parameters += map(format_parameter, arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    if arguments.kwarg:
        parameters.append(format_parameter(arguments.kwarg, prefix="**"))
    return [text for text in parameters if text not in ("self", "cls")]


def format_alias(name, value):
    """Format a module-level assignment, with the string literal that follows it."""
    for module_name, module in sorted(sys.modules.items()):
        if module_name.startswith("thinkgraph.") and vars(module).get(name) is value:
            for statement, following in pairwise(parse_module(module_name).body):
                if ast.unparse(statement).startswith(f"{name} = "):
                    docstring = ast.get_docstring(ast.Module([following]))
                    return [f"```py\n{ast.unparse(statement)}\n```", *format_docstring(docstring)]
    raise LookupError(f"no module defines {name}")


def format_docstring(docstring):
    description, sections = parse_docstring(docstring or "")
    parts = [description] if description else []
    for heading, text in sections.items():
        if heading in ("Returns", "Yields"):
            parts.append(f"{heading}: {' '.join(text.split())}")
            continue
        entries = (" ".join(entry.split()) for entry in re.split(r"\n(?=\S)", dedent(text).strip()))
        items = (re.sub(r"^([\w.*, ]+):", r"`\1`:", entry) for entry in entries)
        parts += [f"{heading}:", "\n".join(f"- {item}" for item in items)]
    return parts


def find_definition(member):
    """Return the syntax tree of a class or function. The last definition follows its overloads."""

    def find_child(parent, name):
        return [node for node in parent.body if getattr(node, "name", None) == name][-1]

    return reduce(find_child, member.__qualname__.split("."), parse_module(member.__module__))


@cache
def parse_module(name):
    return ast.parse(inspect.getsource(sys.modules[name]))


PAGES = {"blocks.md": format_block_reference, "api.md": format_api_reference}

if __name__ == "__main__":
    for page, format_page in PAGES.items():
        Path(__file__).with_name(page).write_text(format_page(), encoding="utf-8")
