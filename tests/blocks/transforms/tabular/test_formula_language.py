"""Each Python or spreadsheet spelling has its plain meaning, or an error with the correct one."""

import re
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

from thinkgraph.blocks import BlockError
from thinkgraph.blocks.catalog.columns import formula
from thinkgraph.blocks.catalog.rows import filter_rows
from thinkgraph.blocks.table import Table

TABLE = Table(
    pl.DataFrame(
        {
            "row": [0, 1, 2, 3],
            "n": [7, -7, None, 0],
            "x": [2.5, -2.5, None, 1.005],
            "town": pl.Series(["York", "Hull", None, "Bath"], dtype=pl.Categorical),
            "paid": [True, False, None, True],
            "sold": [date(2024, 1, 31), date(2024, 3, 3), None, date(2020, 1, 1)],
            "unit count": pl.Series([49, 57, 3, 250], dtype=pl.UInt8),
            "hours-per-week": [1.0, float("nan"), 2.0, 3.0],
            "order": [1, 2, 3, 4],
            "2019": [5, 6, 7, 8],
        }
    )
)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("-7 < n < 7", [False, False, None, True]),
        ("7 >= n > x", [True, False, None, False]),
        ("n = 7 & x > 2", [True, False, None, False]),
        ("n == 0 | x < 0", [False, True, None, True]),
        ("(n >= 0) & ~(x > 2)", [False, False, None, True]),
        ("n >= 0 && !paid", [False, False, None, False]),
        ("n > 0 xor x > 0", [False, False, None, True]),
        ("=AND(n >= 0, NOT(x > 2))", [False, False, None, True]),
        ("not n", [False, False, None, True]),
        ("x = NULL", [False, False, True, False]),
        ("x != None", [True, True, False, True]),
        ("x is not None", [True, True, False, True]),
        ("x == np.nan or ISBLANK(town)", [False, False, True, False]),
        ("paid == True", [True, False, None, True]),
        ("paid is not True", [False, True, True, False]),
        ("n in [7, 0]", [True, False, None, True]),
        ("n in (7, NULL)", [True, False, True, False]),
        ("n not in (7, NULL)", [False, True, False, True]),
        ("'or' in town", [True, False, None, False]),
        ("sold in ('2024-01-31', '2020-01-01')", [True, False, None, True]),
        ("'2024-02-01' > sold", [True, False, None, True]),
        ("sold - '2024-01-01' >= 30", [True, True, None, False]),
        ("order > 2", [False, False, True, True]),
        ("x / n > 0", [True, True, None, None]),
        ("sqrt(x) > 0", [True, None, None, True]),
        ('"hours-per-week" > 1', [False, None, True, True]),
        ('"unit count" - 50 < 0', [True, False, True, False]),
        ('"unit count" / 49 = 1', [True, False, False, False]),
        ('"unit count" / 100 = 0.57', [False, True, False, False]),
        ('"unit count" * 1.1 <= 3.3', [False, False, True, False]),
        ("n % 2 = 1", [True, True, None, False]),
    ],
)
def test_condition_has_its_plain_meaning(condition, expected):
    assert formula(TABLE, condition).column("result").to_list() == expected
    kept_rows = filter_rows(TABLE, condition).column("row").to_list()
    assert kept_rows == [row for row, is_met in enumerate(expected) if is_met]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("(n > 5) + (n > 6) - 1", [1, -1, None, -1]),
        ('"unit count" * "unit count"', [2401, 3249, 9, 62500]),
        ('-"unit count"', [-49, -57, -3, -250]),
        ("n // 2", [3, -4, None, 0]),
        ("x // 2", [1, -2, None, 0]),
        ("MOD(n, -2)", [-1, -1, None, 0]),
        ('n % "unit count"', [7, 50, None, 0]),
        ("n / 3.0", [7 / 3, -7 / 3, None, 0]),
        ("n/1000/60/60 > 0", [True, False, None, False]),
        ("-n ** 2", [-49, -49, None, 0]),
        ("2 ^ n", [128, 2**-7, None, 1]),
        ("power(2, 70)", [2**70] * 4),
        ("round(x)", [3, -3, None, 1]),
        ("round(x, 2)", [2.5, -2.5, None, 1.01]),
        ('round("unit count", -2)', [0, 100, 0, 300]),
        ("trunc(0.29 + 0 * x, 2)", [0.29, 0.29, None, 0.29]),
        ("cast(x as decimal(9, 0))", [3, -3, None, 1]),
        ("coalesce(x / n, -1)", [2.5 / 7, 2.5 / 7, -1, -1]),
        ("avg(7 / n)", [0] * 4),
        ('AVERAGE("hours-per-week")', [2] * 4),
        ("max(n, x)", [7, -2.5, None, 1.005]),
        ("=IF(n > 0, 'up', 'down')", ["up", "down", "down", "down"]),
        ("IF(n > 0, x, '')", [2.5, None, None, None]),
        ("1 if n > 0 else -1 if n < 0 else None", [1, -1, None, None]),
        ("case n when null then 1 else 0 end", [0, 0, 1, 0]),
        ("town & '-' & n", ["York-7", "Hull--7", "-", "Bath-0"]),
        ("town + '!'", ["York!", "Hull!", None, "Bath!"]),
        ("position('l' in town)", [0, 3, None, 0]),
        ("count(*) over (partition by paid, order % 3)", [2, 1, 1, 2]),
        ("sold + 1", [date(2024, 2, 1), date(2024, 3, 4), None, date(2020, 1, 2)]),
        ("year(sold + 146097)", [2424, 2424, None, 2420]),
        ("max(sold) + interval '5 hours'", [datetime(2024, 3, 3, 5)] * 4),
    ],
)
def test_expression_has_its_plain_meaning(expression, expected):
    assert formula(TABLE, expression).column("result").to_list() == expected


@pytest.mark.parametrize(
    ("expression", "correction"),
    [
        ('town = "Hull"', "single quotes: 'Hull'"),
        ("town = Hull", "single quotes: 'Hull'"),
        ('x = ""', "x is null"),
        ("unit count > 2", 'double quotes: "unit count"'),
        ("[unit count] > 2", 'double quotes: "unit count"'),
        ("'unit count' > 2", 'double quotes: "unit count"'),
        ("hours-per-week > 2", 'double quotes: "hours-per-week"'),
        ("2019 > 5", 'write "2019"'),
        ("df['x'] > 1", "column name alone"),
        ("town.lower() == 'york'", "lower(town)"),
        ("n = 7 or 0", "in (…, 0)"),
        ("town = 'York' || town = 'Hull'", "write or"),
        ("n > 1 || paid", "write or"),
        ("n & 4 = 4", "bit_and(a, b)"),
        ("~n", "n != 0"),
        ("NOT(paid) + 1", "Expected a condition"),
        ("1 < n > x", "1 < n and n > x"),
        ("n > 5 = false", "use brackets"),
        ("x < NULL", "x is null"),
        ("x is 5", "x = 5"),
        ("n = [1, 2]", "in (a, b)"),
        ("n = '7'", "without quotes: 7"),
        ("town = 1", "single quotes, '1'"),
        ("paid = 'no'", "paid = false"),
        ("town + 1", "town || 1"),
        ("sold > 2024-01-31", "'2024-01-31'"),
        ("sold > '01/02/2024'", "'2024-01-31'"),
        ("sold > 2024", "year(sold)"),
        ("x > 50%", "write 0.15"),
        ("x * 10% + 1 > 0", "write 0.15"),
        ("n in (1,000)", "thousands separator"),
        ("x => 1", "Write >="),
        ("IF(n > 0; 1; 0)", "commas"),
        ("town = ‘York’", "straight quotes"),
        ("-x^2", "-(x^2) or (-x)^2"),
        ("2^3^2", "a^(b^c)"),
        ("log(x)", "ln(x) or log10(x)"),
        ("int(x)", "trunc(x)"),
        ("SUM(n, x)", "n + x"),
        ("rond(x)", 'Did you mean "round"'),
        ("substr(town, -2)", "right(town, 2)"),
        ("town[0]", "substr(town, position, 1)"),
        ("left(n, 1)", "cast(n as text)"),
        ("sqrt(town)", "cast(town as double)"),
        ("lag(x)", "over (order by"),
        ("cast(n as date)", "Set kind"),
        ("(x + 1", "not closed"),
    ],
)
def test_error_gives_the_position_and_the_correction(expression, correction):
    for block in (formula, filter_rows):
        with pytest.raises(BlockError, match=re.escape(correction)) as raised:
            block(TABLE, expression)
        assert re.search(r"At (character \d+|the end) of the formula: \S", str(raised.value))


def test_error_position_is_that_of_the_invalid_part():
    with pytest.raises(BlockError, match=r"At character 11 of the formula: town > 1$"):
        filter_rows(TABLE, "n > 0 and town > 1")


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("cast(town as integer) > 0", 'on "town" cannot convert the value "York". Use try_cast'),
        ("town ~ '('", 'on "town" has an invalid regular expression'),
        ("make_date(2024, n, 1) is null", r'on "n" gives .* \(2024, -7, 1\)'),
    ],
)
def test_error_in_a_value_names_the_column(expression, message):
    for block in (formula, filter_rows):
        with pytest.raises(BlockError, match=message):
            block(TABLE, expression)


def test_trailing_as_names_the_column():
    assert formula(TABLE, 'n + 1 as "next n"').column("next n").to_list() == [8, -6, None, 1]
    with pytest.raises(BlockError, match='"as b", but "name" is "a"'):
        formula(TABLE, "n + 1 as b", name="a")
    with pytest.raises(BlockError, match='Remove "as b"'):
        filter_rows(TABLE, "n > 1 as b")


@pytest.mark.parametrize("digits", [0, 1, 2, 4])
def test_round_takes_every_decimal_half_away_from_zero(digits):
    units = np.random.default_rng(digits).integers(0, 10**10, 5000) * 10 + np.tile([4, 5], 2500)
    values = np.r_[units, -units] / 10 ** (digits + 1)
    expected = np.r_[(units + 5) // 10, -((units + 5) // 10)] / 10**digits
    result = formula(Table(pl.DataFrame({"x": values})), f"round(x, {digits})").column("result")
    np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("condition", ["x = 0.1", "x in (0.1, 7)", "x <= 0.1", "0.1 >= x"])
def test_float32_column_equals_the_literal_that_it_displays(condition):
    table = Table(pl.DataFrame({"x": [0.1, 0.2]}, {"x": pl.Float32}))
    assert formula(table, condition).column("result").to_list() == [True, False]
