"""Compile kernels with Numba, and cache their machine code for the next process."""

import inspect
import logging
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from types import FunctionType
from typing import Any

import numba
from numba.core import event
from numba.extending import register_jitable

from thinkgraph.layout import laws
from thinkgraph.layout.backends import interface

# No `parallel`: Numba's own threads do not survive a fork, a second caller or another OpenMP.
# No `_nrt`: kernels only borrow arrays, and reference counts cost two atomic writes per slice.
_OPTIONS = {"fastmath": True, "error_model": "numpy", "_nrt": False}
register_helper: Callable[[Any], Any] = register_jitable(**_OPTIONS)

for _, _law in inspect.getmembers(laws, inspect.isfunction):
    register_helper(_law)

# Numba invalidates its cache only for an edit to the kernel's own file.
_SHARED_SOURCE_HASH = zlib.crc32("".join(map(inspect.getsource, (laws, interface))).encode())

_TYPE_BY_CODE = {
    "b": numba.uint8,
    "h": numba.uint16,
    "u": numba.uint32,
    "s": numba.int32,
    "i": numba.int64,
    "f": numba.float32,
    "d": numba.float64,
}


class _CompilationListener(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        _announce_compilation()

    def on_end(self, _: object) -> None:
        pass


@cache
def _announce_compilation() -> None:
    logging.getLogger("thinkgraph.layout").warning(
        "thinkgraph: compiling the kernels. This takes a few seconds, once."
    )


def compile_kernel(*signature: str | tuple[type, str]) -> Callable[[Any], Any]:
    """A decorator that compiles a function at once, to run without the GIL.

    Args:
        signature: The parameters' type codes, separated by spaces: `f` is a float32 and `f2` a
            C-ordered 2-D array of them. A pair gives a `NamedTuple` class and its fields' codes.
    """
    parameter_types = []
    for part in signature:
        if isinstance(part, str):
            parameter_types += _parse_type_codes(part)
        else:
            parameter_types.append(
                numba.types.BaseTuple.from_types(_parse_type_codes(part[1]), part[0])
            )

    def compile_function(function: Any) -> Any:
        versioned = FunctionType(function.__code__, function.__globals__)
        versioned.__qualname__ += f"_{_SHARED_SOURCE_HASH:08x}"
        dispatcher = numba.njit(nogil=True, **_OPTIONS)(versioned)
        # Beside the source or, where that is read-only, in the user's cache. Else not cached.
        with suppress(RuntimeError):
            dispatcher.enable_caching()
        with event.install_listener("numba:compile", _CompilationListener()):
            dispatcher.compile(tuple(parameter_types))
        dispatcher.disable_compile()
        return dispatcher

    return compile_function


def _parse_type_codes(codes: str) -> list[Any]:
    return [
        numba.types.Array(_TYPE_BY_CODE[code[0]], int(code[1]), "C")
        if code[1:]
        else _TYPE_BY_CODE[code]
        for code in codes.split()
    ]
