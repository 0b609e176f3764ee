"""Translate a formula's syntax tree, node by node, to polars SQL for a table's columns."""

import re
from dataclasses import replace
from typing import Any

import polars as pl
from lark import ParseTree, Token

from thinkgraph.blocks.errors import BlockError, format_suggestion
from thinkgraph.blocks.transforms.tabular.formula_language import arithmetic, conditions, functions
from thinkgraph.blocks.transforms.tabular.formula_language.grammar import (
    locate_error,
    parse_formula,
    suggest_quoted_name,
    suggest_quoted_text,
    unquote_token,
)
from thinkgraph.blocks.transforms.tabular.formula_language.terms import (
    NULL,
    TEXT_TYPES,
    Term,
    cast_term,
    derive_term,
    get_term_type,
    make_date,
    make_number,
    to_argument,
    to_condition,
    to_finite,
    to_number,
    to_text_operand,
)
from thinkgraph.blocks.transforms.tabular.sql import (
    POLARS_ERRORS,
    SQL_TOO_LONG,
    quote_name,
    quote_text,
    require_deterministic,
)

_NULL_NAMES = ("none", "nan", "na", "np.nan", "math.nan", "pd.na")
_MAX_TREE_DEPTH = 250


def translate_formula(formula: str, schema: pl.Schema) -> tuple[str, str | None]:
    """Translate a formula to polars SQL that has its plain meaning.

    Args:
        formula: The text that the user wrote.
        schema: The columns that it may use.

    Returns:
        The SQL, and the name after a trailing `as`, or None.

    Raises:
        BlockError: The formula is invalid or ambiguous. The message has the character position
            and, where one is known, the correct spelling.
    """
    body, alias = parse_formula(formula, schema).children
    assert not isinstance(body, Token)
    translator = _Translator(formula, schema)
    term = translator.translate_node(body)
    if term.type == "list":
        raise BlockError(
            "The formula must give one number, text, date or boolean for each row, not a list. "
            'Write a column name bare or in "double quotes".'
        )
    if translator.quoting_error and not translator.uses_columns:
        raise translator.quoting_error
    # A non-finite result needs no guard in SQL: the caller replaces it in one pass.
    sql = term.sql if term.may_be_non_finite else to_argument(term).sql
    return sql, unquote_token(alias) if isinstance(alias, Token) else None


class _Translator:
    """Has a `_visit_…` method for each grammar rule, which receives the translated children."""

    def __init__(self, formula: str, schema: pl.Schema) -> None:
        self.formula, self.schema = formula, schema
        self.uses_columns = False
        self.quoting_error: BlockError | None = None

    def translate_node(self, node: ParseTree, depth: int = 0) -> Any:
        if depth > _MAX_TREE_DEPTH:
            raise BlockError(SQL_TOO_LONG)
        children = [
            child if isinstance(child, Token | None) else self.translate_node(child, depth + 1)
            for child in node.children
        ]
        try:
            result = getattr(self, f"_visit_{node.data}")(*children)
        except BlockError as error:
            raise locate_error(str(error), self.formula, node.meta.start_pos) from None
        except POLARS_ERRORS:
            message = "This operation does not accept the types of its operands."
            raise locate_error(message, self.formula, node.meta.start_pos) from None
        if not isinstance(result, Term):
            return result
        return replace(result, source=self.formula[node.meta.start_pos : node.meta.end_pos])

    def _visit_number(self, token: Token) -> Term:
        self._record_column_like_literal(token)
        digits = token.replace("_", "")
        if digits.isdecimal() and len(digits) < 20:
            return make_number(int(digits))
        term = make_number(float(digits))
        if match := re.fullmatch(r"(\d{0,12})\.(\d*[1-9])0*", digits):
            sql, scale = f"{match[1] or 0}.{match[2]}", len(match[2])
            if scale <= arithmetic.MAX_DECIMAL_SCALE:
                return Term(sql, "decimal", literal=term.literal, scale=scale)
        return term

    def _visit_text(self, token: Token) -> Term:
        if "\0" in token:
            raise BlockError("A text cannot contain a NUL character.")
        self._record_column_like_literal(token)
        return Term(str(token), "text", literal=unquote_token(token))

    def _record_column_like_literal(self, token: Token) -> None:
        """Prepare the error for `2020 - 2019` or `'a' = 'b'`, if these are column names."""
        if (name := unquote_token(token)) in self.schema and token != self.formula.strip():
            message = f"{token} is a constant. For the column, write {quote_name(name)}."
            error = locate_error(message, self.formula, token.start_pos or 0)
            self.quoting_error = self.quoting_error or error

    def _visit_name(self, token: Token) -> Term:
        word = token.lower()
        if word in ("true", "false"):
            return Term(word, "boolean")
        if word == "null" or (word in _NULL_NAMES and token not in self.schema):
            return NULL
        if token not in self.schema:
            require_deterministic(word)
        return self._visit_quoted_name(token)

    def _visit_quoted_name(self, token: Token) -> Term:
        if (name := unquote_token(token)) not in self.schema:
            raise BlockError(f'no column "{name}" in the table. {self._suggest_column(token)}')
        self.uses_columns = True
        sql, dtype = quote_name(name), self.schema[name]
        term = Term(
            sql, get_term_type(dtype), row_sql=sql, operator="name", is_float32=dtype == pl.Float32
        )
        if dtype == pl.Enum:  # It would reject a text that is not among its categories.
            return cast_term(term, "text", "text")
        return cast_term(term, "double", "float") if dtype.is_decimal() else term

    def _suggest_column(self, token: Token) -> str:
        name, rest = unquote_token(token), self.formula[token.end_pos :]
        hint = format_suggestion(name, self.schema).lstrip()
        if token.type == "QUOTED_NAME":
            return f"{hint} {suggest_quoted_text(name)}".lstrip()
        owner, _, attribute = name.partition(".")
        if attribute and owner in self.schema:
            return f"A formula has no attributes. Write {name.rpartition('.')[2]}({owner})."
        if attribute in self.schema or rest.startswith("["):
            return 'Write the column name alone, as in price or "unit count".'
        if name.lower() in ("pi", "math.pi", "np.pi"):
            return "Write pi()."
        if hint := suggest_quoted_name(self.formula, self.schema) or hint:
            return hint
        if not self.formula[: token.start_pos].strip() and re.match(r"\s*=[^=]", rest):
            return 'To name a new column, set "name" and write only what follows the =.'
        if re.fullmatch(r"[A-Z]{1,2}[0-9]+", name):
            return "A formula uses column names, not cell references."
        return suggest_quoted_text(name)

    def _visit_typed_literal(self, type_name: Token, text: Token) -> Term:
        if type_name.lower() in ("date", "timestamp", "datetime"):
            return make_date(unquote_token(text))
        if type_name.lower() != "time":
            raise BlockError(f"An operator is missing, as in {type_name} = {text}.")
        return functions.infer_term(f"time {text}", [], self.schema)

    def _visit_interval(self, token: Token) -> Term:
        sql = f"interval {quote_text(' '.join(token.lower().replace("'", ' ').split()[1:]))}"
        if not re.search("[a-z]", sql.removeprefix("interval")):
            raise BlockError("An interval needs a unit, as in interval '3 days'.")
        return Term(sql, "duration", operator="interval")

    def _visit_group(self, term: Term) -> Term:
        return replace(term, operator="name" if term.operator == "name" else "", items=(term,))

    def _visit_sequence(self, *children: Term | Token) -> Term:
        items = tuple(child for child in children if isinstance(child, Term))
        sql = f"[{', '.join(to_argument(item).sql for item in items)}]"
        return derive_term(sql, "list", items, items=items, operator="[]")

    def _visit_subscript(self, term: Term, index: Term) -> Term:
        if term.type != "list":
            raise BlockError(
                f"{term.describe()} has no index. For a character of a text, write "
                f"substr({term.source}, position, 1), counting from 1."
            )
        sql = f"{term.format_operand()}[{to_argument(index).sql}]"
        return functions.infer_term(sql, [term, index], self.schema)

    def _visit_unary(self, sign: Token, term: Term) -> Term:
        if sign == "-" and term.operator == "^":
            base, _, exponent = term.source.rpartition("^")
            raise BlockError(
                f"-{term.source} is ambiguous. Write -({term.source}) or (-{base})^{exponent}."
            )
        return arithmetic.negate_number(term) if sign == "-" else to_number(term)

    def _visit_arithmetic(self, left: Term, symbol: Token, right: Term) -> Term:
        if symbol == "^" and right.operator == "^":
            raise BlockError("a^b^c is ambiguous. Write a^(b^c) or (a^b)^c.")
        if symbol == "^" and left.type == right.type == "boolean":
            raise BlockError(f"^ is a power. Write {left.source} xor {right.source}.")
        return replace(arithmetic.apply_arithmetic(left, symbol, right), operator=str(symbol))

    def _visit_concatenation(self, left: Term, symbol: Token, right: Term) -> Term:
        if "boolean" in (left.type, right.type):
            raise BlockError(
                "|| joins text. To combine conditions, write or. To join a boolean, write "
                "cast(… as text)."
            )
        return replace(arithmetic.concatenate_terms(left, right), operator="||")

    def _visit_logical(self, left: Term, symbol: Token, right: Term) -> Term:
        types = {left.type, right.type}
        if symbol == "&" and "boolean" not in types and types.intersection(TEXT_TYPES):
            # As in a spreadsheet, a missing value counts as empty text.
            first, second = to_text_operand(left).sql, to_text_operand(right).sql
            if left.operator == "&":  # One call for the whole chain, to limit nesting.
                first = first.removeprefix("concat(").removesuffix(")")
            sql = f"concat({first}, {second})"
            return derive_term(sql, "text", [left, right], operator="&")
        if symbol in ("&", "|") and not types <= {"boolean", "null"}:
            other = right if left.type in ("boolean", "null") else left
            bitwise = "bit_and" if symbol == "&" else "bit_or"
            raise BlockError(
                f"{symbol} is ambiguous for {other.describe()}. Write {symbol.type.lower()} "
                f"between two comparisons, || to join text, or {bitwise}(a, b) for bits."
            )
        if symbol.type == "XOR":
            return conditions.compare_terms(to_condition(left), "!=", to_condition(right))
        return conditions.join_conditions(symbol.type.lower(), [left, right])

    def _visit_negation(self, symbol: Token, term: Term) -> Term:
        if symbol != "~" and term.operator == "name":
            term = conditions.to_truth_value(term)
        return conditions.negate_condition(term)

    def _visit_comparison(self, *children: Any) -> Term:
        return conditions.compare_chain(children[::2], [str(token) for token in children[1::2]])

    def _visit_identity(
        self, left: Term, _: Token, negation: Token | None, distinct: Token | None, right: Term
    ) -> Term:
        if not distinct and right.type != "null" and right.sql not in ("true", "false"):
            symbol = "!=" if negation else "="
            raise BlockError(
                f"is takes null, true or false. Write {left.source} {symbol} {right.source}."
            )
        is_equality = bool(negation) == bool(distinct)
        symbol = "is not distinct from" if is_equality else "is distinct from"
        return conditions.compare_terms(left, symbol, right)

    def _visit_membership(self, value: Term, negation: Token | None, _: Token, items: Term) -> Term:
        term = conditions.check_membership(value, items)
        if negation:
            return conditions.negate_condition(term)
        return replace(term, operator="in", items=(value, items))

    def _visit_between(
        self, value: Term, negation: Token | None, _: Token, low: Term, __: Token, high: Term
    ) -> Term:
        bounds = [(">=", low), ("<=", high)]
        comparisons = [conditions.compare_terms(value, *bound) for bound in bounds]
        term = conditions.join_conditions("and", comparisons)
        return conditions.negate_condition(term) if negation else term

    def _visit_match(self, text: Term, negation: Token | None, word: Token, pattern: Term) -> Term:
        for operand in (text, pattern):
            if operand.type not in TEXT_TYPES:
                raise BlockError(
                    f"{word} takes text, but got {operand.describe()}. Convert it with "
                    f"cast({operand.source} as text)."
                )
        operands = [to_argument(text), to_argument(pattern)]
        sql = f" {word} ".join(operand.format_operand() for operand in operands)
        term = conditions.make_predicate(sql, *operands)
        return conditions.negate_condition(term) if negation else term

    def _visit_conditional(self, value: Term, _: Token, condition: Term, default: Term) -> Term:
        return conditions.choose_value([condition], [value, default])

    def _visit_case(self, _: Token, subject: Term | None, *children: Any) -> Term:
        *branches, default, _ = children
        tests = branches[::2]
        if subject:
            tests = [conditions.compare_terms(subject, "=", value) for value in tests]
        return conditions.choose_value(tests, [*branches[1::2], default or NULL])

    def _visit_cast(self, opening: Token, term: Term, sql_type: Token) -> Term:
        function = opening.lower().rstrip("( \t\r\n")
        return functions.convert_term(term, sql_type, self.schema, function)

    def _visit_postfix_cast(self, term: Term, _: Token, sql_type: Token) -> Term:
        return functions.convert_term(term, sql_type, self.schema)

    def _visit_keyword_call(self, opening: Token, *children: Term | Token | None) -> Term:
        name, _, keywords = opening.lower().partition("(")
        arguments = [child for child in children if isinstance(child, Term)]
        template = f"({keywords} {_format_template(children)})"
        return functions.call_function(name.strip(), arguments, self.schema, template)

    def _visit_call(
        self, name: Token, distinct: Token | None, children: list[Any], *clauses: str | None
    ) -> Term:
        arguments = [child for child in children if isinstance(child, Term)]
        template = None
        if name.lower() == "position" and [term.operator for term in arguments] == ["in"]:
            return functions.call_function("strpos", (arguments[0].items or ())[::-1], self.schema)
        if distinct or any(clauses) or any(isinstance(c, Token) and c != "," for c in children):
            ordering, *suffixes = (clause or "" for clause in clauses)
            inner = _format_template([distinct, *children, ordering])
            template = " ".join([f"({inner})", *filter(None, suffixes)])
        return functions.call_function(name.lower(), arguments, self.schema, template)

    def _visit_arguments(self, *children: Term | Token) -> list[Term | Token]:
        return list(children)

    def _visit_keys(self, *children: Term | Token) -> str:
        return " ".join(to_finite(c).sql if isinstance(c, Term) else c.lower() for c in children)

    def _visit_clause(self, keyword: Token, *children: Term | str | None) -> str:
        parts = (to_condition(c).sql if isinstance(c, Term) else c for c in children if c)
        return f"{keyword.lower()} ({' '.join(parts)})"


def _format_template(children: Any) -> str:
    return " ".join("\0" if isinstance(child, Term) else child for child in children if child)
