"""A new file is read by the rules of the one that a model was trained on."""

import json
from datetime import date

import polars as pl
import pytest

from thinkgraph.blocks import BlockError
from thinkgraph.blocks.table_adapter import cast_to_kind, read_frame

TRAINING = "day;price;zip;sex;age\n31/01/2024;1.234,5;01234;male;30\n01/02/2024;2;99;female;41\n"


@pytest.fixture
def read_next(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text(TRAINING)
    rules = json.loads(json.dumps(read_frame(path).rules))

    def read(text):
        path.write_text(text)
        return read_frame(path, like=rules).frame

    return read


def test_what_is_ambiguous_or_blank_reads_as_before(read_next):
    frame = read_next("day;price;zip;sex;age\n01/02/2024;1.234;12345;MALE;\n")
    assert frame.rows() == [(date(2024, 2, 1), 1234, "12345", "male", None)]
    assert frame["age"].dtype.is_numeric()


def test_columns_in_another_letter_case_keep_their_rules(read_next):
    frame = read_next("DAY;Price;ZIP\n01/02/2024;1.234;12345\n")
    assert frame.rows(named=True) == [{"DAY": date(2024, 2, 1), "Price": 1234, "ZIP": "12345"}]


def test_a_file_that_shows_other_conventions_is_read_by_its_own(read_next):
    frame = read_next("day,price,age\n01/02/2024,1.234,30.5\n12/31/2024,2,40\n")
    assert frame.row(0) == (date(2024, 1, 2), 1.234, 30.5)


def test_a_value_of_another_kind_is_named(read_next):
    with pytest.raises(BlockError, match='"age" should hold a number, but has "old" on line 3'):
        read_next("sex,age\nmale,30\nmale,old\n")


def test_a_column_that_is_already_read_can_take_a_stored_kind():
    assert cast_to_kind(pl.Series([1.0, 2.5]), {"kind": "category"}).to_list() == ["1", "2.5"]
    assert cast_to_kind(pl.Series([1.234]), {"kind": "number", "decimal": ","}).to_list() == [1.234]
    with pytest.raises(BlockError, match='"x" in row 2 of column "a"'):
        cast_to_kind(pl.Series("a", ["1", "x"]), {"kind": "number"})
