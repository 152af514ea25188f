"""The grammar that Twig and the expression language share, parsed by precedence climbing.

The two differ in their tables of operators and in what may follow a value, which a subclass
gives. Parsing builds the closures of `terms` directly; there is no syntax tree.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ClassVar, TypeVar

from flowdrop_temporal.expressions import php, terms
from flowdrop_temporal.expressions.budget import tick
from flowdrop_temporal.expressions.errors import Fault, quote
from flowdrop_temporal.expressions.operators import Operators
from flowdrop_temporal.expressions.terms import Term
from flowdrop_temporal.expressions.tokens import Token

MAX_NESTING = 100
"""Of brackets, operators and tags inside each other."""

_CONSTANTS = {"true": True, "false": False, "null": None}

T = TypeVar("T")


class Parser(ABC):
    """The base of both parsers. It reads tokens, and returns a `Term` for each expression."""

    unary: ClassVar[Operators]
    binary: ClassVar[Operators]
    special: ClassVar[dict[str, int]]
    """The precedence of the operators that do not simply take two values: see `operate`."""

    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = tokens
        self.at = 0
        self.depth = 0

    @abstractmethod
    def named(self, name: Token) -> Term:
        """Parse the variable or the function call that begins with this name."""

    @abstractmethod
    def suffixed(self, term: Term) -> Term:
        """Parse the members, and in Twig the filters, that follow a value."""

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[min(self.at + ahead, len(self.tokens) - 1)]

    def word(self, ahead: int = 0) -> str:
        """The name or symbol that comes next, or "" if that token is anything else."""
        token = self.peek(ahead)
        return token.value if token.kind in ("name", "symbol") else ""

    def take(self) -> Token:
        tick()
        self.at += 1
        return self.peek(-1)

    def accept(self, word: str) -> bool:
        return self.word() == word and bool(self.take())

    def expect(self, word: str) -> None:
        if not self.accept(word):
            raise self.unexpected(quote(word))

    def name(self) -> Token:
        if self.peek().kind != "name":
            raise self.unexpected("a name")
        return self.take()

    def unexpected(self, wanted: str) -> Fault:
        token = self.peek()
        found = "the end" if token.kind == "end" else quote(token.value)
        return Fault(f"expected {wanted} but found {found}", token.offset)

    def listed(self, entry: Callable[[], T], closer: str) -> list[T]:
        """Parse entries that are separated by commas, up to and including `closer`."""
        entries = []
        while not self.accept(closer):
            entries.append(entry())
            if not self.accept(",") and self.word() != closer:
                raise self.unexpected(f'"," or "{closer}"')
        return entries

    @contextmanager
    def nested(self) -> Iterator[None]:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise Fault(f"it nests more than {MAX_NESTING} levels deep", self.peek().offset)
        yield
        self.depth -= 1

    def expression(self) -> Term:
        term = self.operation(0)
        with self.nested():
            return self.conditional(term)

    def conditional(self, term: Term) -> Term:
        if not self.accept("?"):
            return term
        if self.accept(":"):
            return terms.fallback(term, self.expression(), php.truthy)
        then = self.expression()
        return terms.choice(term, then, self.expression() if self.accept(":") else self.no_else())

    def no_else(self) -> Term:
        """The value of `a ? b` when `a` is false."""
        return terms.constant(None)

    def operation(self, floor: int) -> Term:
        """Parse operands that are joined by operators of at least the precedence `floor`."""
        with self.nested():
            left = self.operand()
            while True:
                offset = self.peek().offset
                operator = f"{self.word()} {self.word(1)}"
                if operator not in self.binary and operator not in self.special:
                    operator = self.word()
                precedence = self.special.get(operator) or self.binary.get(operator, (-1,))[0]
                if precedence < floor:
                    return left
                self.at += len(operator.split())
                left = self.operate(left, operator, precedence, offset)

    def operate(self, left: Term, operator: str, precedence: int, offset: int) -> Term:
        right = self.operation(precedence if operator in ("**", "??") else precedence + 1)
        if operator == "??":
            return terms.fallback(left, right, lambda value: value is not None)
        if operator in self.special:
            return terms.logical(left, right, settled_by=operator in ("or", "||"))
        return terms.call(self.binary[operator][1], [left, right], offset)

    def operand(self) -> Term:
        if self.word() not in self.unary:
            return self.suffixed(self.primary())
        token = self.take()
        precedence, function = self.unary[token.value]
        return terms.call(function, [self.operation(precedence)], token.offset)

    def primary(self) -> Term:
        token = self.peek()
        if token.kind == "string":
            return terms.constant(self.take().value)
        if token.kind == "number":
            try:
                return terms.constant(php.number(self.take().value.replace("_", "")))
            except Fault as fault:
                fault.locate(token.offset)
                raise
        if token.kind == "name":
            self.take()
            if token.value.lower() in _CONSTANTS:
                return terms.constant(_CONSTANTS[token.value.lower()])
            return self.named(token)
        if self.accept("["):
            entries = self.listed(lambda: (self.accept("..."), self.expression()), "]")
            return terms.sequence(entries)
        if self.accept("{"):
            return terms.mapping(self.listed(self.map_entry, "}"))
        if not self.accept("("):
            raise self.unexpected("a value")
        term = self.expression()
        self.expect(")")
        return term

    def map_entry(self) -> tuple[Term | None, Term]:
        if self.accept("..."):
            return None, self.expression()
        if self.peek().kind == "name":
            name = self.take()
            key = terms.constant(name.value)
            if self.word() in (",", "}"):
                return key, self.named(name)
        else:
            key = self.primary()
        self.expect(":")
        return key, self.expression()

    def member_name(self) -> Term:
        """Parse the name or the index after a dot."""
        if self.peek().kind not in ("name", "number"):
            raise self.unexpected("a name")
        token = self.take()
        if self.word() == "(":
            raise Fault(f"data has no methods, so {token.value}() cannot be called", token.offset)
        return terms.constant(token.value)
