"""Formatting of counts, names and values in notes and error messages."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


def format_count(count: int, noun: str) -> str:
    """Return `count` with `noun` in the singular or plural: "1 row", "2,000 rows"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def quote_text(text: str) -> str:
    """Return `text` in double quotes, truncated to 50 characters."""
    return f'"{text}"' if len(text) <= 50 else f'"{text[:49]}…"'


def format_names(names: Collection[str], most: int = 6) -> str:
    """Return the first `most` names in quotes, and the number of the others."""
    shown = ", ".join(f'"{name}"' for name in list(names)[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def format_suggestion(given: str, known: Iterable[str]) -> str:
    """Return ' Did you mean "…"?' with the known word closest to `given`, or "" if none is."""
    by_folded = {word.casefold(): word for word in known}
    matches = get_close_matches(given.casefold().strip(), by_folded, n=1)
    return f' Did you mean "{by_folded[matches[0]]}"?' if matches else ""
