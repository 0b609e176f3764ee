"""Polars SQL, restricted to deterministic expressions over a table's own columns.

Formulas are translated to it, and model files store it. Its meaning must never change.
"""

import re
from functools import lru_cache

import polars as pl

from thinkgraph.blocks.errors import BlockError

POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
MAX_TOKEN_COUNT = 20_000
# polars takes cubic time over a chain of operators, and exponential time over some nested calls.
MAX_NESTING_DEPTH = 12
SQL_TOO_LONG = "The formula is too complex. Split it in two."
_MAX_SQL_OPERATOR_COUNT = 500
_MAX_SQL_BRACKET_DEPTH = 100
_LINEAR_TIME_CALLS = frozenset(
    "abs and case cast else floor greatest in least not or power round sign then trunc when".split()  # noqa: SIM905
)
_OPERATOR = re.compile(r"[-+*/%<>=!~:&|]+|and|x?or|is|in|i?like|between")
_TOKEN = re.compile(
    r"""\s*('(?:[^']|'')*'|"(?:[^"]|"")+"|`[^`]+`|[^\W\d]\w*"""
    r"|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
    r"|<=|>=|<>|!=|==|::|\|\||//|!?~\*?|[-+*/%<>=(),\[\]&|])"
)
# polars opens the files that a query names, as soon as it parses one.
_QUERY_KEYWORDS = frozenset(
    ["select", "from", "with", "values", "table", "union", "except", "intersect", "join", "exists"]
)
_FUNCTIONS_WITH_FROM = ("extract", "substr", "substring", "trim", "overlay")
_NONDETERMINISTIC = re.compile(r"(random|rand|now|today|current_\w+|localtime\w*)")


@lru_cache(maxsize=512)
def tokenize_sql(sql: str) -> tuple[str, ...]:
    """Return the names, literals and operators of `sql`.

    Raises:
        BlockError: `sql` is empty, too long, or has a character outside those tokens.
    """
    tokens, position, sql = list[str](), 0, sql.rstrip()
    while position < len(sql):
        if not (match := _TOKEN.match(sql, position)):
            raise BlockError(f"Syntax error in the formula at: {sql[position:].lstrip()[:30]}")
        tokens.append(match[1])
        position = match.end()
        if len(tokens) > 2 * MAX_TOKEN_COUNT:
            raise BlockError(SQL_TOO_LONG)
    if not tokens:
        raise BlockError("The formula is empty.")
    return tuple(tokens)


@lru_cache(maxsize=512)
def parse_sql_expression(sql: str) -> pl.Expr:
    """Return `sql` as an expression that reads no file and gives the same result every time.

    Raises:
        BlockError: `sql` has a query or a nondeterministic function, or exceeds a limit. If
            polars rejects it, the polars error is the `__cause__`.
    """
    tokens = tokenize_sql(sql)
    words = ["", "", *(token.lower() for token in tokens)]
    if sum(map(bool, map(_OPERATOR.fullmatch, words))) > _MAX_SQL_OPERATOR_COUNT:
        raise BlockError(SQL_TOO_LONG)
    open_calls: list[str] = []
    for second_last, last, word in zip(words, words[1:], words[2:], strict=False):
        is_argument = last != "(" and bool(open_calls) and open_calls[-1] in _FUNCTIONS_WITH_FROM
        is_comparison = last == "distinct" and second_last in ("is", "not")
        if word in _QUERY_KEYWORDS and not (word == "from" and (is_argument or is_comparison)):
            raise BlockError(f"A formula cannot contain a query: {word}.")
        require_deterministic(word)
        if word == "(":
            open_calls.append(last)
            depth = sum(c.isidentifier() and c not in _LINEAR_TIME_CALLS for c in open_calls)
            if depth > MAX_NESTING_DEPTH or len(open_calls) > _MAX_SQL_BRACKET_DEPTH:
                raise BlockError(SQL_TOO_LONG)
        elif word == ")":
            del open_calls[-1:]
    try:
        # With spaces between them, polars cannot see other tokens than were checked.
        return pl.sql_expr(" ".join(tokens))
    except POLARS_ERRORS as error:
        raise explain_polars_error(error, sql) from error


def require_deterministic(word: str) -> None:
    """Raise BlockError if the lower-case `word` names a function of the clock or of chance."""
    if _NONDETERMINISTIC.fullmatch(word):
        raise BlockError(
            f"{word} would give a different result on each run. Write a fixed date, as in "
            "DATE '2024-01-31', or draw rows with Sample rows."
        )


def explain_polars_error(error: BaseException, sql: str) -> BlockError:
    """Return the error to show for a polars `error` in `sql`, in terms of the formula."""
    cause = str(error)
    names = dict.fromkeys(token for token in tokenize_sql(sql) if token[0] == '"')
    subject = f"The formula on {', '.join(names)}" if names else "The formula"
    if match := re.search(r'conversion from `(\w+).*? failed.*?: \[("[^"]*"|[^,\]]*)', cause):
        hint = "Use try_cast(… as …), which gives a missing value there, or Set kind."
        if match[1] != "str":
            hint = "It is out of range: compute with floats, as in 1.0 * x."
        return BlockError(f"{subject} cannot convert the value {match[2]}. {hint}")
    if match := re.search(r"date components (\(.*?\))", cause):
        return BlockError(f"{subject} gives the year, month and day {match[1]}, which is no date.")
    hints = {
        "regex": "has an invalid regular expression. Escape a literal bracket, as in '\\('.",
        "pattern": "needs a pattern in single quotes, as in name ~ '^A'.",
        "parse dates": "has text that is no ISO date. Convert the column with Set kind.",
        "overflow": "exceeds the range of its type. Compute with floats, as in 1.0 * x.",
        "interval": "has an unsupported interval. Write interval '3 days', or a number of days.",
        "time zone": "mixes dates with and without a time zone. Use cast(… as date).",
    }
    default = "has an operation that does not accept its operands. Check the columns' kinds."
    hint = next((hint for word, hint in hints.items() if word in cause.lower()), default)
    return BlockError(f"{subject} {hint}")


def quote_name(column: str) -> str:
    """Return `column` as a quoted SQL identifier."""
    return '"' + column.replace('"', '""') + '"'


def quote_text(text: str) -> str:
    """Return `text` as an SQL string literal."""
    return "'" + text.replace("'", "''") + "'"
