"""`thinkgraph doctor`: what works on this machine, and why the rest does not."""

import platform
import sys
import tempfile
from collections.abc import Iterator
from importlib import import_module, metadata, resources
from typing import NamedTuple

from thinkgraph.engine.cache.store import Store, get_cache_directory

_PAGES = {"studio": "server/static/index.html", "viewer": "layout/viewer/static/viewer.js"}
_OPENMP_ADVICE = {
    "darwin": "brew install libomp",
    "linux": "install libgomp1 (Debian, Ubuntu) or libgomp (Fedora)",
    "win32": "install the Microsoft Visual C++ Redistributable",
}


class _CheckResult(NamedTuple):
    name: str
    is_available: bool
    detail: str


def command() -> None:
    """Show the layout back ends, the extras and the cache, and why anything is unavailable."""
    version = metadata.version("thinkgraph")
    print(f"thinkgraph {version}, Python {platform.python_version()}, {platform.platform()}")
    sections = {
        "Layout back ends": _check_backends,
        "Learners": _check_learners,
        "Extras": _check_extras,
        "Pages": _check_pages,
        "Cache": _check_cache,
    }
    for title, run_checks in sections.items():
        print(f"\n{title}", flush=True)
        for name, is_available, detail in run_checks():
            print(f"  {name:<11} {'ok' if is_available else 'unavailable':<13}{detail}", flush=True)


def _check_backends() -> Iterator[_CheckResult]:
    from thinkgraph.layout.backends.choice import backend_statuses

    for status in backend_statuses():
        yield _CheckResult(status.name, status.available, status.reason)


def _check_learners() -> Iterator[_CheckResult]:
    try:
        yield _CheckResult("lightgbm", True, import_module("lightgbm").__version__)
    except ImportError as error:
        yield _CheckResult("lightgbm", False, f"{error}. Install thinkgraph again")
    except OSError as error:
        # Its wheel links to the system's OpenMP library.
        advice = _OPENMP_ADVICE.get(sys.platform, "install your system's")
        cause = str(error).partition("\n")[0]
        yield _CheckResult("lightgbm", False, f"{cause}. It needs OpenMP: {advice}")


def _check_extras() -> Iterator[_CheckResult]:
    from thinkgraph.blocks.extras import EXTRAS, format_install_command

    for extra, (packages, purpose) in EXTRAS.items():
        try:
            versions = ", ".join(f"{name} {metadata.version(name)}" for name in packages)
        except metadata.PackageNotFoundError:
            advice = f"For {purpose}, run: {format_install_command(extra)}"
            yield _CheckResult(extra, False, advice)
        else:
            yield _CheckResult(extra, True, versions)


def _check_pages() -> Iterator[_CheckResult]:
    for name, path in _PAGES.items():
        built = resources.files("thinkgraph").joinpath(path).is_file()
        advice = "Not built. Run in web/: npm ci && npm run build"
        yield _CheckResult(name, built, "built" if built else advice)


def _check_cache() -> Iterator[_CheckResult]:
    directory = get_cache_directory()
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        advice = "Set THINKGRAPH_CACHE to another directory"
        yield _CheckResult("directory", False, f"{directory}: {error.strerror}. {advice}")
        return
    yield _CheckResult("directory", True, f"{directory} (safe to delete)")
    for store_name in sorted(path.name for path in directory.iterdir() if path.is_dir()):
        yield _CheckResult(store_name, True, f"{Store(store_name).get_size() / 2**20:,.1f} MiB")
