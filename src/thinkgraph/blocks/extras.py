"""The optional extras: whether each is installed, and how to install it in this environment."""

import os
import shlex
import shutil
import sys
from importlib.util import find_spec
from typing import NamedTuple


class Extra(NamedTuple):
    """An optional dependency group of thinkgraph. Each module is also a distribution's name."""

    modules: tuple[str, ...]
    purpose: str


EXTRAS = {
    "cluster": Extra(("dask", "distributed"), "runs on a Dask cluster"),
    "torch": Extra(("torch",), "neural networks from layers"),
    "onnx": Extra(("onnx",), "saving models as ONNX"),
}


def is_extra_installed(extra: str) -> bool:
    """Return whether the modules of `extra` exist. A name not in `EXTRAS` is a module's name."""
    return all(map(find_spec, EXTRAS[extra].modules if extra in EXTRAS else [extra]))


def describe_missing_extra(extra: str) -> str | None:
    """Return why a block that needs `extra` cannot run and how to fix that, or None if it can."""
    if is_extra_installed(extra):
        return None
    if extra not in EXTRAS:
        return f"This block needs the module {extra}, which is not installed."
    return (
        f"This block needs the {extra} extra. To install it, run: {format_install_command(extra)}"
    )


def build_install_commands(extra: str) -> list[list[str]]:
    """Build the commands that install an extra into the running interpreter's environment.

    They name the extra's requirements, never thinkgraph, which is on no package index.

    Args:
        extra: A key of `EXTRAS`.

    Returns:
        Argument lists, to be run in order.
    """
    from importlib.metadata import requires

    entries = (entry.partition(";") for entry in requires("thinkgraph") or ())
    requirements = [name.strip() for name, _, marker in entries if f"extra == '{extra}'" in marker]
    pip_install = [sys.executable, "-P", "-m", "pip", "install", *requirements]
    if find_spec("pip"):
        return [pip_install]
    # uv creates environments without pip. `uv run` sets UV to its own path.
    if uv := shutil.which(os.environ.get("UV", "uv")):
        return [[uv, "pip", "install", "--python", sys.executable, *requirements]]
    return [[sys.executable, "-P", "-m", "ensurepip"], pip_install]


def format_install_command(extra: str) -> str:
    """Return `build_install_commands(extra)` as one line for this platform's shell."""
    return " && ".join(" ".join(map(_quote_argument, c)) for c in build_install_commands(extra))


def _quote_argument(argument: str) -> str:
    if sys.platform == "win32":  # cmd.exe reads an unquoted > as a redirection.
        return f'"{argument}"' if set(argument) & set(" <>&^()[]") else argument
    return shlex.quote(argument)
