"""Checks that a worker's copy of the user's modules equals the client's.

Functions and classes of an importable module are pickled by name. The worker may have imported
newer source, and has none of the assignments that the client made. So each batch carries digests
of what it refers to, and a module that differs is sent by value.
"""

import sys
from collections.abc import Iterable
from importlib import import_module
from time import perf_counter
from types import CodeType, FunctionType, ModuleType
from typing import Any

from thinkgraph.engine.cache.fingerprint import Fingerprint
from thinkgraph.engine.cache.fingerprint.bytecode import Import, find_references
from thinkgraph.engine.cache.fingerprint.libraries import is_library
from thinkgraph.engine.values import ATOMIC_TYPES

type Variable = tuple[str, str]
"""The name of a module, and a name in it."""

_SETTING_TYPES = ATOMIC_TYPES | {list, tuple, dict, set, FunctionType}
_REUSE_FACTOR = 10
_MIN_REUSED_SECONDS = 2e-3
_MAX_VERIFIED = 10_000
_verified: set[tuple[Variable, str]] = set()


def is_user_module(name: object) -> bool:
    """Return whether `name` names an imported module that is neither a library nor a script."""
    return (
        isinstance(name, str)
        and name in sys.modules
        and name.partition(".")[0] not in ("__main__", "cloudpickle")  # Even if it is vendored.
        and not is_library(name)
    )


def compute_module_digests(
    references: Iterable[Any], memo: dict[Variable, tuple[float, Any]]
) -> dict[Variable, str]:
    """Return digests of the user's variables among `references`, as `serialize_value` saw them.

    `memo` holds a run's slow digests for a while, so that they take a tenth of its time at most.
    """
    names: set[str] = set()
    modules: set[str] = set()
    pending: list[Variable] = []

    def add_imports(imports: Iterable[Import]) -> None:
        for module, level, imported_names in imports:
            if not level and is_user_module(module):
                pending.extend((module, name) for name in imported_names)
                modules.update(() if imported_names else (module,))

    for value in references:
        if isinstance(value, CodeType):
            names.update(find_references(value).names)
            add_imports(find_references(value).imports)
        elif isinstance(value, ModuleType):
            modules.update(filter(is_user_module, [value.__name__]))
        elif is_user_module(module := getattr(value, "__module__", None)):
            pending.append((str(module), value.__qualname__.partition(".")[0]))
    if not names.isdisjoint(("getattr", "vars")):  # The code may compute a variable's name.
        for module in modules:
            variables = vars(sys.modules[module]).copy().items()
            names.update(name for name, value in variables if type(value) in _SETTING_TYPES)
    digests: dict[Variable, str] = {}
    while pending or modules:
        if not pending:  # Of a whole module, only the names that the code mentions count.
            pending += [(module, name) for module in modules for name in names]
            modules.clear()
        elif (variable := pending.pop()) not in digests:
            if variable[1] not in (namespace := vars(sys.modules[variable[0]])):
                continue
            if isinstance(value := namespace[variable[1]], ModuleType):
                digests[variable] = ""
                modules.update(filter(is_user_module, [value.__name__]))
                continue
            expiry_time, fingerprint = memo.get(variable, (0.0, None))
            if (start_time := perf_counter()) > expiry_time:
                fingerprint = Fingerprint(value, is_strict=False)
                if (seconds := perf_counter() - start_time) > _MIN_REUSED_SECONDS:
                    memo[variable] = start_time + _REUSE_FACTOR * seconds, fingerprint
            digests[variable] = fingerprint.digest
            names.update(fingerprint.names)
            add_imports(fingerprint.imports)
    return {key: digest for key, digest in digests.items() if digest and key[1][:2] != "__"}


def find_stale_module(digests: dict[Variable, str], is_cached: bool) -> str | None:
    """On a worker, return a module that does not match `digests`.

    A match is remembered, so what nodes later change on the worker, such as a lazily loaded model,
    stays there. A cached call always checks, since its result is stored under the client's state.
    """
    for variable, digest in digests.items():
        if is_cached or (variable, digest) not in _verified:
            try:
                value = getattr(import_module(variable[0]), variable[1])
            except Exception:
                return variable[0]
            if Fingerprint(value, is_strict=False).digest != digest:
                return variable[0]
            if len(_verified) < _MAX_VERIFIED:
                _verified.add((variable, digest))
    return None
