"""Which back ends work here, and which suits a job."""

import os
import threading
from collections.abc import Iterator
from importlib import import_module
from typing import Any, NamedTuple, cast

from thinkgraph.layout.arrays import Integers
from thinkgraph.layout.backends.interface import Backend
from thinkgraph.layout.errors import BackendUnavailable
from thinkgraph.layout.options import BACKENDS, Options

# From this size (nodes, plus a tenth of the edges), a back end saves more time than its loading.
CPU_FROM = 1_000
CUDA_FROM = {"auto": 200_000, "cluster": 50_000, "fr": 8_000}
# From this size, a GPU that is loaded already is faster than the CPU.
LOADED_CUDA_FROM = {"auto": 5_000, "cluster": 5_000, "fr": 1_000}

_MODULES = {"cuda": "cuda.backend", "cpu": "cpu", "numpy": "vectorized"}


class BackendStatus(NamedTuple):
    name: str
    available: bool
    reason: str


_loaded: dict[str, Backend | str] = {}
"""Each back end tried so far, or why it failed."""
_loading = threading.RLock()
if hasattr(os, "register_at_fork"):
    # A child must not inherit a half-finished import, nor a lock that nobody will release.
    os.register_at_fork(
        before=_loading.acquire,
        after_in_parent=_loading.release,
        after_in_child=_loading._at_fork_reinit,  # type: ignore[attr-defined]
    )


def backend_statuses() -> list[BackendStatus]:
    """Load every back end that can run here.

    Returns:
        The name, availability and reason of each back end, fastest first.
    """
    statuses = []
    for name in BACKENDS:
        try:
            statuses.append(BackendStatus(name, True, load_backend(name).get_description()))
        except BackendUnavailable as error:
            statuses.append(BackendStatus(name, False, str(error)))
    return statuses


def warm_up() -> BackendStatus:
    """Load the back ends now, so that the first layout does not wait for them.

    Returns:
        The status of the fastest that works. Its reason also says why no faster one does.
    """
    statuses = backend_statuses()
    best = next(status for status in statuses if status.available)
    better = statuses[: statuses.index(best)]
    return best._replace(reason="; ".join([best.reason, *(status.reason for status in better)]))


def load_backend(name: str) -> Backend:
    if name == "numpy":  # Never behind the lock, which may be held for a whole compilation.
        return _import_backend(name)
    if name not in _loaded:
        with _loading:
            if name not in _loaded:
                try:
                    _loaded[name] = _import_backend(name)
                # A broken Numba or driver can raise anything, and the next back end can still run.
                except Exception as error:
                    named = isinstance(error, BackendUnavailable)
                    cause = f"{name} cannot load: {type(error).__name__}: {error}"
                    _loaded[name] = str(error) if named else cause
    if isinstance(found := _loaded[name], str):
        raise BackendUnavailable(found)
    return found


def _import_backend(name: str) -> Backend:
    module = import_module(f"thinkgraph.layout.backends.{_MODULES[name]}")
    backend = module.create_verified_backend(search_on_host) if name == "cuda" else module
    return cast("Backend", backend)


def search_on_host(*arrays: Integers) -> tuple[Integers, Integers]:
    """Run `search_from_roots` on the fastest back end in main memory that loads."""
    try:
        module: Any = load_backend("cpu")
    except BackendUnavailable:
        module = load_backend("numpy")
    hops, queue = module.search_from_roots(*arrays)
    return hops, queue


def rank_backends(options: Options, node_count: int, edge_count: int) -> Iterator[tuple[str, str]]:
    """The back ends to try in turn, each with the reason for it."""
    if options.backend != "auto":
        yield options.backend, f"{options.backend} was requested"
        return
    size = node_count + edge_count // 10
    if size >= _get_cuda_threshold(options):
        yield "cuda", f"cuda is the fastest for {node_count:,} nodes"
    if size >= CPU_FROM or "cpu" in _loaded:
        yield "cpu", f"cpu is the fastest that works for {node_count:,} nodes"
        yield "numpy", "numpy is the only one that works"
    else:
        yield "numpy", f"numpy lays out {node_count:,} nodes sooner than Numba would load"


def _get_cuda_threshold(options: Options) -> int:
    is_loaded = not isinstance(_loaded.get("cuda", ""), str)
    return (LOADED_CUDA_FROM if is_loaded else CUDA_FROM)[options.method]
