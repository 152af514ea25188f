"""The expression language, in the syntax of Symfony's ExpressionLanguage component."""

from collections.abc import Callable
from typing import ClassVar

from flowdrop_temporal.core.values import Json
from flowdrop_temporal.expressions import operators, php, terms
from flowdrop_temporal.expressions.budget import measure
from flowdrop_temporal.expressions.errors import Fault, quote
from flowdrop_temporal.expressions.operators import Operators
from flowdrop_temporal.expressions.parser import Parser
from flowdrop_temporal.expressions.terms import Evaluator, Scope, Term
from flowdrop_temporal.expressions.tokens import Token, tokenize


def compile_expression(source: str, grammar: "type[Grammar] | None" = None) -> Evaluator:
    parser = (grammar or Grammar)(tokenize(source, twig=False))
    term = parser.expression()
    if parser.peek().kind != "end":
        raise parser.unexpected("an operator")
    required = parser.required

    def run(scope: Scope) -> Json:
        # LANG-6: a misspelt name fails every run, not only one that takes its branch.
        for name in required:
            if name.value not in scope:
                known = f"; there are {quote(', '.join(scope))}" if scope else ""
                raise Fault(f"there is no variable {quote(name.value)}{known}", name.offset)
        return measure(term.run(scope))

    return run


def _among(value: Json, collection: Json) -> bool:
    if not isinstance(collection, list | dict):
        raise Fault('"in" needs a list or a map on its right; for text, use "contains"')
    return any(php.identical(value, member) for member in php.members(collection))


def _shift_left(value: Json, bits: Json) -> int:
    shifted = php.integer(value) << min(php.integer(bits), 64)
    return (shifted + 2**63) % 2**64 - 2**63


class Grammar(Parser):
    functions: ClassVar[dict[str, Callable[..., Json]]] = operators.FUNCTIONS
    unary: ClassVar[Operators] = operators.UNARY | {
        "!": operators.UNARY["not"],
        "~": (500, lambda a: ~php.integer(a)),
    }
    binary: ClassVar[Operators] = operators.BINARY | {
        "|": (16, lambda a, b: php.integer(a) | php.integer(b)),
        "^": (17, lambda a, b: php.integer(a) ^ php.integer(b)),
        "&": (18, lambda a, b: php.integer(a) & php.integer(b)),
        "in": (20, _among),
        "not in": (20, lambda a, b: not _among(a, b)),
        "contains": (20, lambda a, b: php.text(b) in php.text(a)),
        "<<": (25, _shift_left),
        ">>": (25, lambda a, b: php.integer(a) >> php.integer(b)),
    }
    special: ClassVar[dict[str, int]] = {"??": 5, "or": 10, "||": 10, "and": 15, "&&": 15}

    def __init__(self, tokens: list[Token]) -> None:
        super().__init__(tokens)
        self.required: list[Token] = []

    def named(self, name: Token) -> Term:
        if not self.accept("("):
            self.required.append(name)
            return terms.variable(name.value)
        if name.value not in self.functions:
            raise Fault(f"there is no function {quote(name.value)}, only min and max", name.offset)
        arguments = self.listed(self.expression, ")")
        return terms.call(self.functions[name.value], arguments, name.offset)

    def suffixed(self, term: Term) -> Term:
        root = len(self.required) - 1 if term.name else None
        strict = True
        while self.word() in (".", "?.", "["):
            token = self.take()
            strict = strict and token.value != "?."  # `?.` also covers the rest of the chain
            if token.value == "[" or (token.value == "?." and self.accept("[")):
                key = self.expression()
                self.expect("]")
            else:
                key = self.member_name()
            term = terms.member(term, key, token.offset, strict=strict)
        if root is not None and self.word() == "??":
            del self.required[root]
        return term
