"""The syntax that edge lists add to delimited text: comments, and NetworkX's tuples and dicts."""

import re
from collections import Counter
from dataclasses import replace

from thinkgraph.table_io.delimited import DelimitedText, open_delimited
from thinkgraph.table_io.dialect import detect_dialect
from thinkgraph.table_io.header import HEAD_ROW_COUNT
from thinkgraph.table_io.options import ReadOptions
from thinkgraph.table_io.source import Source

_COMMENT = re.compile(r"\n[#%](?![^ #%\n])[^\n]*")
_POSSIBLE_COMMENT = re.compile(r"\n[#%][^\n]*")
_TUPLE_PAIR = re.compile(r"\n(\([^\n\"]*?\))([ ,\t])(\([^\n\"]*?\))(?![^ ,\t\n])")
_DICT = re.compile(r"([ ,;\t])(\{(?:\}|'[^\n]*\}))(?=\n)")


def open_edge_text(text: str, options: ReadOptions) -> DelimitedText:
    """Return the records of an edge list. A comment leaves an empty line, to keep line numbers.

    Raises:
        TableError: A quote is not closed, or the separator in `options` is invalid.
    """
    text = f"\n{text}\n"
    if "#" in text or "%" in text:
        text = _COMMENT.sub("\n", text)
    if "\n(" in text:
        text = _TUPLE_PAIR.sub(r'\n"\1"\2"\3"', text)
    if "{" in text:
        text = _DICT.sub(lambda match: '{}"{}"'.format(match[1], match[2].replace('"', '""')), text)
    lines = text.lstrip()[: 2**20].split("\n", HEAD_ROW_COUNT)[:HEAD_ROW_COUNT]
    dialect = detect_dialect(lines, "", options, is_multi_column=True)
    if lines[0].lower().startswith("sep="):
        text = text.replace(lines[0], "", 1)
    if dialect.separator == " " and ("#" in text or "%" in text):
        text = re.sub(r"[ \t]#(?: [^\n]*)?(?=\n)", "", text)
        text = _blank_unspaced_comments(text)
    blank_count = text.count("\n", 1, len(text) - len(text.lstrip()))
    options = replace(options, separator=dialect.separator, encoding="utf-8", skip_rows=blank_count)
    data = text[1:].rstrip("\n").encode(errors="replace") + b"\n"
    return open_delimited(Source("", data), options, [])


def _blank_unspaced_comments(text: str) -> str:
    """Lines such as "#Nodes: 5" are comments, unless the nodes are hashtags."""
    candidates = [line.split() for line in _POSSIBLE_COMMENT.findall(text)]
    if not candidates:
        return text
    remainder = _POSSIBLE_COMMENT.sub("\n", text)
    if re.match(r"\s*\d+[ \t]+\d", remainder):
        return remainder
    rows = [line.split() for line in remainder.split("\n") if line.strip()]
    width = Counter(map(len, rows or candidates)).most_common(1)[0][0]
    nodes = {node for row in rows for node in row[:2]}
    candidates = [row for row in candidates if len(row) == width > 1]
    # An edge that is commented out names two nodes.
    are_hashtags = (
        not rows
        or any(node[0] == "#" for node in nodes)
        or any(b[0] == "#" or (b in nodes and a[1:] not in nodes) for a, b, *_ in candidates)
    )
    if not are_hashtags:
        return remainder
    return _POSSIBLE_COMMENT.sub(lambda m: m[0] if len(m[0].split()) == width else "\n", text)
