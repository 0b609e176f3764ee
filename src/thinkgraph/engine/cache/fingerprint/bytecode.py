"""What compiled code consists of, and what it refers to outside itself."""

import dis
import hashlib
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

type DottedName = tuple[str, ...]

_GLOBAL_LOADS = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}


class Import(NamedTuple):
    """An import statement inside a function."""

    module: str
    level: int
    names: tuple[str, ...]


class References(NamedTuple):
    """What a code object, and those nested in it, refer to."""

    globals: tuple[DottedName, ...]
    """Each global with the attributes taken from it, such as `("np", "linalg", "norm")`."""
    imports: tuple[Import, ...]
    names: frozenset[str]
    """All names of globals, attributes and modules."""


class CodeSummary(NamedTuple):
    """A code object, with those nested in it."""

    digest: bytes
    """Of all that decides what it does. Its file and line numbers do not."""
    strings: tuple[str, ...]


@lru_cache(maxsize=4096)
def summarize_code(code: CodeType) -> CodeSummary:
    """Return the digest and the string constants of `code`."""
    counts = (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags)
    names = (code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars)
    strings: list[str] = []

    def describe(constant: object) -> object:
        if isinstance(constant, CodeType):
            strings.extend(summarize_code(constant).strings)
            return ["code", summarize_code(constant).digest]
        if isinstance(constant, str):
            strings.append(constant)
        elif isinstance(constant, tuple):
            return tuple(map(describe, constant))
        elif isinstance(constant, frozenset):
            return ["set", sorted(ascii(describe(item)) for item in constant)]
        return ["int", hex(constant)] if type(constant) is int else constant

    text = ascii((code.co_code, code.co_exceptiontable, counts, names, describe(code.co_consts)))
    return CodeSummary(hashlib.sha256(text.encode()).digest(), tuple(strings))


@lru_cache(maxsize=4096)
def find_references(code: CodeType) -> References:
    """Return the globals, imports and names of `code`."""
    instructions = [item for item in dis.get_instructions(code) if item.opname != "EXTENDED_ARG"]
    dotted_names, imports, names = [], [], set(code.co_names)
    for index, instruction in enumerate(instructions):
        if instruction.opname in _GLOBAL_LOADS:
            end = index + 1
            while instructions[end].opname == "LOAD_ATTR":
                end += 1
            dotted_names.append(tuple(load.argval for load in instructions[index:end]))
        elif instruction.opname == "IMPORT_NAME":
            level, imported_names = (item.argval for item in instructions[index - 2 : index])
            imports.append(Import(instruction.argval, level, imported_names or ()))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            nested = find_references(constant)
            dotted_names += nested.globals
            imports += nested.imports
            names |= nested.names
    return References((*dict.fromkeys(dotted_names),), (*dict.fromkeys(imports),), frozenset(names))
