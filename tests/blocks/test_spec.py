from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import polars as pl
import pytest

from thinkgraph.blocks import BlockError, Columns, Number, Range, Table, Value, block, note, spread


class Parts(NamedTuple):
    rest: Table
    count: Number


@block
def example(
    tables: list[Table],
    extra: Number | None = None,
    depth: Annotated[int, Range(1, 9)] = 3,
    direction: Literal["left", "right"] = "left",
    columns: Columns = (),
    sizes: list[int] | None = None,
    label: str = "",
) -> Parts:
    """Do a thing.

    Args:
        depth: How deep
            to go.

    Raises:
        depth: This is not an argument's help.
    """
    return tables


def test_the_signature_gives_ports_params_and_help():
    description = example.block
    inputs = [(p.name, p.type, p.required, p.many) for p in description.inputs.values()]
    assert inputs == [("tables", "table", True, True), ("extra", "number", False, False)]
    assert {p.name: p.type for p in description.outputs.values()} == {
        "rest": "table",
        "count": "number",
    }
    assert (description.help, description.params["depth"].help) == (
        "Do a thing.",
        "How deep to go.",
    )


@pytest.mark.parametrize(
    ("param", "value", "message"),
    [
        ("depth", 10, '"depth" must be at most 9, not 10'),
        ("depth", True, "must be a whole number, not true"),
        ("direction", "Rihgt", 'one of "left", "right", not "Rihgt". Did you mean "right"'),
        ("columns", [1], "must be a list of column names"),
    ],
)
def test_a_validation_error_names_the_expected_and_actual_value(param, value, message):
    with pytest.raises(BlockError, match=message):
        example.block.params[param].validate_value(value)


@pytest.mark.parametrize(
    ("param", "text", "value"),
    [
        ("label", "2024", "2024"),
        ("columns", "a, b", ["a", "b"]),
        ("columns", '["a, b"]', ["a, b"]),
        ("sizes", "8,4", [8, 4]),
        ("sizes", "null", None),
    ],
)
def test_a_command_line_value_is_parsed_by_its_params_kind(param, text, value):
    assert example.block.params[param].parse_text(text) == value


def test_an_invalid_signature_raises_an_error_that_names_the_block():
    def untyped(x) -> Number: ...
    def unsupported(x: bytes) -> Number: ...
    def unannotated_result(x: int): ...

    for function, cause in [
        (untyped, "no type"),
        (unsupported, "neither a port"),
        (unannotated_result, "to return"),
    ]:
        with pytest.raises(TypeError, match=f"block {function.__name__}: .*{cause}"):
            block(function)


def test_a_wrong_return_value_is_named():
    @block
    def return_integer() -> Path:
        return 1

    with pytest.raises(BlockError, match="must have the type path, but the block returned int"):
        return_integer.block.call({})
    with pytest.raises(BlockError, match="a tuple of rest, count"):
        example.block.call({"tables": []})


def test_a_block_on_plain_frames_cannot_change_its_input():
    @block
    def drop_column(table: pl.DataFrame) -> pl.DataFrame:
        table.drop_in_place("a")
        return table

    given = Table(pl.DataFrame({"a": [1], "b": [2]}))
    assert drop_column.block.call({"table": given})["table"].frame.columns == ["b"]
    assert given.frame.columns == ["a", "b"]


@block
def annotate(table: Table, text: str) -> Table:
    spread(note, [text, text])
    return table


def test_a_direct_call_puts_its_notes_on_a_copy_of_the_result_and_in_its_repr():
    table = Table(pl.DataFrame({"a": [1]}))
    result = annotate(table, "Chose a.")
    assert (result.notes, table.notes) == (("Chose a.",), ())
    assert repr(result) == "<Table: 1 row × 1 column>\n  note: Chose a."
    assert annotate(result, "Chose b.").notes == ("Chose b.",)


def test_each_output_has_the_notes_of_nested_blocks_too():
    @block
    def outer(table: Table) -> Parts:
        note("Outer.")
        annotate(table, "Inner.")
        return Parts(table, 1)

    parts = outer(Table(pl.DataFrame({"a": [1]})))
    assert (parts.rest.notes, parts.count) == (("Outer.", "Inner."), 1)


def test_a_frozen_dataclass_gets_notes_unless_it_has_a_field_of_that_name():
    @dataclass(frozen=True)
    class Score(Value):
        port = "score"

    @dataclass(frozen=True)
    class Melody(Score):
        notes: str = "CEG"

    @block
    def identity(score: Score) -> Score:
        note("Unchanged.")
        return score

    assert repr(identity(Score())) == "<Score: score>\n  note: Unchanged."
    assert identity(Melody()).notes == "CEG"


def test_the_notes_of_a_number_are_logged(caplog):
    @block
    def count_rows() -> Number:
        note("Skipped 2 rows.")
        return 1

    assert count_rows() == 1
    assert caplog.messages == ["count_rows: Skipped 2 rows."]
