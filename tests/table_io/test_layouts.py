"""Where the table is in a file: dialects, titles, headers, empty rows and footers."""

from datetime import date

import polars as pl
import pytest

from thinkgraph.blocks import BlockError
from thinkgraph.blocks.catalog.files import read_table

HEADER = "name,town,price,sold\n"
BODY = (
    "Zoë,Leeds,1.5,2024-01-31\nAl,York,20.25,2024-02-01\n"
    "Bea,Leeds,3,2024-03-15\nCy,York,4.5,2024-04-02\n"
)
CLEAN = HEADER + BODY
ROWS = [
    ("Zoë", "Leeds", 1.5, date(2024, 1, 31)),
    ("Al", "York", 20.25, date(2024, 2, 1)),
    ("Bea", "Leeds", 3.0, date(2024, 3, 15)),
    ("Cy", "York", 4.5, date(2024, 4, 2)),
]
VARIANTS = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "a space after each comma": CLEAN.replace(",", ", "),
    "spaces before quotes": CLEAN.replace(",Leeds", ', "Leeds"'),
    "all quoted": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "a hint for Excel": "sep=;\n" + CLEAN.replace(",", ";"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "a byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-be"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "separate accents": CLEAN.replace("ë", "e\u0308"),
    "a title": "Sales report\n\n" + CLEAN,
    "a padded title": "Sales report,,,\n,,,\n" + CLEAN,
    "a title with a comma": "Sales, 2024\n" + CLEAN,
    "a title with a stray quote": 'Sales of 5" pipes\n' + CLEAN,
    "a title of two lines": '"Sales\nreport"\n' + CLEAN,
    "export details": "Exported,2024-05-01,noon\nRows,4\n" + CLEAN,
    "comments": "# Made by hand, in May\n# Rows: 4\n" + CLEAN,
    "group names": "Who,,What,\n" + CLEAN,
    "empty lines first": "\n\n" + CLEAN,
    "units": HEADER + ",,EUR,\n" + BODY,
    "units in brackets": HEADER + "[text],,[€],[day]\n" + BODY,
    "padded names": " name ,town\t, price,sold \n" + BODY,
    "empty rows": CLEAN.replace("Bea", "\n,,,\n  \nBea") + "\n\n",
    "a separator after each line": CLEAN.replace("\n", ",\n"),
    "a separator after each row of data": HEADER + BODY.replace("\n", ",\n"),
    "an empty first column": "," + CLEAN.replace("\n", "\n,")[:-1],
    "the header again": CLEAN.replace("Bea", HEADER + "Bea"),
    "a total": CLEAN + "Total,,29.25,\n",
    "a total that is no sum": CLEAN + "TOTAL:,,7.3,\n",
    "a total with no label": CLEAN + ",,29.25,\n",
    "a total, a mean and a remark": CLEAN + "\nTotal,,29.25,\nMean,,7.31,\nIn euros,,,\n",
    "a source line": CLEAN + "Source: the till\n",
    "a remark after an empty row": CLEAN + "\nPrices include tax\n",
    "a code fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("spelling", VARIANTS)
def test_files_as_people_save_them_read_as_the_clean_one(read, spelling):
    frame = read(VARIANTS[spelling])
    assert frame.columns == ["name", "town", "price", "sold"]
    assert frame.rows() == ROWS


def test_a_clean_file_has_no_notes(read, notes):
    assert read(CLEAN).rows() == ROWS
    assert notes == []


def test_every_row_that_is_left_out_is_reported(read, notes):
    read("Sales\n" + HEADER + ",,EUR,\n" + BODY.replace("Bea", "\nBea") + "Total,,29.25,\n")
    assert set(notes) == {
        'Skipped 1 row above the table: "Sales".',
        'Skipped the row of units or descriptions below the header: "EUR".',
        "Skipped 1 empty row, on line 6.",
        'Skipped 1 row below the table, from line 9: "Total".',
    }


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        "1,2,3\n4,5,6\n7,8,9\n",
        "1,5;2,5\n3,5;4,25\n",
        "5,,,\n1,2,3,4\n5,6,7,8\n9,1,2,3\n",
        "NA,a\n2.5,b\n3.5,c\n",
        "red,small\nblue,large\nred,large\nblue,small\n",
        "3.5\n4.5\n",
        "1,2.5,3\n",
    ],
)
def test_a_file_with_no_header_keeps_its_first_row(read, text):
    frame = read(text)
    assert frame.height == text.count("\n")
    assert frame.columns == [f"column_{n}" for n in range(1, frame.width + 1)]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("country,2019,2020\nChad,4.5,5.5\nPeru,1.5,2.5\n", ["country", "2019", "2020"]),
        ("shop,2024-01-01\na,4\nb,1\n", ["shop", "2024-01-01"]),
        ("0,1,2\n0.5,3,2\n1.5,1,7\n", ["0", "1", "2"]),
        (",value\n0,4.5\n1,5.5\n", ["column_1", "value"]),
        ("name,town\nAl,York\nBea,York\n", ["name", "town"]),
        ("a,a,a_2,A\n1,2,3,4\n", ["a", "a_3", "a_2", "A"]),
        ("*,^a$\n1,2\n", ["*_", "^a$_"]),
        ('"unit\nprice",#\n1,2\n', ["unit price", "#"]),
        ("# x y\n1 2.5\n3 4.5\n", ["x", "y"]),
        ('"a"\t"b"\n"r1"\t1\t2\n"r2"\t3\t4\n', ["column_1", "a", "b"]),
        ("Name,Score,\n,Art,Maths\nAl,1,2\nBea,3,4\n", ["Name", "Score Art", "Score Maths"]),
        ("Report\n\nprice\n1.5\n2.5\n", ["price"]),
        ("Station,Leeds\nHeight,12\n\nday,rain\n1,0.5\n2,1.5\n3,0\n", ["day", "rain"]),
        ("full name\nAl Green\nBea Brown\n", ["full name"]),
        ("a,b\n", ["a", "b"]),
    ],
)
def test_headers_of_many_forms_are_found(read, text, names):
    assert read(text).columns == names


@pytest.mark.parametrize(
    "text",
    [
        "firm,land,staff\nShell,UK,90\nEni,IT,32\nTotal,FR,100\n",
        "name,age,town\nAl,3,York\nBea,4,Leeds\nCy,,\n",
        "name,age\nAl,3\nBea,4\nMax,5\n",
        "name,a,b\nAl,absent,absent\nBea,1,2\nCy,3,4\n",
        "name,age\nAl,3\nBea,4\nCy,5\n,6\n",
        "name,age\nNA,NA\nAl,3\n",
        "tag,count\n#one,1\n# two,2\n",
    ],
)
def test_rows_that_only_resemble_a_footer_or_units_are_kept(read, text):
    assert read(text).height == text.count("\n") - 1


def test_a_total_that_may_be_data_is_an_error_that_names_the_option(read):
    text = "firm,staff\nShell,90\nEni,32\nTotal,100\n"
    with pytest.raises(BlockError, match=r'"Total" on line 4 .* "skip_footer"'):
        read(text)
    assert read(text, skip_footer=0).height == 3
    assert read(text, skip_footer=1).height == 2


@pytest.mark.parametrize("text", ["id,7,2\n1,2,3\n4,9,6\n", "land,2020\nChad,4\nPeru,1\n"])
def test_a_first_row_that_may_be_data_is_an_error_that_names_the_option(read, text):
    with pytest.raises(BlockError, match='"header"'):
        read(text)
    assert read(text, header=True).height == 2


def test_params_overrule_what_is_found(read):
    frame = read("x:y\nskip\na:b\nc:d\n", separator=":", skip_rows=2, header=False)
    assert frame.rows() == [("a", "b"), ("c", "d")]
    assert read("имя\nИван\n".encode("cp1251"), encoding="cp1251").item() == "Иван"


def test_one_column_of_decimal_commas_is_not_split(read):
    assert read("price\n1,5\n2,25\n3\n")["price"].to_list() == [1.5, 2.25, 3]


def test_a_short_last_line_loses_no_row(read, notes):
    assert read(CLEAN + "Di,York").rows() == [*ROWS, ("Di", "York", None, None)]
    assert "line 6" in notes[0]


def test_a_long_line_is_named_past_text_that_spans_lines(read, notes):
    text = CLEAN.replace("Al,", '"A\nl",').replace("Bea,Leeds", "Bea,Leeds,UK")
    with pytest.raises(BlockError, match=r'Line 5 has 5 fields, .* "skip_long_lines"'):
        read(text)
    assert read(text, skip_long_lines=True).height == 3
    assert "Skipped 1 long line, on line 5." in notes


def test_a_missing_field_in_spaced_text_is_rejected(read):
    with pytest.raises(BlockError, match="Line 3 has fewer"):
        read("a b c\n1 2 3\n4   6\n7 8 9\n1 2 4\n", "table.txt")


@pytest.mark.parametrize("rows_before", [1, 30_000])
def test_an_open_quote_is_an_error(read, rows_before):
    text = "a,b\n" + "x,1\n" * rows_before + '"y,2\nz,3\n'
    with pytest.raises(BlockError, match=f'line {rows_before + 2:,} .*"quotes"'):
        read(text)
    assert read(text, quotes=False).height == rows_before + 2


def test_two_unpaired_quotes_are_an_error(read):
    with pytest.raises(BlockError, match="line 202"):
        read("a,b\n" + "x,1\n" * 200 + '"o,1\nx,2\n"q",3\n5",4\n')


def test_inch_marks_are_ordinary_characters(read):
    frame = read('part,size\npipe,5" wide\nnut,small\nbolt,2"\n')
    assert frame["size"].to_list() == ['5" wide', "small", '2"']


def test_an_accent_at_the_end_of_a_long_file_determines_its_encoding(read):
    text = "name,n\n" + "Al,1\n" * 20_000 + "Zoë,2\n"
    assert read(text.encode("cp1252"))["name"][-1] == "Zoë"


def test_real_tables_have_the_kinds_that_people_see_in_them(real_data):
    titanic = read_table(real_data / "tables" / "titanic.csv")
    assert titanic.frame.height == 891
    kinds = [titanic.kinds[name] for name in ("Name", "Ticket", "Sex", "Age")]
    assert kinds == ["text", "text", "category", "number"]
    wine = read_table(real_data / "tables" / "winequality-red.csv").frame
    assert wine.equals(
        pl.read_csv(
            real_data / "tables/winequality-red.csv", separator=";", infer_schema_length=None
        )
    )
