"""The number, date and category rules."""

from datetime import date, datetime

import polars as pl
import pytest

from thinkgraph.blocks import BlockError
from thinkgraph.blocks.columns import get_column_kind


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1", "?", "", "n/a", "NA", "-", "#DIV/0!", "2"], [1, *[None] * 6, 2]),
        (["1,234.5", "12", "1,000,000"], [1234.5, 12, 1e6]),
        (["1.234,5", "12", "1.000.000"], [1234.5, 12, 1e6]),
        (["1\xa0234,5", "2\u202f000", "3 000"], [1234.5, 2000, 3000]),
        (["1'234.5", "1’000"], [1234.5, 1000]),
        (["1,23,456", "12,34,567"], [123456, 1234567]),
        (["$1,200.50", "-$3", "($4.25)", "$-1", "7"], [1200.5, -3, -4.25, -1, 7]),
        (["12,50 €", "1.200,00 €", "-3 €"], [12.5, 1200, -3]),
        (["EUR 5", "EUR 6.5"], [5, 6.5]),
        (["12%", "0.5 %", "-3%"], [12, 0.5, -3]),
        (["5 kg", "6.5kg"], [5, 6.5]),
        (["−5", "6-", "(7)", "+8", " 9 "], [-5, -6, -7, 8, 9]),
        (["1e3", "2.5E-1", ".5", "5."], [1000, 0.25, 0.5, 5]),
        (["１２", "3"], [12, 3]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1.5", "inf", "NaN"], [1.5, None, None]),
        (["9007199254740993", "0", "-1"], [9007199254740993, 0, -1]),
    ],
)
def test_numbers_are_read_however_they_are_written(read_column, cells, numbers):
    assert read_column(cells).to_list() == numbers


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12", "300"],
        ["250.1", "003.1", "42.5"],
        ["12345678901234567890", "12345678901234567891"],
        ["9223372036854775809", "9223372036854775810"],
        ["+4412345678", "+4498765432"],
        ["$5", "€6", "$7", "$8", "€9"],
        ["5 kg", "300 g", "6 kg", "20 g"],
        ["1.2.10", "1.10.11", "2.1.12"],
        ["10.0.0.1", "192.168.100.200"],
        ["1-5", "6-10"],
        ["1 2", "3 4"],
        ["2010-11", "2011-12"],
        ["10:30", "11:45"],
        ["0", "1", "2", "3+"] + ["1"] * 40,
        [str(n) for n in range(1, 60)] + ["12A"],
        ["None", "Mild", "-", "unknown"],
        ["NA", "DE", "FR"],
        ["a", "A", "mA", "MA", "AaBb", "aabb"],
    ],
)
def test_what_only_resembles_numbers_dates_or_missing_values_stays_as_written(read_column, cells):
    assert read_column(cells).to_list() == cells


@pytest.mark.parametrize(("last", "expected"), [("2.5", 2.5), ("007", "007"), ("1,234", 1234)])
def test_a_type_comes_from_all_rows(read_column, last, expected):
    assert read_column([*map(str, range(3000)), last])[-1] == expected


def test_nan_far_down_a_column_of_fractions_is_a_missing_value(read):
    assert read("a,b\n" + "0.5,x\n" * 500 + "NaN,x\n1e999,x\n")["a"].null_count() == 2


def test_a_column_that_is_blank_for_long_still_gets_its_kind(read_column):
    assert read_column(["NA"] * 2999 + ["2024-01-31", "NA"])[-2] == date(2024, 1, 31)


def test_an_unparsable_value_among_measurements_is_an_error_that_names_the_option(
    read_column, notes
):
    cells = [f"{n}.5" for n in range(3000)] + ["about 3"]
    with pytest.raises(BlockError, match=r'"about 3" on line 3,002 .*"missing".*"kinds"'):
        read_column(cells)
    assert read_column(cells, missing=["about 3"]).null_count() == 1
    assert read_column(cells, kinds={"value": "text"})[-1] == "about 3"
    assert read_column(cells, kinds={"value": "number"}).null_count() == 1
    assert "line 3,002" in notes[-1]


def test_a_number_can_be_named_as_a_missing_value(read_column):
    assert read_column(["1.5", "-999", "2", "-999.0"], missing=["-999"]).null_count() == 2


def test_three_decimals_or_thousands_is_resolved_by_the_other_columns(read):
    assert read("a;b\n1.234;0,5\n2.345;1,5\n")["a"].to_list() == [1234, 2345]
    assert read("a;b\n1.234;0.5\n2.345;1.5\n")["a"].to_list() == [1.234, 2.345]
    assert read("a\tb\n1,234\t0.5\n2,345\t1.5\n")["a"].to_list() == [1234, 2345]


def test_a_file_with_commas_between_fields_has_decimal_points(read_column):
    assert read_column(["1.234", "2.345"]).to_list() == [1.234, 2.345]
    assert read_column(["1,234", "2,345"]).to_list() == [1234, 2345]


@pytest.mark.parametrize(("separator", "cell"), [(";", "1.234"), (";", "1,234"), ("\t", "1,234")])
def test_an_ambiguous_number_names_its_line_and_the_param(read_column, separator, cell):
    with pytest.raises(BlockError, match=f'"{cell}" on line 3 .*"decimal"'):
        read_column(["5", cell], separator)
    assert read_column(["5", cell], separator, decimal=cell[1])[1] == 1.234


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01", "2024-12-31"],
        ["2024/2/1", "2024/12/31"],
        ["01/02/2024", "31/12/2024"],
        ["2/1/2024", "12/31/2024"],
        ["1/2/24", "31/12/2024"],
        ["01.02.2024", "31.12.2024"],
        ["01-02-2024", "31-12-2024"],
        ["1 Feb 2024", "31 December 2024"],
        ["01-FEB-24", "31-DEC-24"],
        ["01Feb2024", "31Dec2024"],
        ["February 1, 2024", "Dec 31, 2024"],
        [" 2024-02-01", "31/12/2024 "],
    ],
)
def test_dates_are_read_however_they_are_written(read_column, cells):
    assert read_column([*cells, "?"]).to_list() == [date(2024, 2, 1), date(2024, 12, 31), None]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-12-31T15:30:00",
        "2024-12-31 15:30",
        "2024-12-31 15:30:00.000",
        "2024-12-31T15:30:00Z",
        "2024-12-31T21:00:00+05:30",
        "2024-12-31 16:30:00 +0100",
        "2024-12-31 15:30:00 UTC",
        "12/31/2024 3:30 PM",
        "31.12.2024, 15:30",
    ],
)
def test_times_are_read_beside_plain_dates(read_column, cell):
    times = read_column([cell, "2024-01-01"]).to_list()
    assert times == [datetime(2024, 12, 31, 15, 30), datetime(2024, 1, 1)]


def test_day_first_dates_are_recognised_from_the_whole_column(read_column):
    assert read_column(["01/02/2024"] * 3000 + ["13/02/2024"])[0] == date(2024, 2, 1)
    assert read_column(["01/02/2024"] * 3000 + ["02/13/2024"])[0] == date(2024, 1, 2)


def test_another_column_determines_the_order_of_dates(read):
    assert read("a,b\n01/02/2024,31/12/2024\n")["a"][0] == date(2024, 2, 1)


@pytest.mark.parametrize("cell", ["01/02/2024", "24-01-31"])
def test_an_ambiguous_date_names_its_line_and_the_param(read_column, cell):
    with pytest.raises(BlockError, match=f'"{cell}" on line 2 .*"date_order"'):
        read_column([cell])


def test_the_order_of_dates_can_be_set(read_column):
    orders = ["day first", "month first", "year first"]
    found = [read_column(["01/02/03"], date_order=order)[0] for order in orders]
    assert found == [date(2003, 2, 1), date(2003, 1, 2), date(2001, 2, 3)]


def test_an_impossible_date_is_named(read_column):
    with pytest.raises(BlockError, match='"2024-02-30" on line 32 is not a date'):
        read_column(["2024-02-01"] * 30 + ["2024-02-30"])


@pytest.mark.parametrize("cell", ["20240131", "45322"])
def test_numbers_become_dates_on_request(read_column, cell):
    assert read_column([cell], kinds={"value": "date"})[0] == date(2024, 1, 31)


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["TRUE", "false", "True", ""], "boolean"),
        (["yes", "no"] * 5, "category"),
        ([f"id{n}" for n in range(100)], "text"),
        ([f"id{n}" for n in range(40_000)], "text"),
        (["A sentence that runs on for a good while, as those of reviews often do."] * 9, "text"),
        (["", ""], "text"),
    ],
)
def test_words_are_booleans_categories_or_text(read_column, cells, kind):
    assert get_column_kind(read_column(cells).dtype) == kind


def test_spellings_of_one_word_are_one_category(read_column, notes):
    cells = ["male", "Male", "MALE ", "male.", "male", "female", "NA"]
    assert read_column(cells).to_list() == [*["male"] * 5, "female", None]
    assert any("merged" in note for note in notes)
    assert read_column(cells, merge_spellings=False).n_unique() == 6


def test_kinds_can_be_set(read):
    frame = read("a,b\n1.50,y\n2.25,n\n", kinds={"a": "category", "b": "boolean"})
    assert frame.rows() == [("1.50", True), ("2.25", False)]
    assert frame.dtypes == [pl.Categorical, pl.Boolean]
    with pytest.raises(BlockError, match='Did you mean "a"'):
        read("a,b\n1,2\n", kinds={"A": "text"})
    with pytest.raises(BlockError, match="must be one of number"):
        read("a,b\n1,2\n", kinds={"a": "float"})


@pytest.mark.parametrize(
    "cell", ["2023.04.17.", "2023. 4. 17.", "17. 4. 2023", "17.04.2023.", "2023년 4월 17일"]
)
def test_dates_may_have_spaces_and_a_final_dot(read_column, cell):
    assert read_column([cell]).to_list() == [date(2023, 4, 17)]


@pytest.mark.parametrize("cells", [["14E2", "3E10"], ["7E5", "2E3"], ["1234", "5E10", "7781"]])
def test_codes_that_resemble_exponents_stay_as_written(read_column, cells):
    assert read_column(cells).to_list() == cells


@pytest.mark.parametrize(
    "cells", [["1E3", "1E6"], ["5e3", "2e4"], ["3E+10", "2E3"], ["2E6", "50", "7"]]
)
def test_exponents_are_numbers(read_column, cells):
    assert read_column(cells).to_list() == list(map(float, cells))


@pytest.mark.parametrize(
    ("first", "last"),
    [("1", "007"), ("1", "+4412345678"), ("1", "00"), ("true", "maybe"), ("1", "9" * 20)],
)
def test_a_late_code_keeps_a_plain_column_as_written(read, first, last):
    column = read("a,b\n" + f"{first},x\n" * 300 + f"{last},x\n")["a"]
    assert (column[0], column[-1]) == (first, last)


@pytest.mark.parametrize("last", ["52951-07-27", "24-01-31", "01/02/2024"])
def test_a_late_date_in_another_format_is_not_guessed(read, last):
    with pytest.raises(BlockError, match=f'"{last}" on line 302'):
        read("a,b\n" + "2024-01-31,x\n" * 300 + f"{last},x\n")
