"""A node's key: a hash of everything that decides its result."""

import hashlib
import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from thinkgraph.blocks.errors import BlockError, format_suggestion
from thinkgraph.blocks.spec import Block
from thinkgraph.engine.cache.files import compute_file_digest
from thinkgraph.engine.cache.fingerprint import FingerprintError, compute_fingerprint
from thinkgraph.engine.cache.fingerprint.libraries import compute_requirements_digest
from thinkgraph.flows.format import Problem
from thinkgraph.flows.plan import Plan, Step

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# The optional ones, and the main ones in case thinkgraph runs from source without its metadata.
_BLOCK_LIBRARIES = ("onnx", "torch", "lightgbm", "polars", "scikit-learn")


class CacheKeys:
    """The keys of a plan's steps. From a file that cannot be read onwards, there are none."""

    def __init__(self, plan: Plan) -> None:
        self.by_node: dict[str, str] = {}
        self.contents: dict[str, dict[str, str]] = {}
        self.problems: list[Problem] = []
        digest = cache(hash_file)
        libraries = compute_requirements_digest("thinkgraph", *_BLOCK_LIBRARIES)
        self._release = _compute_package_digest() + libraries
        for step in plan.steps.values():
            files, contents = step.get_paths("read_path"), self.contents.setdefault(step.id, {})
            for param, path in files.items():
                try:
                    contents[param] = digest(path)
                except BlockError as error:
                    self.problems.append(Problem(step.id, str(error), param=param))
            if len(contents) == len(files) and all(
                parent in self.by_node for parent in step.parents
            ):
                self.by_node[step.id] = self._compute_key(step)

    def _compute_key(self, step: Step) -> str:
        block = step.block
        params = {name: step.params.get(name, p.default) for name, p in block.params.items()}
        inputs = {
            p: [(self.by_node[w.node], w.port) for w in wires] for p, wires in step.wires.items()
        }
        code = [self._release, block.name, _get_block_digest(block)]
        text = json.dumps([code, params, self.contents[step.id], inputs], default=str)
        return hashlib.sha256(text.encode()).hexdigest()[:40]


def hash_file(path: Path) -> str:
    """Return a hash of the file's content. Raise `BlockError` if it cannot be read."""
    try:
        if path.exists() and not path.is_file():
            raise BlockError(f"{path} is not a file.")
        return compute_file_digest(str(path))
    except FileNotFoundError:
        hint = ""
        with suppress(OSError):
            hint = format_suggestion(path.name, (other.name for other in path.parent.iterdir()))
        raise BlockError(f'there is no file "{path.name}" in {path.parent}.{hint}') from None
    except OSError as error:
        raise BlockError(f"cannot read {path}: {error.strerror}.") from None


def _get_block_digest(block: Block) -> str:
    if block.is_built_in:
        return ""
    # Code that cannot be fingerprinted gets a key that never recurs.
    return _compute_user_code_digest(block.function) or os.urandom(16).hex()


@lru_cache(maxsize=1024)
def _compute_user_code_digest(function: Callable[..., Any]) -> str | None:
    """Computed once, so that a block which changes its own globals keeps its key."""
    with suppress(FingerprintError):
        return compute_fingerprint(function)
    return None


@cache
def _compute_package_digest() -> str:
    digest = hashlib.sha256(sys.version.encode())
    for package in ("blocks", "flows", "layout", "table_io"):
        for source in sorted((_PACKAGE_DIRECTORY / package).rglob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest()
