"""Installed code is identified by its release. All other code is the user's, and is hashed."""

import hashlib
import os
import re
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path

_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_PACKAGE_DIRECTORIES = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")
_REQUIREMENT = re.compile(rb"^Requires-Dist: *([\w.-]+)(?!.*\bextra *==)", re.MULTILINE)


def is_third_party(path: str) -> bool:
    """Return whether `path` belongs to an installed package."""
    return _PACKAGE_DIRECTORIES[0] in path or _PACKAGE_DIRECTORIES[1] in path


def is_installed(path: str) -> bool:
    """Return whether `path` belongs to Python or to an installed package."""
    return is_third_party(path) or path.startswith(_STANDARD_LIBRARY)


def is_library(module_name: object) -> bool:
    """Return whether the module of that name is installed or native, and so not the user's."""
    if not isinstance(module_name, str) or module_name == "__main__":
        return False
    if (package := module_name.partition(".")[0]) in sys.builtin_module_names:
        return True
    file, locations = _get_file(module_name), _get_locations(package)
    if file.endswith(tuple(EXTENSION_SUFFIXES)):
        return True
    # A user's file can be loaded under any name, even one inside a library.
    if file and not file.startswith(locations) and not is_installed(file):
        return False
    if package == "thinkgraph" or (locations and all(map(is_installed, locations))):
        return True
    return bool(_find_distributions(package, locations))  # Installed with `--target`.


def get_release(module_name: str) -> str:
    """Return a digest of the library that holds a module, and of those that it requires."""
    if (package := module_name.partition(".")[0]) in sys.stdlib_module_names:
        return "python"
    file, locations = _get_file(module_name), _get_locations(package)
    is_local = package != "thinkgraph" and not _find_distributions(package, locations)
    is_extension = is_local and file.endswith(tuple(EXTENSION_SUFFIXES))
    return _compute_release(package, (file,) if is_extension else locations)


def compute_requirements_digest(*names: str) -> str:
    """Return a digest of the distributions that `names` require, directly or not, and of those."""
    return _compute_requirements_digest(names, _get_search_path_state())


def _get_file(module_name: str) -> str:
    return getattr(sys.modules.get(module_name), "__dict__", {}).get("__file__") or ""


def _get_locations(package: str) -> tuple[str, ...]:
    if module := sys.modules.get(package):
        namespace = getattr(module, "__dict__", {})
        directories, file = namespace.get("__path__"), namespace.get("__file__")
    elif package and (spec := find_spec(package)):
        directories, file = spec.submodule_search_locations, spec.origin
    else:
        return ()
    return tuple(directories or ([file] if file else ()))


@cache
def _find_distributions(package: str, locations: tuple[str, ...]) -> list[str]:
    # importlib.metadata.packages_distributions() takes seconds in a large environment.
    prefixes = [f"\n{package}{ending}".encode() for ending in "/."]
    return sorted(
        _get_distribution_name(record.parent.name)
        for location in locations
        for record in Path(location).parent.glob("*.dist-info/RECORD")
        if any(map((b"\n" + record.read_bytes()).__contains__, prefixes))
    )


@cache
def _compute_release(package: str, locations: tuple[str, ...]) -> str:
    if names := _find_distributions(package, locations):
        return compute_requirements_digest(*names)
    files = sorted(file for path in map(Path, locations) for file in [path, *path.rglob("*.py")])
    sources = [file.read_bytes() for file in files if file.is_file()]
    return _hash_contents([*sources, compute_requirements_digest(package).encode()])


def _get_search_path_state() -> tuple[tuple[str, int], ...]:
    """Installing a distribution changes the modification time of its directory."""
    state = []
    for directory in sys.path:
        with suppress(OSError):
            state.append((directory, Path(directory).stat().st_mtime_ns))
    return tuple(state)


@lru_cache(maxsize=64)
def _compute_requirements_digest(names: tuple[str, ...], state: tuple[tuple[str, int], ...]) -> str:
    installed: dict[str, Path] = {}
    for directory, _ in state:
        for path in Path(directory).glob("*.dist-info"):
            installed.setdefault(_get_distribution_name(path.name), path)
    pending, records = list(names), []
    while pending:
        if found := installed.pop(_get_distribution_name(pending.pop().replace("-", "_")), None):
            with suppress(OSError):
                metadata = (found / "METADATA").read_bytes()
                pending += map(bytes.decode, _REQUIREMENT.findall(metadata))
                # A record lists each file's hash, so it tells two builds of one version apart.
                record = found / "RECORD"
                records.append(record.read_bytes() if record.exists() else metadata)
    return _hash_contents(sorted(records))


def _get_distribution_name(directory_name: str) -> str:
    return directory_name.partition("-")[0].lower().replace(".", "_")


def _hash_contents(contents: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(contents)).hexdigest()
