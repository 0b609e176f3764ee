"""Column names: normalizing them, making them unique, and matching them between files."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable

from thinkgraph.table_io.messages import format_names


def make_unique_names(labels: Iterable[str], notes: list[str]) -> list[str]:
    """Return normalized names, with a number for each of `labels` that is blank or repeated."""
    normalized = [_normalize_name(label) for label in labels]
    taken, names, renamed = set(normalized), [], []
    counts: Counter[str] = Counter()
    for index, label in enumerate(normalized, 1):
        name = stem = label or f"column_{index}"
        if not label or counts[label]:
            while name in taken:
                counts[stem] = max(counts[stem], 1) + 1
                name = f"{stem}_{counts[stem]}"
            renamed += [name] if label else []
        counts[label] = max(counts[label], 1)
        taken.add(name)
        names.append(name)
    if renamed:
        notes.append(f"Repeated names are numbered: {format_names(renamed)}.")
    return names


def _normalize_name(label: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", label).replace("\0", "").split())
    name = re.sub(r"^'(?='*[=+\-@].)", "", name)
    # polars would interpret these as column selectors.
    return f"{name}_" if name == "*" or (name[:1], name[-1:]) == ("^", "$") else name


def match_column_names(present: Iterable[str], expected: Iterable[str]) -> dict[str, str]:
    """Map each expected name to the present one that differs at most in case, spaces or "_"."""

    def get_key(name: str) -> tuple[str, ...]:
        return tuple(name.casefold().replace("_", " ").split())

    expected_names = dict.fromkeys(expected)
    matches: dict[str, str] = {}
    unmatched = defaultdict(list)
    for name in present:
        if name in expected_names:
            matches[name] = name
        else:
            unmatched[get_key(name)].append(name)
    for name in expected_names:
        if name not in matches and len(similar := unmatched[get_key(name)]) == 1:
            matches[name] = similar.pop()
    return matches
