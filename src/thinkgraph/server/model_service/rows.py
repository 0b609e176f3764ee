"""JSON rows in, predictions out. Each row's result is independent of the other rows."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from math import isnan
from operator import itemgetter
from types import NoneType
from typing import Any

import numpy as np
import polars as pl
from pydantic_core import from_json, to_json

from thinkgraph.blocks.columns import match_column_names
from thinkgraph.blocks.context import collect_notes
from thinkgraph.blocks.errors import BlockError, format_suggestion
from thinkgraph.blocks.interop.frames import narrow_to_dates
from thinkgraph.blocks.models.input_checks import check_conversions, check_features
from thinkgraph.blocks.models.input_schema import conform_column
from thinkgraph.blocks.models.model import Model
from thinkgraph.blocks.models.prediction import list_probability_columns
from thinkgraph.blocks.table_adapter import cast_to_kind
from thinkgraph.table_io.rule import describe_rule

MAX_ROWS = 1_000_000
MAX_MAGNITUDE = 1e38
MAX_INTEGER = 2.0**62
"""Beyond this magnitude, an integer is read as a float."""
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_DTYPES: dict[str, Any] = {
    "boolean": pl.Boolean,
    "date": pl.Datetime("us"),
    "category": pl.Categorical,
}


class RequestError(Exception):
    """A request that is answered with `status`. `location` is the `row` and `column`, if known."""

    def __init__(self, detail: str, status: int = 400, **location: int | str) -> None:
        super().__init__(detail)
        self.status, self.location = status, location

    def encode_body(self) -> bytes:
        """Return the JSON response, whose `detail` starts with the location."""
        labels = (f"{key} {_format_json(value)}" for key, value in self.location.items())
        detail = ": ".join(filter(None, [", ".join(labels), str(self)]))
        return json.dumps({"detail": detail, **self.location}).encode()


class ColumnReader:
    """Converts the JSON values of the input `name` of `model`."""

    def __init__(self, model: Model, name: str) -> None:
        self.name, self.rule = name, model.rules[name]
        self.categories = model.categories.get(name, ())
        self._known_words = frozenset(self.categories)
        self._has_sentinels = any(marker[-1:].isdigit() for marker in self.rule.get("missing", ()))
        low, high = model.number_ranges.get(name, (-np.inf, np.inf))
        margin = 3 * (high - low)
        self._usual_range = (max(low - margin, -MAX_INTEGER), min(high + margin, MAX_INTEGER))

    def read_values(self, values: Sequence[Any]) -> tuple[pl.Series, bool]:
        """Return `values` as a column, and whether it may deserve a note.

        Raises:
            RequestError: A value is not of the column's kind.
        """
        kind, types = self.rule["kind"], set(map(type, values))
        has_nulls = NoneType in types
        types.discard(NoneType)
        dtype: Any
        if kind == "number" and types <= {int, float} and not self._has_sentinels:
            low, high = self._usual_range
            # NaN makes a sum NaN, but may not be the minimum or the maximum.
            numbers = [value for value in values if value is not None] if has_nulls else values
            if not numbers or (
                low <= min(numbers) and max(numbers) <= high and not isnan(sum(numbers))
            ):
                dtype = pl.Int64 if types == {int} else pl.Float64
                return pl.Series(self.name, values, dtype), False
        elif kind == "boolean" and types <= {bool}:
            return pl.Series(self.name, values, pl.Boolean), False
        elif kind == "category" and types <= {str} and self._known_words.issuperset(values):
            return pl.Series(self.name, values, pl.Categorical), False
        converted = self._convert_values(values)
        dtype = _DTYPES.get(kind, pl.String)
        if kind == "number":
            dtype = pl.Int64 if set(map(type, converted)) - {NoneType} == {int} else pl.Float64
        column = pl.Series(self.name, converted, dtype, strict=False)
        return (narrow_to_dates(column), False) if kind == "date" else (column, True)

    def _convert_values(self, values: Sequence[Any]) -> list[Any]:
        """Values of each JSON type are read as a column of that type in a table would be."""
        converted, indices_by_type = list(values), defaultdict(list)
        for index, value in enumerate(values):
            is_boolean_mismatch = type(value) is bool and self.rule["kind"] in ("number", "date")
            if is_boolean_mismatch or isinstance(value, list | dict):
                raise self._build_error(values, index)
            if isinstance(value, str):
                if self.rule["kind"] == "date" and (time := _parse_iso_time(value)):
                    converted[index] = time
                    continue
            elif value is None or value != value:
                converted[index] = None
                continue
            elif abs(value) > MAX_MAGNITUDE:
                raise self._build_error(values, index, "is beyond the limit of 1e38")
            elif abs(value) > MAX_INTEGER:
                converted[index] = float(value)
            indices_by_type[type(converted[index])].append(index)
        for indices in indices_by_type.values():
            for index, value in zip(indices, self._conform_values(converted, indices), strict=True):
                if isinstance(value, float) and abs(value) > MAX_MAGNITUDE:
                    raise self._build_error(values, index, "is beyond the limit of 1e38")
                converted[index] = value
        return converted

    def _conform_values(self, values: list[Any], indices: Sequence[int]) -> list[Any]:
        """Bisects `indices` to locate the first value that fails."""
        try:
            column = pl.Series(self.name, [values[index] for index in indices])
            column = conform_column(column, self.rule, self.categories)
            if self.rule["kind"] == "date":
                column = column.cast(pl.Datetime("us"))
            elif self._has_sentinels:
                column = cast_to_kind(column, self.rule)
        except BlockError, UnicodeError, TypeError, pl.exceptions.PolarsError:
            if len(indices) == 1:
                raise self._build_error(values, indices[0]) from None
            middle = len(indices) // 2
            halves = (indices[:middle], indices[middle:])
            return [value for half in halves for value in self._conform_values(values, half)]
        return column.to_list()

    def _build_error(self, values: Sequence[Any], index: int, problem: str = "") -> RequestError:
        problem = problem or f"is not a {describe_rule(self.rule)}"
        return RequestError(
            f"{_format_json(values[index])} {problem}.", row=index, column=self.name
        )


class RowPredictor:
    """Answers requests with `model`. It holds no state that a request changes."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._readers = [ColumnReader(model, name) for name in model.inputs]
        self._names = dict.fromkeys(model.inputs).keys()
        self._output_names = ["prediction", *list_probability_columns(model)]
        # Libraries and trees load here, instead of in the first request.
        self.answer_request(json.dumps({"rows": [dict.fromkeys(self._names)]}).encode())

    def answer_request(self, body: bytes) -> bytes:
        """Return the JSON response to the JSON request `body`.

        Raises:
            RequestError: The request or one of its rows is invalid, or it has too many rows.
        """
        columns, unusual_columns, errors = [], [], []
        for reader, values in zip(self._readers, self._split_columns(body), strict=True):
            try:
                column, is_unusual = reader.read_values(values)
            except RequestError as error:
                errors.append(error)
                continue
            columns.append(column)
            unusual_columns += [column] * is_unusual
        if errors:
            raise min(errors, key=lambda error: error.location["row"])
        model, frame = self._model, pl.DataFrame(columns)
        try:
            with collect_notes() as notes:
                if unusual_columns:
                    check_features(model, unusual_columns, strict=False)
                check_conversions(model, frame, model.steps, strict=False)
                outputs = model.compute_conformed_outputs(frame)
        except (BlockError, pl.exceptions.PolarsError) as error:
            raise RequestError(f"the model cannot predict these rows: {error}") from None
        if not np.isfinite(outputs).all():
            index = int(np.isfinite(outputs).all(axis=1).argmin())
            raise RequestError("its numbers are too large for a finite prediction.", row=index)
        results = [model.decode_outputs(outputs).to_list(), *outputs.T.tolist()]
        rows: list[dict[str, Any]] = [{} for _ in range(len(outputs))]
        for name, values in zip(self._output_names, results, strict=False):
            for row, value in zip(rows, values, strict=True):
                row[name] = value
        return to_json({"rows": rows} | ({"notes": list(notes)} if notes else {}))

    def _split_columns(self, body: bytes) -> list[list[Any]]:
        """The values of each input. Rows are matched one by one only if one lacks a name."""
        rows = _parse_rows(body)
        with suppress(KeyError, TypeError):
            return [list(map(itemgetter(name), rows)) for name in self._names]
        rows = [self._match_columns(row, index) for index, row in enumerate(rows)]
        return [list(map(itemgetter(name), rows)) for name in self._names]

    def _match_columns(self, row: Any, index: int) -> dict[str, Any]:
        if not isinstance(row, dict):
            raise RequestError(f"{_format_json(row)} is not an object of columns.", row=index)
        if row.keys() >= self._names:
            return row
        keys = match_column_names(row, self._names)
        if len(keys) < len(self._names):
            name = next(name for name in self._names if name not in keys)
            hint = format_suggestion(
                name, [key[:200] for key in row if key not in self._names][:200]
            )
            detail = f"the column is absent. Send null for a missing value.{hint}"
            raise RequestError(detail, row=index, column=name)
        return {name: row[key] for name, key in keys.items()}


def _parse_rows(body: bytes) -> list[Any]:
    try:
        request = _parse_json(body)
    except (ValueError, RecursionError) as error:
        raise RequestError(f"the request is not valid JSON: {error}.") from None
    if not isinstance(request, dict) or not isinstance(rows := request.get("rows"), list):
        raise RequestError('the request must be {"rows": [{column: value}]}.')
    if len(rows) > MAX_ROWS:
        raise RequestError(f"{len(rows):,} rows exceed the limit of {MAX_ROWS:,}.", 413)
    return rows


def _parse_json(body: bytes) -> Any:
    """`from_json` is three times as fast as `json`, but refuses UTF-16 and a byte order mark."""
    try:
        return from_json(body)
    except ValueError:
        return json.loads(body)


def _parse_iso_time(text: str) -> datetime | None:
    """A time with an offset is converted to UTC, as in a file."""
    if _ISO_DATE.match(text):
        with suppress(ValueError, OverflowError):
            time = datetime.fromisoformat(text)
            return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
    return None


def _format_json(value: Any) -> str:
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "an object"
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 80 else f"{text[:79]}…"
