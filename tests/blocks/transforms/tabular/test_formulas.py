from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thinkgraph.blocks import BlockError
from thinkgraph.blocks.catalog.columns import formula
from thinkgraph.blocks.catalog.learners import ridge
from thinkgraph.blocks.catalog.rows import filter_rows
from thinkgraph.blocks.catalog.scoring import cross_validate
from thinkgraph.blocks.table import Table
from thinkgraph.blocks.transforms.base import FittableTransform, NonReplayableTransform, Transform
from thinkgraph.blocks.transforms.tabular.formula_transform import Formula


@pytest.mark.parametrize(
    ("expression", "expected", "step_type"),
    [
        ('price / "unit count"', [10, None, 7.5, None], Transform),
        ("`unit count` / 2", [0.5, 0, 2, 1], Transform),
        ("upper(town) || '!'", ["YORK!", "LEEDS!", "YORK!", None], Transform),
        ("town like 'Y%' and table", [True, False, True, None], Transform),
        ("town in ('York', 'select from')", [True, False, True, None], Transform),
        ("sold between '2024-01-01' and '2024-02-01'", [True, False, False, None], Transform),
        ("sold - DATE '2024-01-01'", [30, 62, -7, None], Transform),
        ("extract(year from sold)", [2024, 2024, 2023, None], Transform),
        ("price is distinct from 10", [False, True, True, True], Transform),
        (
            "CASE WHEN price > 20 THEN 'high' ELSE 'low' END",
            ["low", "high", "high", "low"],
            Transform,
        ),
        ("1 - -1", [2] * 4, Transform),
        ("coalesce(price, median(price))", [10, 40, 30, 30], FittableTransform),
        ("price / sum(price) + count(*)", [4.125, 4.5, 4.375, None], FittableTransform),
        ("max(price) filter (where table)", [30] * 4, FittableTransform),
        ("price - avg(price) over (partition by town)", [-10, 0, 10, None], FittableTransform),
        ("count(*) over (partition by left(town, 1), table)", [2, 1, 2, 1], FittableTransform),
        ("sold = max(sold)", [False, True, False, None], FittableTransform),
        ('lag(price) over (order by "unit count")', [40, None, None, 10], NonReplayableTransform),
        ('sum(price) over (order by "unit count")', [50, 40, 80, 50], NonReplayableTransform),
    ],
)
def test_formula_values_and_step_type(sales, expression, expected, step_type):
    table = formula(sales, expression)
    assert table.frame.columns == [*sales.frame.columns, "result"]
    assert table.column("result").to_list() == expected
    assert isinstance(table.steps[-1], step_type)


def test_aggregates_are_computed_from_the_training_rows(sales):
    fittable = formula(sales, "max(price) + avg(price) over (partition by town)").steps[-1]
    step = fittable.fit(sales.frame.head(1), ())
    new_rows = pl.DataFrame({"town": ["York", "Hull"]}, {"town": pl.Categorical})
    assert step.sources() == {"result": ["town"]}
    assert step.apply(new_rows)["result"].to_list() == [20, None]


@pytest.mark.parametrize(
    "expression", ["y * 2", "avg(y) over (partition by x)", "lag(x) over (order by x)"]
)
def test_scoring_refuses_a_formula_that_would_leak(expression):
    noise = Table(pl.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), ["x", "y"]))
    with pytest.raises(BlockError, match="result"):
        cross_validate(formula(noise, expression), ridge(), target="y")


@pytest.mark.parametrize(
    "query",
    [
        "price in (select a from read_csv('{}'))",
        "price in (from read_csv('{}'))",
        "price in ((FROM\n read_csv('{}')))",
        "(with t as (from read_csv('{}')) select a from t)",
        "exists(select 1 from read_csv('{}'))",
        "substring((from read_csv('{}')) from 1)",
        "trim(from read_csv('{}'))",
        "price in (values (1) union distinct from read_csv('{}'))",
        "price /* ' */ in (select a from read_csv('{}')) /* ' */",
        "price -- '\n in (select a from read_csv('{}')) -- '",
        "E'\\'' in (select a from read_csv('{}')) or town = E'\\''",
        "'\\'' in (select a from read_csv('{}')) or town = '\\''",
        "$$'$$ in (select a from read_csv('{}')) or town = $$'$$",
        "`'` in (select a from read_csv('{}')) or `'`",
        "read_csv('{}')",
    ],
)
def test_no_formula_opens_a_file(sales, tmp_path, query):
    # Opening this file would raise FileNotFoundError.
    query = query.format((tmp_path / "absent.csv").as_posix())
    for block in (formula, filter_rows):
        with pytest.raises(BlockError):
            block(sales, query)
    with pytest.raises(BlockError):  # As a model file could hold it.
        Formula("result", query).apply(sales.frame)


def test_polars_alone_would_open_the_file(tmp_path):
    with pytest.raises(FileNotFoundError):
        pl.sql_expr(f"(select a from read_csv('{(tmp_path / 'absent.csv').as_posix()}'))")


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("Price * 2", 'no column "Price" in the table. Did you mean "price"'),
        ('town = "Hull"', "single quotes"),
        ("town = 'Hull", "quote is not closed"),
        ("price +", "incomplete"),
        ("upper(price, 1, 2)", r"upper\(\) does not accept price \(number\)"),
        ("sold + town", r"Expected a number, but got town \(category\)"),
        (" ", "empty"),
        ("random()", "each run"),
        ("current_date - sold", "each run"),
        ("columns('.*')", "one column"),
        ("[1, 2]", "one number"),
        ("price" + " + 1" * 500, "200 operators"),
        ("(" * 400 + "1" + ")" * 400, "12 brackets"),
        ("price" + " % 7" * 40, "too complex"),
        ("case when table then " * 2000 + "1" + " end" * 2000, "too complex"),
    ],
    ids=lambda text: text[:20],
)
def test_invalid_formula_raises_block_error(sales, expression, message):
    with pytest.raises(BlockError, match=message):
        formula(sales, expression)


@pytest.mark.parametrize("expression", ["n * n / 2 > 0", "n * 2000000000 + n * 2000000000 > 0"])
def test_integer_overflow_raises(expression):
    table = Table(pl.DataFrame({"n": [3, 4_000_000_000]}))
    for block in (formula, filter_rows):
        with pytest.raises(BlockError, match="In row 2"):
            block(table, expression)
    assert formula(table, "1.0 * n * n").column("result").to_list() == [9, 1.6e19]
    assert formula(table, "power(n, 2)").column("result").to_list() == [9, 1.6e19]
    assert formula(table, "n * 2").column("result").to_list() == [6, 8_000_000_000]


def test_integer_overflow_raises_in_aggregates_and_on_new_rows():
    large = pl.DataFrame({"n": [4 * 10**18 + 1] * 3})
    with pytest.raises(BlockError, match="largest integer"):
        formula(Table(large), "sum(n)")
    assert formula(Table(large), "n % 10").column("result").to_list() == [1] * 3
    step = formula(Table(pl.DataFrame({"n": [1]})), "n * n").steps[-1]
    with pytest.raises(BlockError, match="In row 1"):
        step.apply(large)


def test_fitted_formula_accepts_other_number_types():
    step = formula(Table(pl.DataFrame({"a": [1], "b": [2]})), "a - b + round(a)").steps[-1]
    unsigned = pl.DataFrame({"a": [1], "b": [5]}).cast(pl.UInt8)
    assert step.apply(unsigned)["result"].item() == -3
    assert step.apply(pl.DataFrame({"a": [2.5], "b": [1]}))["result"].item() == 4.5
    step = formula(Table(pl.DataFrame({"a": [1]})), "bit_and(a, 3)").steps[-1]
    assert step.apply(pl.DataFrame({"a": [6.0]}))["result"].item() == 2


@pytest.mark.parametrize(
    ("stored_sql", "expected"),
    [
        ('round ( "x" )', 2),
        ('"n" % 2', -1),
        ('"n" // 2', -3),
        ('( "n" > 5 ) + ( "n" > 6 ) - 1', 2**32 - 1),
        ('"x" = NULL', None),
        ('"x" / 0 > 1', True),
    ],
)
def test_stored_sql_keeps_the_meaning_that_its_model_was_trained_with(stored_sql, expected):
    frame = pl.DataFrame({"x": [2.5], "n": [-7]})
    assert Formula("result", stored_sql).apply(frame)["result"].item() == expected


def test_the_longest_formula_allowed_works(sales):
    assert formula(sales, "price" + " + 1" * 200).column("result")[0] == 210


TOKENS = (
    "a t ( ) ( ) , + - * / = 1 'x' sum avg upper over partition by order from in null and :: [ ]"
)


@given(st.lists(st.sampled_from(TOKENS.split()), max_size=8))
def test_any_tokens_give_a_column_or_a_block_error(tokens):
    table = Table(pl.DataFrame({"a": [1, 2], "t": ["x", "y"]}))
    with suppress(BlockError):
        assert formula(table, " ".join(tokens)).frame.height == 2
