"""Generated files: what was written is what is read, and nothing ends in a traceback."""

import csv
import gzip
import io
import lzma
from contextlib import suppress
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from thinkgraph.blocks import BlockError

CELLS = st.sampled_from(
    [
        *["", " ", "a", "b", "Total", "name", "NA", "?", "-", "true", "é", "#", "*", "\0", "'=1"],
        *[
            "0",
            "1",
            "-2",
            "007",
            "1.5",
            "1,5",
            "1.234",
            "1,234",
            "1 000",
            "$3",
            "4%",
            "(5)",
            "1e999",
        ],
        *["2019", "2020", "2024-01-31", "01/02/2024", "13/02/24 10:00", "2024-01-31T10:00Z", "٣"],
        *['"', '"x"', '"a,b"', '"a\nb"', "\r", "sep=;", "9" * 30],
    ]
)
GRIDS = st.lists(st.lists(CELLS, max_size=4), max_size=8)
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "header": st.booleans(),
        "skip_rows": st.integers(0, 3),
        "skip_footer": st.integers(0, 9),
        "decimal": st.sampled_from(".,"),
        "date_order": st.sampled_from(["day first", "year first"]),
        "missing": st.lists(CELLS, max_size=2),
        "kinds": st.dictionaries(
            st.sampled_from(["a", "column_1"]),
            st.sampled_from(["number", "date", "boolean", "category", "text"]),
            max_size=1,
        ),
        "quotes": st.booleans(),
        "skip_long_lines": st.booleans(),
    },
)


@given(GRIDS, st.sampled_from(",;\t| "), OPTIONS)
def test_any_grid_is_read_or_rejected(read, grid, separator, options):
    with suppress(BlockError):
        assert read("\n".join(map(separator.join, grid)), **options).width > 0


@given(st.binary(max_size=60), st.sampled_from(["t.csv", "t.jsonl", "t.parquet"]))
def test_any_bytes_are_read_or_rejected(read, content, name):
    with suppress(BlockError):
        assert read(content, name).width > 0


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=6),
    st.sampled_from([",.", ".,", " ,", "'.", "\xa0,"]),
    st.sampled_from(["{}", "${}", "{} €", "{}%", " {} "]),
    st.integers(0, 4),
)
def test_numbers_round_trip_or_are_reported_as_ambiguous(
    read_column, integers, marks, frame, decimals
):
    numbers = [round(integer / 10**decimals, decimals) for integer in integers]
    translation = str.maketrans(",.", marks)
    cells = [frame.format(f"{number:,.{decimals}f}".translate(translation)) for number in numbers]
    assert read_column(cells, ";", decimal=marks[1]).to_list() == numbers
    try:
        assert read_column(cells, ";").to_list() == numbers
    except BlockError as error:
        assert decimals in (0, 3), error  # noqa: PT017


@given(
    st.lists(st.dates(date(1970, 1, 1), date(2068, 12, 31)), min_size=1, max_size=6),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%y-%m-%d", "%m-%d-%y", "%d %b %Y"]),
)
def test_dates_round_trip_or_are_reported_as_ambiguous(read_column, dates, pattern):
    try:
        assert read_column([day.strftime(pattern) for day in dates]).to_list() == dates
    except BlockError as error:
        assert '"date_order"' in str(error)  # noqa: PT017


@given(
    st.lists(st.text('ab ,;\t|"\n#é', max_size=8).map("x{}x".format), min_size=1, max_size=8),
    st.sampled_from(",;\t|"),
    st.sampled_from([[], [["A title"], []], [["# made today"]]]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_rows_round_trip_in_any_dialect(read, texts, separator, titles, encoding, quoting):
    rows = [(text, index + 0.5, index) for index, text in enumerate(texts)]
    file = io.StringIO(newline="")
    writer = csv.writer(file, delimiter=separator, quoting=quoting)
    writer.writerows([*titles, ["text", "size", "id"], *rows])
    assert read(file.getvalue().encode(encoding)).rows() == rows


WORDS = ["Zoë", "José", "Besançon", "São Paulo", "a, b", 'a "b"', "x;y", "two\nlines", "plain"]
COLUMNS = {
    "count": st.integers(-(10**6), 10**6),
    "amount": st.integers(-(10**7), 10**7).map(lambda cents: cents / 100),
    "day": st.dates(date(1970, 1, 1), date(2068, 12, 31)),
    "place": st.sampled_from(WORDS),
    "paid": st.booleans(),
}


@st.composite
def draw_table(draw):
    names = draw(st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=4, unique=True))
    row = st.tuples(*(st.none() | COLUMNS[name] | COLUMNS[name] for name in names))
    rows = draw(st.lists(row, min_size=4, max_size=12))
    return ["id", *names], [(1000 + index, *row) for index, row in enumerate(rows)]


@st.composite
def draw_file(draw, names, rows):
    def choose(*options):
        return draw(st.sampled_from(options))

    separator, marker = choose(*",;\t|"), choose("", "NA", "n/a", "?")
    decimal = choose(".", ",") if separator != "," else "."
    pattern = choose("%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%Y. %m. %d.", "%d %b %Y")

    def format_value(value):
        if isinstance(value, float):
            return f"{value:.2f}".replace(".", decimal)
        if isinstance(value, date):
            return value.strftime(pattern)
        return marker if value is None else value

    above = choose([], [["Monthly report"], []], [["# exported today"]] * 3, [[], ["Table 1"]])
    below = choose([], [["Source: our own records"]], [[], ["Quelle: eigene Daten"]])
    body = [list(map(format_value, row)) for row in rows]
    body[2:2] = choose([], [[]], [names], [[""] * len(names)])
    file = io.StringIO(newline="")
    dialect = {"quoting": choose(csv.QUOTE_MINIMAL, csv.QUOTE_ALL), "delimiter": separator}
    writer = csv.writer(file, lineterminator=choose("\n", "\r\n"), **dialect)
    writer.writerows([*above, names, *body, *below])
    content = file.getvalue().encode(choose("utf-8", "utf-8-sig", "utf-16", "cp1252"))
    return choose(bytes, gzip.compress, lzma.compress)(content)


@given(st.data())
def test_a_decorated_table_reads_back_equal_or_names_the_setting(read, data):
    names, rows = data.draw(draw_table())
    try:
        frame = read(data.draw(draw_file(names, rows)))
    except BlockError as error:
        assert 'Set "date_order"' in str(error)  # noqa: PT017
    else:
        assert (frame.columns, frame.rows()) == (names, rows)


FUZZ_SAMPLES = {
    "t.arff": "@relation r\n@attribute 'a b' real\n@attribute c {x,'y'}\n@data\n1,'y'\n{0 2,1 x}\n",
    "columns.json": '{"a": {"0": 1, "1": [2]}, "b": {"0": "x", "1": null}}',
    "split.json": '{"columns": ["a", "a"], "index": [5, 6], "data": [[1, 2], [3, {"b": 4}]]}',
    "table.json": '{"schema": {"primaryKey": ["index"]}, "data": [{"index": 0, "a": [1]}]}',
    "values.json": '[["a", "b"], [1, 2.5], [3, null]]',
    "t.tab": "a\tb\nc\td\n\tclass\n1\tx\n2\ty\n3\tz\n",
    "t.csv": "x,2020,,\nx,m,f,n\na,1,2,3\nb,4,5,:\nSubtotal,5,7,3\nc,1,1,1\n\n:,none\nNote: x\n",
}
FRAGMENTS = [*" \t\n,'\"%{}[]:\\0a\0é", "", "9" * 20, "null", "1e999", "[]", "{}", "\\ud800"]


@pytest.mark.parametrize("name", FUZZ_SAMPLES)
@given(
    st.lists(
        st.tuples(st.integers(0, 99), st.integers(0, 5), st.sampled_from(FRAGMENTS)), max_size=3
    )
)
def test_a_damaged_file_is_read_or_rejected(read, name, edits):
    text = FUZZ_SAMPLES[name]
    for start, length, fragment in edits:
        text = text[:start] + fragment + text[start + length :]
    with suppress(BlockError):
        assert read(text, name).width > 0
