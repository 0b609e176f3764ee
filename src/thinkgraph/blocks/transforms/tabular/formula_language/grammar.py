"""The syntax of a formula, and the messages for text that does not parse."""

import re
from collections.abc import Collection
from functools import cache

from lark import Lark, ParseTree, Token, UnexpectedInput

from thinkgraph.blocks.errors import BlockError
from thinkgraph.blocks.transforms.tabular.sql import (
    MAX_NESTING_DEPTH,
    MAX_TOKEN_COUNT,
    quote_name,
    quote_text,
)

MAX_OPERATOR_COUNT = 200

# The lexer is contextual: a keyword is reserved only where the grammar accepts it, so a column
# can be called "order" or "end". `&` and `|` bind like `and` and `or`, not as they do in Python.
_GRAMMAR = r"""
start: "="? expression [_AS (NAME | QUOTED_NAME | TEXT)]

?expression: disjunction | disjunction IF disjunction _ELSE expression -> conditional
?disjunction: exclusion | disjunction OR exclusion -> logical
?exclusion: conjunction | exclusion XOR conjunction -> logical
?conjunction: negation | conjunction AND negation -> logical
?negation: predicate | (NOT | NOT_SIGN) negation -> negation
?predicate: concatenation
    | concatenation (COMPARATOR concatenation)+ -> comparison
    | predicate IS [NOT] [DISTINCT_FROM] concatenation -> identity
    | concatenation [NOT] IN concatenation -> membership
    | concatenation [NOT] BETWEEN concatenation AND concatenation -> between
    | concatenation [NOT] MATCH concatenation -> match
?concatenation: sum | concatenation CONCAT sum -> concatenation
?sum: product | sum SIGN product -> arithmetic
?product: unary | product FACTOR unary -> arithmetic
?unary: power | SIGN unary -> unary
?power: postfix | postfix POWER unary -> arithmetic
?postfix: atom
    | postfix CAST_SIGN TYPE -> postfix_cast
    | postfix "[" expression "]" -> subscript
?atom: NUMBER -> number
    | TEXT -> text
    | NAME -> name
    | QUOTED_NAME -> quoted_name
    | NAME TEXT -> typed_literal
    | INTERVAL -> interval
    | "(" expression ")" -> group
    | "(" expression COMMA _items? ")" -> sequence
    | "[" _items? "]" -> sequence
    | "{" _items "}" -> sequence
    | CAST expression _AS TYPE ")" -> cast
    | CASE [expression] (_WHEN expression _THEN expression)+ [_ELSE expression] END -> case
    | EXTRACT expression ")" -> keyword_call
    | TRIM [expression] FROM expression ")" -> keyword_call
    | NAME "(" [DISTINCT] arguments [ordering] ")" [within] [filter] [window] -> call
_items: expression (COMMA expression)* COMMA?

arguments: (STAR | expression ((COMMA | FROM | ARGUMENT_WORD) expression)*)?
within: WITHIN_GROUP "(" ordering ")" -> clause
filter: FILTER "(" WHERE expression ")" -> clause
window: OVER "(" [partitioning] [ordering] [FRAME] ")" -> clause
partitioning: PARTITION_BY expression (COMMA expression)* -> keys
ordering: ORDER_BY _sort_key (COMMA _sort_key)* -> keys
_sort_key: expression DIRECTION? NULL_ORDER?

NAME: /[^\W\d]\w*(\.\w+)*/
QUOTED_NAME: /"(?:[^"]|"")*"|`[^`]+`/
TEXT: /'(?:[^']|'')*'/
NUMBER: /([0-9]+(_[0-9]+)*\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?(?![\w.])/i
TYPE: /(double\s+precision|[a-z]\w*)(\s*\(\s*[0-9]+\s*(,\s*[0-9]+\s*)?\))?/i
INTERVAL.2: /interval\s+('[^']*'|[0-9]+)(\s+(year|month|week|day|hour|minute|second)s?\b)?/i
COMPARATOR: /<=|>=|<>|!=|==|[<>=]/
SIGN: /[-+]/
FACTOR: /\*(?!\*)|\/\/?|%/
POWER: /\*\*|\^/
CONCAT: "||"
CAST_SIGN: "::"
COMMA: ","
STAR: /\*/
NOT_SIGN: /[~!]/
OR: /or\b|\|(?!\|)/i
AND: /and\b|&&?/i
MATCH: /(i?like|regexp|rlike)\b|!?~\*?/i
CAST.2: /(try_)?cast\s*\(/i
EXTRACT.2: /extract\s*\(\s*[a-z]+\s+from\b/i
TRIM.2: /trim\s*\(\s*(both|leading|trailing)\b/i
ARGUMENT_WORD: /(for|placing)\b/i
DIRECTION: /(asc|desc)\b/i
NULL_ORDER: /nulls\s+(first|last)\b/i
FRAME: /(rows|range|groups)\b[\w\s.']+/i
"""
_KEYWORDS = (
    "_AS _ELSE _THEN _WHEN BETWEEN CASE DISTINCT END FILTER FROM IF IN IS NOT OVER WHERE XOR "
    "DISTINCT_FROM ORDER_BY PARTITION_BY WITHIN_GROUP"
)
_OPERATOR_TYPES = frozenset(
    "AND BETWEEN CAST_SIGN COMPARATOR CONCAT FACTOR IF IN IS MATCH NOT NOT_SIGN OR POWER SIGN "  # noqa: SIM905
    "XOR".split()
)
_QUOTED = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]+`""")

# Each of these may parse, with a meaning that its author did not intend.
_MISLEADING_PATTERNS = {
    r"(?<![\w./])(19|20)[0-9]{2}([-/])(0?[1-9]|1[012])\2[0-3]?[0-9](?![\w.])": (
        "A date needs single quotes, as in '2024-01-31'. For arithmetic, add spaces."
    ),
    r"(?<![\w./])[0-3]?[0-9]([-/])[0-3]?[0-9]\1(19|20)[0-9]{2}(?![\w.])": (
        "Write a date as '2024-01-31'. For arithmetic, add spaces."
    ),
    r"(?<![\w.])[0-9.]+%(?!\s*(?!(and|or|then|else|end|if)\b)[\w(.\"`])": (
        "A number takes no percent sign: for 15%, write 0.15, or 15 if the column is in percent."
    ),
    r"(?<![\w.])[0-9]{1,3},0[0-9]{2}\b": "A number takes no thousands separator: write 1000.",
}
# Searched for in the formula without its quoted parts, in order, once it has failed to parse.
_SYNTAX_HINTS = {
    r"[‘’“”]": "Use straight quotes: 'text' or \"column name\".",
    r"['\"`]": "A quote is not closed. Inside text, double an apostrophe: 'it''s'.",
    r"\b(select|exists)\b": "A formula cannot contain a query. Write the expression alone.",
    r"^\s*where\b": "Write the condition without where.",
    r";": "Separate arguments with commas, as in if(a > 1, b, c).",
    r"=>|≥|> =": "Write >= for greater than or equal.",
    r"=<|≤|< =": "Write <= for less than or equal.",
    r"===|= =": "Write = for equal.",
    r"!==|≠": "Write != for not equal.",
    r"\?": "Write a choice as if(condition, a, b).",
    r"\[[^]]*:": "For a part of a text, write substr(text, start, length), counting from 1.",
    r"\[@|\[\w+ \w": 'Write a column name in double quotes, as in "unit count".',
    r"[$€£]": "Write numbers without a currency sign, and columns by name.",
    r"[×÷−]": "Write the operators as *, / and -.",
    r"[)\]_]\.[a-z]": "Write a method as a function: lower(name), not name.lower().",
    r"\b(is|not)null\b(?!\s*\()": "Write x is null, or x is not null.",
    r"\bif\b.*\bthen\b": "Write if(condition, a, b), or case when condition then a else b end.",
    r"[\w)]\s+if\b(?!.*\belse\b)": "Write a if condition else b.",
    r"\bcase\b(?!.*\bend\b)": "Write case when condition then a else b end.",
    r"\b(contains|startswith|endswith)\b": "Write name like '%text%', 'text%' or '%text'.",
    r"\bmod\b(?!\s*\()": "Write a % b for the remainder.",
    r"^[^(\[]*[0-9],[0-9]": "A number takes a decimal point and no separator, as in 1234.5.",
    r"(?<![\w.])[0-9.]+([a-df-z]|\s*\()|\)\s*\(": "Write a product with *, as in 2 * x.",
}


def parse_formula(formula: str, column_names: Collection[str]) -> ParseTree:
    """Parse a formula.

    Args:
        formula: The text that the user wrote.
        column_names: The table's columns, for the hint about a name that needs quotes.

    Returns:
        The syntax tree, whose nodes have their character positions.

    Raises:
        BlockError: The formula is empty, exceeds a limit or has a syntax error.
    """
    if not formula.strip():
        raise BlockError("The formula is empty.")
    unquoted = _mask_quoted_parts(formula)
    for pattern, message in _MISLEADING_PATTERNS.items():
        if match := re.search(pattern, unquoted, re.IGNORECASE):
            hint = suggest_quoted_name(formula, column_names)
            raise locate_error(hint or message, formula, match.start())
    parser, tokens = _build_parser().parse_interactive(formula), list[Token]()
    try:
        for token in parser.iter_parse():
            tokens.append(token)
            if len(tokens) > MAX_TOKEN_COUNT:
                raise BlockError(f"The formula has more than {MAX_TOKEN_COUNT:,} tokens.")
        tree: ParseTree = parser.feed_token(Token.new_borrow_pos("$END", "", tokens[-1]))
    except UnexpectedInput as error:
        is_incomplete = getattr(getattr(error, "token", None), "type", "") == "$END"
        position = len(formula.rstrip()) if is_incomplete else error.pos_in_stream or 0
        problem = "The formula is incomplete." if is_incomplete else "Syntax error."
        hint = suggest_quoted_name(formula, column_names) or _find_syntax_hint(unquoted)
        raise locate_error(f"{problem} {hint}".rstrip(), formula, position) from None
    _require_within_limits(tokens)
    return tree


def locate_error(message: str, formula: str, position: int) -> BlockError:
    """Return an error with `message`, and the text of `formula` at the 0-based `position`."""
    excerpt = " ".join(formula[position : position + 40].split())
    location = f"At character {position + 1:,}" if excerpt else "At the end"
    return BlockError(f"{message} {location} of the formula: {excerpt or formula[-40:].strip()}")


def suggest_quoted_name(formula: str, column_names: Collection[str]) -> str:
    """Return a hint if `formula` has a column name without the quotes that it needs, else ""."""
    unquoted = _mask_quoted_parts(formula)
    for name in sorted(column_names, key=len, reverse=True):
        is_plain = re.fullmatch(r"(?!(case|not)$)[^\W\d][\w.]*|[0-9.]*", name, re.IGNORECASE)
        if not is_plain and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", unquoted, re.IGNORECASE):
            return f"Write the column name in double quotes: {quote_name(name)}."
    return ""


def suggest_quoted_text(text: str) -> str:
    """Return the hint for a name that is no column, and may be meant as the literal `text`."""
    if not text:
        return "Write null for a missing value, as in x is null, and '' for empty text."
    return f"If it is text, write it in single quotes: {quote_text(text)}."


def unquote_token(token: str) -> str:
    """Return the content of a name or text token, which may be in quotes."""
    quote = token[0]
    return token[1:-1].replace(quote * 2, quote) if quote in "'\"`" else str(token)


@cache
def _build_parser() -> Lark:
    keywords = (
        f"{name}.{2 + name.count('_', 1)}: /{r'\s+'.join(name.strip('_').split('_'))}\\b/i"
        for name in _KEYWORDS.split()
    )
    return Lark(
        _GRAMMAR + "\n".join([*keywords, r"%ignore /\s+/"]), parser="lalr", propagate_positions=True
    )


def _mask_quoted_parts(formula: str) -> str:
    return _QUOTED.sub(lambda match: "_" * len(match[0]), formula)


def _find_syntax_hint(unquoted: str) -> str:
    for pattern, hint in _SYNTAX_HINTS.items():
        if re.search(pattern, unquoted[:2000], re.IGNORECASE | re.DOTALL):
            return hint
    if unclosed_count := unquoted.count("(") - unquoted.count(")"):
        return "A bracket is not closed." if unclosed_count > 0 else "A bracket is not opened."
    return "Check for a missing operator or value."


def _require_within_limits(tokens: list[Token]) -> None:
    subscript_count = sum(token == "[" for token in tokens)
    operator_count = sum(token.type in _OPERATOR_TYPES for token in tokens) + subscript_count
    if operator_count > MAX_OPERATOR_COUNT:
        raise BlockError(
            f"The formula has more than {MAX_OPERATOR_COUNT} operators. Split it in two."
        )
    depth = 0
    for token in tokens:
        depth += token in ("(", "[", "{") or token.type in ("CAST", "EXTRACT", "TRIM")
        depth -= token in (")", "]", "}")
        if depth > MAX_NESTING_DEPTH:
            raise BlockError(
                f"The formula nests more than {MAX_NESTING_DEPTH} brackets. Split it in two."
            )
