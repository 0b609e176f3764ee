"""`python -P launcher.py SCRIPT [ARGS]` is `python SCRIPT [ARGS]`, with its runs observed."""

import builtins
import os
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType

CONNECTION_VARIABLE = "THINKGRAPH_WATCH_CONNECTION"


def prepare_script() -> ModuleType:
    """Start the probe, and return the script's empty `__main__` module."""
    del sys.argv[0]
    path = os.path.join(os.getcwd(), sys.argv[0])  # noqa: PTH109, PTH118
    # `runpy` would restore `__main__` before the script's threads and exit handlers have run.
    module = sys.modules["__main__"] = ModuleType("__main__")
    loader = SourceFileLoader("__main__", path)
    vars(module).update(__file__=path, __loader__=loader, __builtins__=builtins, __cached__=None)

    from multiprocessing.connection import Client

    from thinkgraph.server.monitor.probe import Probe

    key, _, address = os.environ.pop(CONNECTION_VARIABLE).partition(" ")
    Probe(Client(address, authkey=key.encode())).start()
    if not os.environ.get("PYTHONSAFEPATH"):
        sys.path.insert(0, os.path.dirname(os.path.realpath(path)))  # noqa: PTH120
    return module


if __name__ == "__main__":
    launcher = sys.modules["__main__"]
    namespace = vars(prepare_script())
    try:
        source = namespace["__loader__"].get_data(namespace["__file__"])
        exec(compile(source, namespace["__file__"], "exec"), namespace)
    except BaseException as error:
        # A bare `raise` adds no frame, so the traceback starts in the script.
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        raise
