"""Tables as statistical offices, banks, survey tools and data-mining programs publish them."""

from datetime import date

import polars as pl
import pytest

from thinkgraph.blocks import BlockError
from thinkgraph.blocks.catalog.files import read_table

ROWS = [(f"area {chr(97 + n)}", 310 + 7 * n, 420 + 3 * n, 55 + n, 61 + 2 * n) for n in range(12)]
BODY = "".join(",".join(map(str, row)) + "\n" for row in ROWS)
HEADER = "area,a,b,c,d\n"
STACKED_NAMES = ["area", "2020 men", "2020 women", "2021 men", "2021 women"]


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("area,2020,2020,2021,2021\narea,men,women,men,women\n", STACKED_NAMES),
        ("area,2020,,2021,\n,men,women,men,women\n", STACKED_NAMES),
        (",2020,,2021,\narea,men,women,men,women\n", STACKED_NAMES),
        ("Census\n\narea,2020,,2021,\n,men,women,men,women\n,(n),(n),(n),(n)\n", STACKED_NAMES),
        (
            "area,men,men,women,women\narea,2020,2021,2020,2021\n",
            ["area", "men 2020", "men 2021", "women 2020", "women 2021"],
        ),
        (
            "area,people,,,\n,men,,women,\n,0-19,20+,0-19,20+\n",
            [
                "area",
                *(f"people {sex} {age}" for sex in ("men", "women") for age in ("0-19", "20+")),
            ],
        ),
        (
            "area,pop,pop,pop,pop\narea,2020,2020,2021,2021\narea,m,f,m,f\n",
            ["area", "pop 2020 m", "pop 2020 f", "pop 2021 m", "pop 2021 f"],
        ),
        ("area,a,b,c,d\nWhere?,Your age,Your height,Your score,Your rank\n", [*"_abcd"]),
        ("area,a,b,c,d\nGEO (Labels),,,,\n", [*"_abcd"]),
        ("code,meaning\nx,estimate\ny,forecast\n\n" + HEADER, [*"_abcd"]),
        ("pick,x,y,z,w\nhere,1,2,3,4\n\n\nMain table\n" + HEADER, [*"_abcd"]),
        ("# a remark, with a comma\n" * 150 + HEADER, [*"_abcd"]),
        ("One more remark\n" * 70 + HEADER, [*"_abcd"]),
        (HEADER + "area,2020,2020,2020,2020\n", [*"_abcd"]),
        ("%remark\n\n" * 80 + HEADER, [*"_abcd"]),
        (HEADER + "string,continuous,c,c,c\nmeta,,,,class\n", [*"_abcd"]),
    ],
    ids=range(16),
)
def test_headers_of_several_rows_give_names_and_no_data(read, header, names):
    frame = read(header + BODY)
    assert frame.columns == ["area", *names[1:]]
    assert frame.rows() == ROWS


def test_a_survey_of_words_alone_skips_its_question_rows(read):
    text = 'Q1,Q2\nHappy?,Why?\n"{""ImportId"":""1""}","{""ImportId"":""2""}"\nyes,pay\nno,boss\n'
    assert read(text).rows(named=True) == [{"Q1": "yes", "Q2": "pay"}, {"Q1": "no", "Q2": "boss"}]


def test_orange_declares_which_numbers_are_categories(read):
    frame = read("size\tgrade\nc\td\n\tclass\n1.5\t1\n~\t2\n", "table.tab")
    assert frame.rows() == [(1.5, "1"), (None, "2")]


@pytest.mark.parametrize(
    "footer",
    [
        "\nSpecial value,,,,\n:,not available,,,\n",
        ":,not available\n",
        "Källa: SCB\n",
        "Quelle: Statistisches Bundesamt, Wiesbaden, 2024\n",
        "注：按当年价格计算。\n资料来源：统计局\n",
        "자료: 통계청\n",
        "1) Vorläufig\n2) Geschätzt\n",
        "Les données de la dernière année sont provisoires\n",
        "\nFootnotes\n" + "1,This figure includes the overseas territories\n" * 40,
        "\nAbout\n" + "One more line of remarks\n" * 60,
        "Razem,{},{},{},{}\nŹródło: GUS\n".format(
            *(sum(row[i] for row in ROWS) for i in range(1, 5))
        ),
    ],
    ids=range(11),
)
def test_legends_and_footnotes_in_any_language_are_not_data(read, notes, footer):
    assert read(HEADER + BODY + footer).rows() == ROWS
    assert any("below the table" in note for note in notes)


@pytest.mark.parametrize(
    "text",
    [
        "film,year,score\nAlien: Covenant,2017,6.4\nHeat,1995,8.3\nDune: Part Three,,\n",
        "year,film,score\n1979,Alien,8.5\n1995,Heat,8.3\n,Dune: Part Three,\n",
        "rank,film\n1,Alien\n2,Heat\n3,Total Recall\n",
        "item,count,price\na,1,19.99\nb,2,39.98\nc,3,59.97\n",
        "name,a,b\nAl,1,2\nBea,3,4\n\nCy,NA,NA\n",
        "a,b,c\nc,d,c\nc,c,c\nd,c,d\n",
    ],
)
def test_data_that_resembles_a_footnote_or_a_subtotal_is_kept(read, text):
    assert read(text).height == len(list(filter(None, text.split("\n")))) - 1


@pytest.mark.parametrize("marker", [":", "...", "***", "*", "..", "…", "[x]", ": c"])
def test_markers_of_statistical_offices_are_missing_values(read, marker):
    frame = read(f"year,a,b\n2019,{marker},{marker}\n2020,1.5,{marker}\n2021,2.5,{marker}\n")
    assert frame["a"].to_list() == [None, 1.5, 2.5]
    assert frame["b"].null_count() == (0 if any(map(str.isalpha, marker)) else 3)


SALES = [("North", "a", 1204, 31.5), ("North", "b", 877, 12.25), ("South", "c", 530, 8.0)]
SALES += [("South", "d", 1911, 40.75), ("South", "e", 64, 2.5)]


@pytest.mark.parametrize(
    ("north", "south", "total"),
    [
        ("Subtotal,", "Subtotal,", "Total,"),
        ("North total,", "South total,", "Grand Total,"),
        ("North,Total", "South,Total", None),
        ("Zwischensumme,", "Zwischensumme,", None),
        ("Mellansumma,", "Mellansumma,", "Allt,"),
        (",", ",", None),
    ],
)
def test_subtotals_that_equal_the_sums_above_are_skipped(read, notes, north, south, total):
    lines = [",".join(map(str, row)) for row in SALES]
    lines[2:2] = [f"{north},2081,43.75"]
    lines += [f"{south},2505,51.25", *([f"{total},4586,95"] if total else [])]
    text = "\n".join(["region,shop,units,profit", *lines])
    assert read(text).rows() == SALES
    assert any("subtotal" in note and "line 4" in note for note in notes)
    assert read(text, keep_subtotals=True, skip_footer=0).height == len(lines)


def test_a_subtotal_that_is_no_sum_is_kept_and_noted(read, notes):
    assert read("shop,sales\na,1\nb,2\nSubtotal,7\nc,4\n").height == 4
    assert "line 4" in notes[0]


def test_totals_above_their_parts_are_kept_although_one_matches_by_chance(read):
    groups = [(3, 4), (6, 8), (20, 5), (9, 2)]
    text = "sex,n\n" + "".join(f"Total,{a + b}\nmen,{a}\nwomen,{b}\n" for a, b in groups)
    assert read(text).height == 12


def test_decimal_commas_do_not_outvote_semicolons(read):
    lines = [f"1{n}.03.2023;shop {n};-{n},50" for n in range(8)]
    frame = read("\n".join([*lines, "End of statement, thank you"]))
    assert frame.shape == (8, 3)
    assert frame.row(1) == (date(2023, 3, 11), "shop 1", -1.5)


def test_a_total_in_a_column_of_dates_may_have_any_label(read):
    lines = [f"1{n}.03.2023;-{n},50" for n in range(4)]
    assert read("\n".join(["day;amount", *lines, "Saldo;-8,00"])).height == 4


def test_spaces_and_a_tab_can_both_separate_fields(read):
    frame = read('18.0   8   130.0\t"ford  a"\n15.0   6   ?\t"audi b"\n', "cars.data")
    assert frame.rows() == [(18, 8, 130, "ford  a"), (15, 6, None, "audi b")]


@pytest.mark.parametrize("last", ["Cy,Bath,", "Cy,Bath,ok"])
def test_a_row_shifted_by_a_separator_is_an_error(read, last):
    with pytest.raises(BlockError, match="Line 3 has 4 fields"):
        read(f"name,town,remark\nAl,Leeds,ok\nLee, Bea,York,\n{last}\n")


def test_one_trailing_separator_is_harmless(read):
    assert read("a,b\n1,2\n3,4,\n5,6\n").rows() == [(1, 2), (3, 4), (5, 6)]


def test_single_quotes_enclose_fields(read):
    assert read("a,b\n'1-9, low','1'\n'it''s',2\n").rows() == [("1-9, low", 1), ("it's", 2)]
    assert read("a,b\n'tis,1\n'90s,2\n")["a"].to_list() == ["'tis", "'90s"]


def test_comments_between_rows_are_skipped(read):
    assert read("a,b\n1,2\n# recalibrated\n3,4\n").rows() == [(1, 2), (3, 4)]


def test_commas_between_choices_are_no_decimal_marks(read):
    frame = read('choices,height,price\n3,1.71,"12,50"\n"2,4",1.8,"3,05"\n')
    assert frame.rows() == [("3", 1.71, 12.5), ("2,4", 1.8, 3.05)]


@pytest.mark.parametrize(
    ("name", "shape", "number_count"),
    [
        ("provinces-gbk.csv", (31, 26), 25),
        ("eurostat.xlsx", (21, 38), 38),
        ("energy.xls", (227, 5), 3),
        ("population.xlsx", (846, 16), 13),
        ("iris.tab", (150, 5), 4),
        ("vote.arff", (435, 17), 0),
    ],
)
def test_published_files_are_read(real_data, name, shape, number_count):
    frame = read_table(real_data / "as-saved" / name).frame
    assert frame.shape == shape
    assert frame.select(pl.selectors.numeric()).width == number_count
