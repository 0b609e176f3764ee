"""Function calls and casts. Those that polars gets right are passed on to it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl

from thinkgraph.blocks.errors import BlockError, format_suggestion
from thinkgraph.blocks.transforms.tabular.formula_language.arithmetic import (
    apply_arithmetic,
    round_term,
)
from thinkgraph.blocks.transforms.tabular.formula_language.conditions import (
    choose_value,
    compare_terms,
    join_conditions,
    negate_condition,
    to_truth_value,
)
from thinkgraph.blocks.transforms.tabular.formula_language.terms import (
    DATE_TYPES,
    NULL,
    NUMBER_TYPES,
    TEXT_TYPES,
    Term,
    cast_term,
    derive_term,
    get_term_type,
    make_date,
    to_argument,
    to_float,
    to_number,
    unify_types,
    widen_integer,
)
from thinkgraph.blocks.transforms.tabular.sql import POLARS_ERRORS, parse_sql_expression

_ALIASES = {
    "average": "avg",
    "concatenate": "concat",
    "iif": "if",
    "isblank": "isnull",
    "isna": "isnull",
    "isnan": "isnull",
    "len": "length",
    "mean": "avg",
    "mid": "substr",
    "notna": "notnull",
    "pow": "power",
    "proper": "initcap",
    "std": "stddev",
    "substring": "substr",
    "where": "if",
}
# The allowed numbers of arguments, and the translation.
_TRANSLATED_FUNCTIONS: dict[str, tuple[range, Callable[..., Term]]] = {
    "and": (range(1, 999), lambda *terms: join_conditions("and", terms)),
    "or": (range(1, 999), lambda *terms: join_conditions("or", terms)),
    "not": (range(1, 2), lambda term: negate_condition(to_truth_value(term))),
    "if": (range(3, 4), lambda condition, *values: choose_value([condition], values)),
    "isnull": (range(1, 2), lambda term: compare_terms(term, "=", NULL)),
    "notnull": (range(1, 2), lambda term: compare_terms(term, "!=", NULL)),
    "mod": (range(2, 3), lambda left, right: apply_arithmetic(left, "%", right)),
    "power": (range(2, 3), lambda left, right: apply_arithmetic(left, "**", right)),
    "round": (range(1, 3), lambda *terms: round_term("round", *terms)),
    "trunc": (range(1, 3), lambda *terms: round_term("trunc", *terms)),
}
_PARTIAL_FUNCTIONS = frozenset(
    "acos acosd asin asind corr cot cotd ln log log10 log1p log2 sqrt".split()  # noqa: SIM905
)
_FLOAT_FUNCTIONS = _PARTIAL_FUNCTIONS | frozenset(
    "atan atan2 atan2d atand cbrt cos cosd covar covar_pop covar_samp degrees erf exp radians "  # noqa: SIM905
    "sin sind stddev stddev_samp stdev stdev_samp tan tand var var_samp variance".split()
)
_NUMBER_FUNCTIONS = frozenset(["abs", "ceil", "ceiling", "div", "floor", "sign", "sum"])
_SAME_TYPE_FUNCTIONS = frozenset(["coalesce", "greatest", "ifnull", "least", "nullif"])
_SUGGESTED_FUNCTIONS = (
    *_TRANSLATED_FUNCTIONS,
    *sorted(_FLOAT_FUNCTIONS | _NUMBER_FUNCTIONS | _SAME_TYPE_FUNCTIONS),
    *"avg concat count date_diff date_part day ends_with lag lead left length lower max median "  # noqa: SIM905
    "min month rank replace right row_number split_part starts_with strpos substr trim upper "
    "year".split(),
)
_REPLACEMENTS = {
    "averageif averageifs": "avg(x) filter (where condition)",
    "countifs": "count(*) filter (where condition)",
    "sumif sumifs": "sum(x) filter (where condition)",
    "contains": "name like '%text%'",
    "date_trunc": "make_date(year(x), month(x), 1), or cast(x as date)",
    "datedif days": "end_date - start_date",
    "fillna iferror nvl": "coalesce(x, replacement)",
    "find index instr search": "strpos(text, part), which counts from 1",
    "float value": "cast(x as double)",
    "ifs switch": "case when condition then a when … else b end",
    "int": "trunc(x) to round towards zero, or floor(x) to round down",
    "any isin": "x in (a, b)",
    "nunique": "count(distinct x)",
    "range": "x between low and high",
    "rounddown": "trunc(x, digits)",
    "roundup": "ceil(x)",
    "str text": "cast(x as text)",
    "strip": "trim(text)",
    "substitute": "replace(text, old, new)",
    "weekday": "date_part('isodow', date), where Monday is 1",
}
_REPLACEMENT_BY_NAME = {
    name: text for names, text in _REPLACEMENTS.items() for name in names.split()
}


def call_function(
    name: str, arguments: Sequence[Term], schema: pl.Schema, template: str | None = None
) -> Term:
    """Translate a function call.

    Args:
        name: The function's name, in lower case.
        arguments: Its arguments.
        schema: The table's columns.
        template: The SQL after the name, with `\\0` for each argument, if the call has more
            syntax than commas.

    Raises:
        BlockError: The function does not exist, or does not accept `arguments`.
    """
    name = _resolve_name(name, arguments, schema)
    if name in _TRANSLATED_FUNCTIONS:
        argument_counts, translate = _TRANSLATED_FUNCTIONS[name]
        if len(arguments) not in argument_counts or template:
            expected = " or ".join(map(str, argument_counts[:2]))
            raise BlockError(f"{name}() takes {expected} arguments, but got {len(arguments)}.")
        return translate(*arguments)
    _reject_misleading_call(name, arguments)
    converted = _convert_arguments(name, arguments)
    first, *pieces = (template or f"({', '.join('\0' * len(converted))})").split("\0")
    sql = first + "".join(term.sql + piece for term, piece in zip(converted, pieces, strict=True))
    try:
        term = infer_term(name + sql, converted, schema)
    except POLARS_ERRORS as error:
        raise BlockError(_explain_failed_call(name, arguments, str(error))) from None
    return replace(term, may_be_non_finite=name in _PARTIAL_FUNCTIONS)


def convert_term(term: Term, sql_type: str, schema: pl.Schema, function: str = "cast") -> Term:
    """Translate `function(term as sql_type)`, where `function` is "cast" or "try_cast".

    Raises:
        BlockError: The type does not exist, or `term` cannot be converted to it.
    """
    sql_type = sql_type.lower()
    if re.fullmatch(r"u?(tiny|small|medium|big)?int(eger|[1248])?", sql_type):
        sql_type = "bigint"
    elif sql_type in ("real", "float4"):
        sql_type = "double"
    elif match := re.fullmatch(
        r"(?:decimal|numeric|dec)\s*(?:\(\s*\d+\s*(?:,\s*(\d+)\s*)?\))?", sql_type
    ):
        value = convert_term(term, "double", schema, function)
        digits = Term(match[1] or "0", "integer", literal=int(match[1] or 0))
        return round_term("round", value, digits) if "(" in sql_type else value
    if sql_type in ("date", "timestamp", "datetime") and term.type in NUMBER_TYPES:
        raise BlockError(f"Cannot cast {term.describe()} to a date. Convert it with Set kind.")
    if term.type == "duration" and sql_type not in ("text", "varchar", "interval"):
        term = to_number(term)
    try:
        return infer_term(f"{function}({to_argument(term).sql} as {sql_type})", [term], schema)
    except POLARS_ERRORS:
        raise BlockError(
            f"Cannot cast {term.describe()} to {sql_type}. The types are integer, double, text, "
            "boolean, date and timestamp."
        ) from None


def infer_term(sql: str, operands: Sequence[Term], schema: pl.Schema) -> Term:
    """Return the term for `sql`, typed by evaluating it on a row of missing values.

    Raises:
        PolarsError: polars rejects `sql` for the columns in `schema`.
        BlockError: `sql` exceeds a limit, or uses something that a formula may not.
    """
    try:
        expression = parse_sql_expression(sql)
    except BlockError as error:
        raise error.__cause__ or error from None
    if expression.meta.has_multiple_outputs():
        raise BlockError("A formula gives one column, so it cannot use * or columns().")
    used = pl.Schema({name: schema[name] for name in expression.meta.root_names()})
    dtype = used.to_frame().clear(1).select(expression).dtypes[0]
    term = derive_term(sql, get_term_type(dtype), operands)
    if expression.meta.is_row_separable(schema=used):
        return term
    return replace(term, row_sql=None if expression.meta.is_scalar(schema=used) else sql)


def _resolve_name(name: str, arguments: Sequence[Term], schema: pl.Schema) -> str:
    owner, _, name = name.rpartition(".")
    if owner in ("math", "np", "numpy", "pd") and name == "log" and len(arguments) == 1:
        return "ln"
    name = _ALIASES.get(name, name)
    if owner and owner not in ("math", "np", "numpy", "pd"):
        subject = next((c for c in schema if c.lower() == owner.partition(".")[0]), "x")
        spelling = _REPLACEMENT_BY_NAME.get(name, f"{name}({subject}{', …' * bool(arguments)})")
        raise BlockError(f"A formula has no methods. Write {spelling}.")
    if name in ("max", "min") and len(arguments) > 1:
        return "greatest" if name == "max" else "least"
    return "make_date" if name == "date" and len(arguments) == 3 else name


def _reject_misleading_call(name: str, arguments: Sequence[Term]) -> None:
    sources = [argument.source for argument in arguments]
    if name == "log" and len(arguments) == 1:
        raise BlockError(f"log() is ambiguous. Write ln({sources[0]}) or log10({sources[0]}).")
    if name in ("sum", "avg") and len(arguments) > 1:
        total = " + ".join(sources)
        spelling = total if name == "sum" else f"({total}) / {len(sources)}"
        raise BlockError(f"{name}() aggregates one column. Across columns, write {spelling}.")
    if (
        name == "substr"
        and arguments[1:]
        and isinstance(start := arguments[1].literal, int)
        and start < 1
    ):
        spelling = f"right({sources[0]}, {-start})" if start else f"substr({sources[0]}, 1, …)"
        raise BlockError(f"substr() counts from 1, but start is {start}. Write {spelling}.")
    if any(argument.operator == "[]" for argument in arguments) and not re.search(
        "array|any", name
    ):
        raise BlockError(f'{name}() takes no list. Write a column name bare or in "double quotes".')


def _convert_arguments(name: str, arguments: Sequence[Term]) -> list[Term]:
    if name in _FLOAT_FUNCTIONS:
        arguments = [to_float(term) for term in arguments]
    elif name in _NUMBER_FUNCTIONS:
        arguments = [widen_integer(to_number(term)) for term in arguments]
    elif re.fullmatch("bit_?(and|or|xor|not|count)", name):  # A new file may have them as floats.
        arguments = [
            cast_term(term, "int8", "integer") if term.type == "integer" else term
            for term in arguments
        ]
    elif name in _SAME_TYPE_FUNCTIONS:
        arguments = unify_types(arguments)
        if name in ("greatest", "least"):
            for term in arguments[1:]:
                if "null" not in (term.type, arguments[0].type):
                    compare_terms(arguments[0], "<", term)  # polars would compare them as text.
    elif name in ("date_diff", "datediff"):
        dates = [make_date(t.literal) if isinstance(t.literal, str) else t for t in arguments[1:]]
        arguments = [*arguments[:1], *dates]
    elif name == "date" and len(arguments) == 1 and arguments[0].type in DATE_TYPES:
        arguments = [cast_term(cast_term(arguments[0], "date", "date"), "text", "text")]
    return [to_argument(term) for term in arguments]


def _explain_failed_call(name: str, arguments: Sequence[Term], cause: str) -> str:
    if name in _REPLACEMENT_BY_NAME:
        return f"{name}() is not supported. Write {_REPLACEMENT_BY_NAME[name]}."
    if "unsupported function" in cause:
        return f'There is no function "{name}".{format_suggestion(name, _SUGGESTED_FUNCTIONS)}'
    if "OVER" in cause:
        return f"{name}() needs a window with an order, as in {name}(…) over (order by sold)."
    hint = " Check its arguments and clauses."
    for term in arguments[:1]:
        if "expected `String`" in cause and term.type not in TEXT_TYPES:
            hint = f" Convert it with cast({term.source} as text)."
        elif term.type in TEXT_TYPES and term.literal is None and "`str`" in cause:
            hint = " Convert the text with Set kind or cast(… as …)."
    described = ", ".join(term.describe() for term in arguments) or "an empty argument list"
    return f"{name}() does not accept {described}.{hint}"
