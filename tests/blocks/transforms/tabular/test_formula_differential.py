"""Random formulas, in every accepted spelling, against the same computation in DuckDB."""

import random
from datetime import date, timedelta
from typing import NamedTuple

import duckdb
import polars as pl
import pytest

from thinkgraph.blocks import BlockError
from thinkgraph.blocks.catalog.columns import formula
from thinkgraph.blocks.catalog.rows import filter_rows
from thinkgraph.blocks.table import Table

ROW_COUNT = 40
FORMULAS_PER_SEED = 100
CHOICE, OR, AND, NOT, COMPARISON, CONCAT, SUM, PRODUCT, SIGN, POWER, ATOM = range(11)

MACROS = """
create macro finite(x) as case when isfinite(x) then x end;
create macro floor_mod(a, b) as ((a % nullif(b, 0)) + b) % nullif(b, 0);
"""

# For each result type: the spellings, DuckDB's SQL, the precedence, and each operand's type with
# the lowest precedence that needs no brackets. Floats stay multiples of 1/8, so they are exact.
RULES = {
    "integer": [
        (["{0} + {1}"], "{0} + {1}", SUM, [("integer", SUM), ("integer", PRODUCT)]),
        (["{0} - {1}"], "{0} - {1}", SUM, [("integer", SUM), ("integer", PRODUCT)]),
        (["{0} * {1}"], "{0} * {1}", PRODUCT, [("integer", PRODUCT), ("integer", SIGN)]),
        (["{0} % {1}"], "floor_mod({0}, {1})", PRODUCT, [("integer", PRODUCT), ("integer", SIGN)]),
        (
            ["{0} // {1}"],
            "floor({0} / nullif({1}, 0))::bigint",
            PRODUCT,
            [("integer", PRODUCT), ("integer", SIGN)],
        ),
        (["-{0}"], "-{0}", SIGN, [("integer", SIGN)]),
        (["{0} - {1}"], "{0}::int - {1}::int", SUM, [("boolean", ATOM), ("boolean", ATOM)]),
        (["abs({0})", "ABS({0})"], "abs({0})", ATOM, [("integer", CHOICE)]),
        (["length({0})", "len({0})"], "length({0})", ATOM, [("text", CHOICE)]),
        (["year({0})", "extract(year from {0})"], "year({0})", ATOM, [("date", CHOICE)]),
        (["count({0})"], "count({0}) over ()", ATOM, [("column", CHOICE)]),
        (
            ["sum({0}) over (partition by town)"],
            "sum({0}) over (partition by town)",
            ATOM,
            [("column", CHOICE)],
        ),
    ],
    "number": [
        (["{0} + {1}"], "{0} + {1}", SUM, [("number", SUM), ("integer", PRODUCT)]),
        (["{0} - {1}"], "{0} - {1}", SUM, [("integer", SUM), ("number", PRODUCT)]),
        (["{0} * {1}"], "{0} * {1}", PRODUCT, [("number", PRODUCT), ("number", SIGN)]),
        (["{0} % {1}"], "floor_mod({0}, {1})", PRODUCT, [("number", PRODUCT), ("number", SIGN)]),
        (["{0} ** 2", "{0} ^ 2"], "pow({0}, 2)", POWER, [("number", ATOM)]),
        (["round({0})"], "round({0})", ATOM, [("number", CHOICE)]),
        (
            ["floor({0} / {1})"],
            "floor(finite({0} / {1}))",
            ATOM,
            [("number", PRODUCT), ("integer", SIGN)],
        ),
        (
            ["round({0} / {1})"],
            "round(finite({0} / {1}))",
            ATOM,
            [("integer", PRODUCT), ("integer", SIGN)],
        ),
        (
            ["max({0}, {1})", "greatest({0}, {1})"],
            "greatest({0}, {1})",
            ATOM,
            [("number", CHOICE), ("integer", CHOICE)],
        ),
        (["{0} - {1}"], "({0} - {1})::double", SUM, [("date", ATOM), ("date", ATOM)]),
    ],
    "boolean": [
        (
            ["{0} and {1}", "{0} & {1}", "{0} && {1}"],
            "{0} and {1}",
            AND,
            [("boolean", AND), ("boolean", NOT)],
        ),
        (["{0} OR {1}", "{0} | {1}"], "{0} or {1}", OR, [("boolean", OR), ("boolean", AND)]),
        (["not {0}", "~{0}", "!{0}"], "not {0}", NOT, [("boolean", NOT)]),
        (
            ["{0} = {1}", "{0} == {1}"],
            "{0} = {1}",
            COMPARISON,
            [("integer", CONCAT), ("number", CONCAT)],
        ),
        (
            ["{0} != {1}", "{0} <> {1}"],
            "{0} != {1}",
            COMPARISON,
            [("text", CONCAT), ("text", CONCAT)],
        ),
        (["{0} >= {1}"], "{0} >= {1}", COMPARISON, [("date", CONCAT), ("date", CONCAT)]),
        (["{0} > '2024-01-20'"], "{0} > '2024-01-20'", COMPARISON, [("date", CONCAT)]),
        (
            ["{0} < {1} <= {2}"],
            "{0} < {1} and {1} <= {2}",
            COMPARISON,
            [("integer", CONCAT), ("number", CONCAT), ("integer", CONCAT)],
        ),
        (
            ["{0} not between {1} and {2}"],
            "{0} not between {1} and {2}",
            COMPARISON,
            [("number", CONCAT), ("integer", CONCAT), ("integer", CONCAT)],
        ),
        (
            ["{0} / {1} > 1"],
            "finite({0} / {1}) > 1",
            COMPARISON,
            [("number", PRODUCT), ("integer", SIGN)],
        ),
        (
            ["sqrt({0}) > 1"],
            "case when {0} >= 0 then {0} > 1 end",
            COMPARISON,
            [("number", CHOICE)],
        ),
        (
            ["{0} is null", "{0} = NULL", "{0} is None"],
            "{0} is null",
            COMPARISON,
            [("number", CONCAT)],
        ),
        (
            ["{0} in (1, {1})", "{0} in [1, {1}]"],
            "{0} in (1, {1})",
            COMPARISON,
            [("integer", CONCAT), ("integer", CHOICE)],
        ),
        (
            ["{0} not in (2, null)"],
            "{0} is not null and {0} != 2",
            COMPARISON,
            [("integer", CONCAT)],
        ),
        (["{0} like '%o%'", "'o' in {0}"], "{0} like '%o%'", COMPARISON, [("text column", CONCAT)]),
    ],
    "text": [
        (["{0} || {1}"], "{0} || {1}", CONCAT, [("text", CONCAT), ("integer", SUM)]),
        (["{0} + {1}"], "{0} || {1}", SUM, [("text", SUM), ("text", PRODUCT)]),
        (
            ["({0} & {1})", "concat({0}, {1})"],
            "concat({0}, {1})",
            ATOM,
            [("text", CONCAT), ("text", CONCAT)],
        ),
        (["upper({0})"], "upper({0})", ATOM, [("text", CHOICE)]),
        (["left({0}, 2)", "mid({0}, 1, 2)"], "left({0}, 2)", ATOM, [("text", CHOICE)]),
    ],
    "date": [(["{0} + {1}"], "{0} + {1}::int", SUM, [("date", SUM), ("column", PRODUCT)])],
}
for result_type, rules in RULES.items():
    operands = [("boolean", OR), (result_type, OR), (result_type, CHOICE)]
    spellings = ["if({0}, {1}, {2})", "case when {0} then {1} else {2} end"]
    rules.append((spellings, spellings[1], ATOM, operands))
    rules.append((["{1} if {0} else {2}"], spellings[1], CHOICE, operands))
    rules.append((["coalesce({0}, {1})"], "coalesce({0}, {1})", ATOM, operands[1:]))

LEAVES = {
    "column": ["signed", "unsigned", '"narrow int"'],
    "integer": ["signed", "unsigned", '"narrow int"', "0", "2", "49"],
    "number": ["price", "price", "2.5", "0.125"],
    "boolean": ["flag", "flag", "true"],
    "text column": ["town", "label"],
    "text": ["town", "label", "'York'", "'it''s'"],
    "date": ["sold", "sold", "DATE '2024-02-29'"],
}


class Expression(NamedTuple):
    text: str
    reference_sql: str
    precedence: int


def generate_expression(rng, result_type, depth):
    if not depth or result_type not in RULES or rng.random() < 0.1:
        leaf = rng.choice(LEAVES[result_type])
        cast = {"integer": "::bigint", "number": "::double"}.get(result_type, "")
        return Expression(leaf, leaf + cast, ATOM)
    spellings, reference_sql, precedence, operand_specs = rng.choice(RULES[result_type])
    texts, reference_operands = [], []
    for operand_type, lowest_precedence in operand_specs:
        operand = generate_expression(rng, operand_type, depth - 1)
        needs_brackets = operand.precedence < lowest_precedence
        texts.append(f"({operand.text})" if needs_brackets else operand.text)
        reference_operands.append(f"({operand.reference_sql})")
    text = rng.choice(spellings).format(*texts)
    return Expression(text, reference_sql.format(*reference_operands), precedence)


def generate_frame(rng):
    def draw_column(values, dtype):
        drawn = [None if rng.random() < 0.15 else rng.choice(values) for _ in range(ROW_COUNT)]
        return pl.Series(drawn, dtype=dtype)

    return pl.DataFrame(
        {
            "row_index": range(ROW_COUNT),
            "signed": draw_column([-98, -7, -2, -1, 0, 1, 2, 3, 49], pl.Int64),
            "unsigned": draw_column([0, 1, 2, 5, 255], pl.UInt8),
            "narrow int": draw_column([-128, -3, 0, 2, 127], pl.Int8),
            "price": draw_column([-2.5, -0.5, 0.0, 0.125, 1.0, 2.5, 3.5, 147.0], pl.Float64),
            "flag": draw_column([True, False], pl.Boolean),
            "town": draw_column(["York", "Hull", "Łódź"], pl.Categorical),
            "label": draw_column(["York", "o", "two words"], pl.String),
            "sold": draw_column([date(2024, 1, 1) + timedelta(7 * n) for n in range(9)], pl.Date),
        }
    )


@pytest.mark.parametrize("seed", range(3))
def test_random_formulas_and_filters_agree_with_duckdb(seed):
    rng = random.Random(seed)
    frame = generate_frame(rng)
    table = Table(frame)
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute(MACROS)
        connection.from_arrow(frame.cast({"town": pl.String}).to_arrow()).create("data")
        for _ in range(FORMULAS_PER_SEED):
            result_type = rng.choice(["integer", "number", "boolean", "boolean", "text", "date"])
            text, reference_sql, _ = generate_expression(rng, result_type, depth=3)
            rows = connection.execute(f"select {reference_sql} from data order by row_index")
            expected = [value for (value,) in rows.fetchall()]
            try:
                actual = formula(table, text).column("result").to_list()
            except BlockError as error:
                # The one refusal that a well-typed formula can get.
                assert "^" in text and "is ambiguous. Write -(" in str(error), text  # noqa: PT017, PT018
                continue
            if result_type == "number":
                expected = [value and pytest.approx(value, rel=1e-12) for value in expected]
            assert actual == expected, text
            if result_type == "boolean":
                kept = filter_rows(table, text).column("row_index").to_list()
                assert kept == [index for index, value in enumerate(expected) if value], text
