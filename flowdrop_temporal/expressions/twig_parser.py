"""Twig's expressions: the shared grammar, with filters, tests, slices and arrow functions."""

import inspect
import keyword
import math
from collections.abc import Callable
from typing import ClassVar

from flowdrop_temporal.core.values import Json
from flowdrop_temporal.expressions import operators, php, terms
from flowdrop_temporal.expressions.budget import hold, tick, time_checked
from flowdrop_temporal.expressions.errors import Fault, quote
from flowdrop_temporal.expressions.operators import Operators
from flowdrop_temporal.expressions.parser import Parser
from flowdrop_temporal.expressions.terms import MISSING, Evaluator, Scope, Term
from flowdrop_temporal.expressions.tokens import Token
from flowdrop_temporal.expressions.twig_library import FILTERS, FUNCTIONS, TESTS


def _within(value: Json, whole: Json) -> bool:
    if isinstance(whole, str):
        return php.kind(value) in ("string", "number") and php.text(value) in whole
    members = php.members(whole) if isinstance(whole, list | dict) else []
    return any(php.equals(value, member) for member in time_checked(members))


def _variables(scope: Scope) -> Scope:
    return hold(dict(scope))


def _at_an_end(test: Callable[[str, str], bool]) -> Callable[[Json, Json], bool]:
    """`starts with` and `ends with`, which in Twig hold for two texts only."""

    def operator(value: Json, end: Json) -> bool:
        kinds = {php.kind(value), php.kind(end)}
        if "number" in kinds and kinds <= {"number", "string"}:
            raise Fault("a number starts and ends with nothing: make it text, as in (n ~ '')")
        return kinds == {"string"} and test(value, end)

    return operator


class ExpressionParser(Parser):
    """Parses what is inside a Twig tag."""

    unary: ClassVar[Operators] = operators.UNARY
    binary: ClassVar[Operators] = operators.BINARY | {
        "b-or": (16, lambda a, b: php.integer(a) | php.integer(b)),
        "b-xor": (17, lambda a, b: php.integer(a) ^ php.integer(b)),
        "b-and": (18, lambda a, b: php.integer(a) & php.integer(b)),
        "<=>": (20, php.compare),
        "starts with": (20, _at_an_end(str.startswith)),
        "ends with": (20, _at_an_end(str.endswith)),
        "in": (20, _within),
        "not in": (20, lambda a, b: not _within(a, b)),
        "//": (60, lambda a, b: math.floor(operators.divide(a, b))),
    }
    special: ClassVar[dict[str, int]] = {
        "or": 10,
        "and": 15,
        "has some": 20,
        "has every": 20,
        "is": 100,
        "is not": 100,
        "??": 300,
    }

    def __init__(self, tokens: list[Token]) -> None:
        super().__init__(tokens)
        self.macros: dict[str, Callable[..., Json]] = {}
        self.macro_calls: list[Token] = []
        self.macro_owners = {"_self"}

    def no_else(self) -> Term:
        return terms.constant("")

    def new_name(self) -> Token:
        """The name of a variable that is being given a value."""
        name = self.name()
        if name.value.lower() in ("true", "false", "null", "none"):
            raise Fault(f"{quote(name.value)} cannot be the name of a variable", name.offset)
        return name

    def operand(self) -> Term:
        """A sign binds less tightly than `**`, so `-2 ** 2` is -4."""
        if self.word() != "-":
            return super().operand()
        sign = self.take()
        precedence, negate = self.unary["-"]
        term = self.operation(precedence)
        if self.word() == "**":
            term = self.operate(term, "**", self.binary["**"][0], self.take().offset)
        return terms.call(negate, [term], sign.offset)

    def primary(self) -> Term:
        offset = self.peek().offset
        parts = [super().primary()]
        while self.accept("#{"):
            parts.append(self.expression())
            self.expect("}")
            parts.append(super().primary())
        return terms.call(operators.concatenate, parts, offset) if parts[1:] else parts[0]

    def named(self, name: Token) -> Term:
        if name.value in self.macro_owners and self.accept("."):
            macro, macros = self.name(), self.macros
            self.macro_calls.append(macro)
            self.expect("(")
            arguments = self.listed(self.expression, ")")
            return terms.call(lambda *given: macros[macro.value](*given), arguments, macro.offset)
        if name.value == "attribute" and self.accept("("):
            given = self.listed(self.expression, ")")
            if len(given) != 2:
                raise Fault("attribute takes a value and a name", name.offset)
            return terms.member(given[0], given[1], name.offset, strict=False)
        if self.word() == "(":
            return self.applied("function", FUNCTIONS, name, [])
        if name.value == "_self":
            raise Fault("a template has no name: _self is for calling its macros", name.offset)
        if name.value == "_charset":
            return terms.constant("UTF-8")
        if name.value.lower() == "none":
            return terms.constant(None)
        if name.value == "_context":
            return Term(_variables, _variables)
        return terms.variable(name.value)

    def suffixed(self, term: Term) -> Term:
        while self.word() in (".", "?.", "[", "|"):
            token = self.take()
            if token.value == "|":
                term = self.filtered(term)
            elif token.value == "[":
                term = self.subscripted(term, token.offset)
            else:
                key = self.primary() if self.word() == "(" else self.member_name()
                term = terms.member(term, key, token.offset, strict=False)
        return term

    def subscripted(self, term: Term, offset: int) -> Term:
        key = terms.constant(0) if self.word() == ":" else self.expression()
        if self.accept(":"):
            length = terms.constant(None) if self.word() == "]" else self.expression()
            term = terms.call(FILTERS["slice"], [term, key, length], offset)
        else:
            term = terms.member(term, key, offset, strict=False)
        self.expect("]")
        return term

    def filtered(self, term: Term) -> Term:
        name = self.name()
        if name.value == "raw":
            return Term(term.run, shown=lambda scope: php.Markup(php.text(term.run(scope))))
        if name.value in ("nl2br", "spaceless"):  # These take HTML, so a literal goes in as markup.
            term = Term(term.shown or term.run)
        return self.applied("filter", FILTERS, name, [term])

    def operate(self, left: Term, operator: str, precedence: int, offset: int) -> Term:
        if operator in ("has some", "has every"):
            quantifier = any if operator == "has some" else all
            return terms.call(
                lambda items, arrow: quantifier(
                    php.truthy(arrow(item, key)) for key, item in php.pairs(items)
                ),
                [left, self.arrow()],
                offset,
            )
        if operator == "is":
            return self.tested(left)
        if operator == "is not":
            return terms.call(lambda passed: not passed, [self.tested(left)], offset)
        term = super().operate(left, operator, precedence, offset)
        if operator == "matches":  # Twig prints 0 for no match.
            return Term(term.run, shown=lambda scope: int(term.run(scope)))
        return term

    def tested(self, term: Term) -> Term:
        name = self.name()
        if name.value == "defined":
            if (probe := term.probe) is None:
                raise Fault("only a variable or a member can be defined or not", name.offset)
            return Term(lambda scope: probe(scope) is not MISSING)
        if (two_words := f"{name.value} {self.word()}") in TESTS:
            self.take()
            name = name._replace(value=two_words)
            if self.word() != "(":
                return terms.call(TESTS[two_words], [term, self.operand()], name.offset)
        return self.applied("test", TESTS, name, [term])

    def applied(
        self, what: str, table: dict[str, Callable[..., Json]], name: Token, operands: list[Term]
    ) -> Term:
        """Parse a call's arguments, and check them against the Python function's parameters."""
        if name.value not in table:
            raise Fault(f"there is no {what} {quote(name.value)}", name.offset)
        function = table[name.value]
        signature = inspect.signature(function)
        parameters = list(signature.parameters)
        positional, named = list(operands), {}

        def argument() -> None:
            # An arrow function goes to a parameter called `arrow` only, so is never a value.
            if self.peek().kind == "name" and self.word(1) in ("=", ":"):
                key = self.take().value
                self.take()
                key += "_" * keyword.iskeyword(key)  # Twig has join(and=...) and replace(from=...)
                named[key] = self.arrow() if key == "arrow" else self.expression()
            else:
                wants_arrow = parameters[len(positional) :][:1] == ["arrow"]
                positional.append(self.arrow() if wants_arrow else self.expression())

        if self.accept("("):
            self.listed(argument, ")")
        try:
            signature.bind(*positional, **named)
        except TypeError as error:
            raise Fault(f"{what} {quote(name.value)}: {error}", name.offset) from None
        count = len(positional)

        def with_names(*given: Json) -> Json:
            return function(*given[:count], **dict(zip(named, given[count:], strict=True)))

        operands = [*positional, *named.values()]
        return terms.call(with_names if named else function, operands, name.offset)

    def arrow(self) -> Term:
        """`(a, b) => ...`, as a term whose value is a Python function."""
        if self.accept("("):
            names = self.listed(lambda: self.new_name().value, ")")
        else:
            names = [self.new_name().value]
        self.expect("=>")
        body: Evaluator = self.expression().run

        def close_over(outer: Scope) -> Callable[..., Json]:
            scope = hold(dict(outer))

            def function(*arguments: Json) -> Json:
                tick()
                scope.update(zip(names, arguments, strict=False))
                return body(scope)

            return function

        return Term(close_over)
