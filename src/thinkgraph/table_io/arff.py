"""Load Weka's ARFF files. SciPy's reader rejects string attributes and sparse rows."""

import re
from collections.abc import Iterator

import polars as pl

from thinkgraph.table_io.errors import TableError, check_cell_count, check_column_count
from thinkgraph.table_io.grid import Grid
from thinkgraph.table_io.messages import quote_text
from thinkgraph.table_io.names import make_unique_names
from thinkgraph.table_io.rule import ParseRule

ARFF_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s++|%[^\r\n]*+)*+@relation\s", re.IGNORECASE)
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_COMMA_FIELD = re.compile(rf"\s*+((?:\d+\s+)?(?:{_QUOTED})|[^,]*+)\s*+(?:,|$)")
_SPACED_FIELD = re.compile(rf"{_QUOTED}|\S+")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


def load_arff(text: str, notes: list[str]) -> Grid:
    """Return the data of a dense or sparse ARFF file, with the kinds that it declares.

    Raises:
        TableError: A declaration or a row is invalid. The message names its line.
    """
    stripped = enumerate(map(str.strip, re.split(r"\r\n?|\n", text)), 1)
    lines = ((number, line) for number, line in stripped if line and line[0] != "%")
    labels, rules, zeros = _parse_declarations(lines)
    check_column_count(len(labels))
    rows, line_numbers = [], []
    for number, line in lines:
        rows.append(_parse_row(line, number, zeros))
        line_numbers.append(number)
        check_cell_count(len(rows), len(labels), len(text))
    names = make_unique_names(labels, notes)
    cells = pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String), orient="row")
    declared = {name: rule for name, rule in zip(names, rules, strict=True) if rule}
    return Grid(cells, lambda index: f"line {line_numbers[index]:,}", declared, ".")


def _parse_declarations(
    lines: Iterator[tuple[int, str]],
) -> tuple[list[str], list[ParseRule | None], list[str | None]]:
    """Each attribute's name, its rule, and the value that a sparse row leaves out."""
    names: list[str] = []
    rules: list[ParseRule | None] = []
    zeros: list[str | None] = []
    for number, line in lines:
        if line.lower().startswith("@data") and names:
            return names, rules, zeros
        if line.lower().startswith("@relation"):
            continue
        match = _ATTRIBUTE.match(line)
        if not match or match[2].lower().startswith("relational"):
            raise TableError(
                f"Line {number:,} is not a numeric, nominal, string or date @attribute: "
                f"{quote_text(line)}."
            )
        names.append(_unquote_field(match[1]) or "")
        declaration = match[2].lower()
        if declaration.startswith("{"):
            rules.append({"kind": "category"})
            zeros.append(_unquote_field(_split_fields(match[2][1:].rpartition("}")[0])[0]))
        elif declaration.startswith(("numeric", "real", "integer")):
            rules.append({"kind": "number", "decimal": "."})
            zeros.append("0")
        else:
            is_date = (
                declaration.startswith("date") and "yy" in declaration
            ) or declaration == "date"
            rules.append({"kind": "date" if is_date else "text"})
            if is_date and (order := re.search(r"(dd|mm)\W(?:dd|mm)\Wyy", declaration)):
                rules[-1] = {
                    "kind": "date",
                    "formats": ["%d/%m/%Y" if order[1] == "dd" else "%m/%d/%Y"],
                }
            zeros.append(None)
    raise TableError("The ARFF file has no @attribute lines followed by @data.")


def _parse_row(line: str, number: int, zeros: list[str | None]) -> list[str | None]:
    if line[-1] == "}":
        line = re.sub(r",\s*\{[\d.eE+-]+\}$", "", line)  # The row's weight.
    if line[:1] != "{":
        fields = _split_fields(line)
        if len(fields) != len(zeros):
            fields = _split_fields(re.sub(r"\s+%[^'\"]*$", "", line).removesuffix(","))
        if len(fields) != len(zeros) and "," not in re.sub(_QUOTED, "", line):
            fields = _SPACED_FIELD.findall(line)
        if len(fields) != len(zeros):
            raise TableError(
                f"Line {number:,} has {len(fields):,} fields, but the file declares "
                f"{len(zeros):,} attributes."
            )
        if "%" in fields[-1] and fields[-1][0] not in "'\"":
            fields[-1] = re.sub(r"\s+%.*", "", fields[-1])
        return list(map(_unquote_field, fields))
    row = zeros.copy()
    for field in filter(None, _split_fields(line[1:].removesuffix("}"))):
        entry = re.fullmatch(r"([0-9]{1,9})\s+(.*)", field)
        if not entry or int(entry[1]) >= len(row):
            raise TableError(
                f"On line {number:,}, {quote_text(field)} is not an index below {len(row):,} "
                "followed by a value."
            )
        row[int(entry[1])] = _unquote_field(entry[2])
    return row


def _split_fields(line: str) -> list[str]:
    if "'" not in line and '"' not in line:
        return [field.strip() for field in line.split(",")]
    # The pattern also matches the empty string at the end of the line.
    fields = [field.strip() for field in _COMMA_FIELD.findall(line)]
    return fields if line.endswith(",") else fields[:-1]


def _unquote_field(field: str) -> str | None:
    if len(field) > 1 and field[0] in "'\"" and field[-1] == field[0]:
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), field[1:-1])
    return None if field in ("?", "") else field
