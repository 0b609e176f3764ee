"""Reads that the user's code made once and memoized, and that later cached calls depend on.

A helper under `functools.cache`, or one that sets a global on first use, opens its file once in a
process. So its reads are recorded under its code, and added to each cached call that uses it.
The reads of a method that sets an attribute on first use are recorded under its instance.
"""

import dis
import os
import re
import sys
import weakref
from collections.abc import Set as AbstractSet
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from thinkgraph.engine.cache.dependencies import Dependencies
from thinkgraph.engine.cache.fingerprint import Fingerprint
from thinkgraph.engine.cache.fingerprint.libraries import is_installed

ENGINE_DIRECTORY = str(Path(__file__).parents[1]) + os.sep
_CALLER_DIRECTORIES = (f"{ENGINE_DIRECTORY}scheduler", f"{ENGINE_DIRECTORY}executors")
# A function that mentions none of these is taken to be pure, and is not slowed by tracking.
READER_NAME = re.compile(
    r"(?i)open|^read|load|scan|parse|connect|file|path|glob$|dir$|environ|getenv|config|settings"
)


class MemoizedReads:
    """The dependencies of all observed executions of one function, or on one instance."""

    def __init__(self, wrapper: Any = None) -> None:
        self.wrapper = wrapper
        self.dependencies = Dependencies()
        self.execution_count = 0

    def get_hit_count(self) -> int | None:
        return self.wrapper.cache_info().hits if self.wrapper else None

    def add_to(self, dependencies: Dependencies, initial_hit_count: int | None = None) -> None:
        """Merge into `dependencies`, unless the wrapper had no hit after `initial_hit_count`."""
        if self.wrapper and self.get_hit_count() == initial_hit_count:
            return
        dependencies.merge(self.dependencies)
        if self.wrapper and self.wrapper.cache_info().misses > self.execution_count:
            dependencies.refuse(
                f"it calls {self.wrapper.__qualname__}, which may have read files outside a "
                "cached node and memoized the result. Pass that result as an argument"
            )


class _CodeState:
    """How one code object memoizes.

    Attributes:
        record: Set if it is under a wrapper and may read, or sets a global on first use.
        instance_parameter: The parameter whose attributes it sets on first use.
    """

    def __init__(self, code: CodeType) -> None:
        self.record: MemoizedReads | None = None
        self.instance_parameter: str | None = None
        self.is_pure = False
        filename = code.co_filename
        if code is cached_property.__get__.__code__:
            self.instance_parameter = code.co_varnames[1]
        elif not (is_installed(filename) or filename.startswith(("<frozen", ENGINE_DIRECTORY))):
            stores = _find_lazy_stores(code)
            if "STORE_GLOBAL" in stores:
                self.record = MemoizedReads()
            sets_attribute = code.co_name == "init" or "STORE_ATTR" in stores
            if sets_attribute and code.co_argcount and code.co_name != "__init__":
                self.instance_parameter = code.co_varnames[0]


_states_by_code: dict[int, _CodeState] = {}
_records_by_instance: dict[int, MemoizedReads] = {}


def _get_code_state(code: CodeType) -> _CodeState:
    if id(code) not in _states_by_code:
        weakref.finalize(code, _states_by_code.pop, id(code), None)
        _states_by_code.setdefault(id(code), _CodeState(code))
    return _states_by_code[id(code)]


def _find_lazy_stores(code: CodeType) -> set[str]:
    """Return the opcodes of the assignments in `code` that follow a test or are under `try`."""
    names = [instruction.opname for instruction in dis.get_instructions(code)]
    stores, is_conditional = set(), "CHECK_EXC_MATCH" in names
    for index, name in enumerate(names):
        is_conditional = is_conditional or name.startswith("POP_JUMP_IF")
        if name == "STORE_SUBSCR" and names[index - 2] == "LOAD_GLOBAL":
            name = "STORE_GLOBAL"
        elif name == "STORE_SUBSCR" and names[index - 2] == "LOAD_ATTR":
            name = "STORE_ATTR"
        is_counter = names[index - 1] in ("BINARY_OP", "SWAP")
        if is_conditional and not is_counter:
            stores.add(name)
    return stores


def register_wrapper(wrapper: Any, code: CodeType) -> MemoizedReads | None:
    """Return the record for a `functools.cache` wrapper of `code`, or None if it reads nothing."""
    state = _get_code_state(code)
    if state.record is None and not state.is_pure:
        names = Fingerprint(wrapper, is_strict=False).names
        state.is_pure = not any(map(READER_NAME.search, names))
    is_known = state.record and state.record.wrapper is wrapper and wrapper.cache_info().misses
    if not (is_known or state.is_pure):  # The wrapper is new, or was cleared.
        state.record = MemoizedReads(wrapper)
    return state.record


def find_record(code: CodeType) -> MemoizedReads | None:
    """Return the record for `code`, if it has a registered wrapper or sets a global lazily."""
    return _get_code_state(code).record


def find_active_records() -> list[MemoizedReads]:
    """Return the records of the functions and instances on the running node's stack."""
    records = []
    frame: FrameType | None = sys._getframe(1)
    while frame and not frame.f_code.co_filename.startswith(_CALLER_DIRECTORIES):
        if (state := _get_code_state(frame.f_code)).record:
            records.append(state.record)
        if state.instance_parameter:
            instance = frame.f_locals.get(state.instance_parameter)
            with suppress(TypeError):  # It supports no weak reference.
                if id(instance) not in _records_by_instance:
                    weakref.finalize(instance, _records_by_instance.pop, id(instance), None)
                records.append(_records_by_instance.setdefault(id(instance), MemoizedReads()))
        frame = frame.f_back
    return records


def find_instance_records(instance_ids: AbstractSet[int]) -> list[MemoizedReads]:
    """Return the records of the instances that have these ids."""
    found = map(_records_by_instance.get, _records_by_instance.keys() & instance_ids)
    return list(filter(None, found))
