"""Finds the flow that a page has open, after its file was moved, trashed or replaced."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from thinkgraph.flows.format import FlowError, get_identity, parse_flow, read_flow_bytes

LOCATOR_PATTERN = r"^([0-9]{1,40}-[0-9]{1,40}-[0-9a-f]{16}-([0-9a-f]{16})?)?$"
_MAX_RECORDED_SAVES = 20_000


class Locator(NamedTuple):
    """One version of a flow's file. A move preserves its inode and revision; a copy does not."""

    inode: int
    ctime_ns: int
    revision: str
    identity_digest: str
    """Empty if the flow has no identity, or cannot be parsed."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Return the locator whose `str` is `text`, a non-empty match of `LOCATOR_PATTERN`."""
        inode, ctime_ns, revision, identity_digest = text.split("-")
        return cls(int(inode), int(ctime_ns), revision, identity_digest)

    @classmethod
    def from_content(cls, path: Path, content: bytes, identity: str) -> Self:
        """Return the locator of the file `path`, which has `content` and the flow `identity`."""
        stat_result, digest = path.stat(), identity and compute_revision(identity.encode())
        return cls(stat_result.st_ino, stat_result.st_ctime_ns, compute_revision(content), digest)

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """Return the locator of the file `path`, or None if it cannot be read."""
        with suppress(FlowError, OSError):
            content, identity = read_flow_bytes(path), ""
            with suppress(FlowError):
                identity = get_identity(parse_flow(content, path.name))
            return cls.from_content(path, content, identity)
        return None

    @property
    def version(self) -> tuple[int, str]:
        return self.inode, self.revision

    def __str__(self) -> str:
        return "-".join(map(str, self))


class FlowTracker:
    """Follows a flow by its identity or, if it has none, by its inode and the saves since."""

    def __init__(self) -> None:
        self._successors: dict[tuple[int, str], tuple[int, str]] = {}

    def record_save(self, old: Locator, new: Locator) -> None:
        """Record that a save replaced the version `old` by `new`."""
        self._successors[old.version] = new.version
        if len(self._successors) > _MAX_RECORDED_SAVES:
            del self._successors[next(iter(self._successors))]

    def find_flow(self, locator: Locator, path: Path, others: Iterable[Path]) -> Path | None:
        """Return the current file of a flow, or None if it was deleted or replaced.

        Args:
            locator: The flow's file as the caller last saw it.
            path: Where it was then.
            others: The files that it may have become.
        """
        versions, version = set(), locator.version
        while version not in versions:
            versions.add(version)
            version = self._successors.get(version, version)

        def is_same_flow(candidate: Locator) -> bool:
            return candidate.version in versions or (
                candidate.identity_digest == locator.identity_digest != ""
            )

        current = Locator.read(path)
        if current and is_same_flow(current):
            return path
        # An older file with the same identity is a copy, which must not receive the edits.
        matches = [
            (candidate.version in versions, candidate.ctime_ns, other)
            for other in others
            if (candidate := Locator.read(other)) and is_same_flow(candidate)
            if candidate.version in versions or candidate.ctime_ns >= locator.ctime_ns
        ]
        if matches:
            return max(matches)[-1]
        # Another program may have rewritten the file without its identity.
        return path if path.is_file() and not (current and current.identity_digest) else None


def compute_revision(content: bytes) -> str:
    """Return a short hash of `content`."""
    return hashlib.sha256(content).hexdigest()[:16]
