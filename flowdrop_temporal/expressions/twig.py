"""Twig's tags. A template compiles to statements, which write text and change the variables."""

from collections.abc import Callable
from typing import TypeAlias

from flowdrop_temporal.core.values import Json
from flowdrop_temporal.expressions import php, terms
from flowdrop_temporal.expressions.budget import TextBuilder, hold, tick
from flowdrop_temporal.expressions.encodings import ESCAPERS, escape
from flowdrop_temporal.expressions.errors import Fault, quote
from flowdrop_temporal.expressions.terms import Evaluator, Scope, Term
from flowdrop_temporal.expressions.tokens import Token, tokenize
from flowdrop_temporal.expressions.twig_parser import ExpressionParser

Statement: TypeAlias = Callable[[Scope, TextBuilder], object]

_TAGS = ("if", "for", "set", "autoescape", "apply", "with", "do", "macro", "import")
_FILE_TAGS = ("include", "extends", "embed", "use", "from")


def compile_template(source: str, *, autoescape: bool = True) -> Evaluator:
    parser = _TemplateParser(tokenize(source, twig=True))
    parser.strategy = "html" if autoescape else None  # LANG-7
    body, _ = parser.block()
    for call in parser.macro_calls:
        if call.value not in parser.macros:
            raise Fault(f"there is no macro {quote(call.value)}", call.offset)
    return lambda variables: str(_captured(body, dict(variables)))


def _captured(body: Statement, scope: Scope) -> php.Markup:
    out = TextBuilder()
    body(scope, out)
    return hold(php.Markup(out.read()))


def _nothing(scope: Scope, out: TextBuilder) -> None:
    pass


class _TemplateParser(ExpressionParser):
    """Parses a whole template.

    Each `tag_` method starts after its tag's name, and stops before the last `%}`.
    """

    strategy: str | None

    def block(self, *ends: str) -> tuple[Statement, str]:
        """Parse statements up to one of the tags `ends`. Also returns the tag that was found."""
        statements: list[tuple[Statement, int]] = []

        def run(scope: Scope, out: TextBuilder) -> None:
            tick()
            for statement, offset in statements:
                try:
                    statement(scope, out)
                except Fault as fault:
                    fault.locate(offset)
                    raise

        if ends:
            self.expect("%}")
        with self.nested():
            while (token := self.peek()).kind != "end":
                if self.word() == "{%" and self.word(1) in ends:
                    self.take()
                    return run, self.take().value
                statements.append((self.statement(ends), token.offset))
        if ends:
            raise self.unexpected(f"{{% {ends[-1]} %}}")
        return run, ""

    def statement(self, ends: tuple[str, ...]) -> Statement:
        token = self.take()
        if token.kind == "text":
            return lambda scope, out: out.write(token.value)
        if token.value == "{{":
            statement = self.printed(self.expression())
            self.expect("}}")
            return statement
        tag = self.name()
        if tag.value in _FILE_TAGS:
            raise Fault(f"{quote(tag.value)} is not supported: a template stands alone", tag.offset)
        if tag.value not in _TAGS:
            due = f" before {{% {ends[-1]} %}}" if ends else ""
            raise Fault(f"unexpected tag {quote(tag.value)}{due}", tag.offset)
        parse: Callable[[], Statement] = getattr(self, f"tag_{tag.value}")
        statement = parse()
        self.expect("%}")
        return statement

    def printed(self, term: Term) -> Statement:
        value, strategy = term.shown or term.run, self.strategy
        if strategy is None:
            return lambda scope, out: out.write(php.text(value(scope)))
        return lambda scope, out: out.write(escape(value(scope), strategy))

    def tag_if(self) -> Statement:
        branches, end = [], "elseif"
        while end == "elseif":
            condition = self.expression().run
            body, end = self.block("elseif", "else", "endif")
            branches.append((condition, body))
        otherwise = self.block("endif")[0] if end == "else" else _nothing

        def run(scope: Scope, out: TextBuilder) -> object:
            for condition, body in branches:
                if php.truthy(condition(scope)):
                    return body(scope, out)
            return otherwise(scope, out)

        return run

    def tag_for(self) -> Statement:
        first = self.new_name().value
        names = [first, self.new_name().value] if self.accept(",") else ["_key", first]
        self.expect("in")
        source = self.expression().run
        start = self.at
        body, end = self.block("else", "endfor")
        counted = any(token.value == "loop" for token in self.tokens[start : self.at])
        otherwise = self.block("endfor")[0] if end == "else" else _nothing

        def run(outer: Scope, out: TextBuilder) -> None:
            items = source(outer)
            parent = hold(dict(outer))
            scope = hold(dict(outer))
            if not (items and isinstance(items, list | dict)):
                otherwise(scope, out)
            for at, pair in enumerate(php.pairs(items)):
                scope[names[0]], scope[names[1]] = pair
                if counted:
                    scope["loop"] = hold(_loop(at, len(items), parent))
                body(scope, out)
            # A variable outlives the loop only if it was there before.
            outer.update({name: scope[name] for name in outer.keys() - {*names, "loop"}})

        return run

    def tag_set(self) -> Statement:
        names = [self.new_name().value]
        while self.accept(","):
            names.append(self.new_name().value)
        if len(names) == 1 and self.word() == "%}":
            body, _ = self.block("endset")
            values: list[Evaluator] = [lambda scope: _captured(body, scope)]
        else:
            self.expect("=")
            values = [self.expression().run]
            for _ in names[1:]:
                self.expect(",")
                values.append(self.expression().run)
        return lambda scope, out: scope.update(
            zip(names, [value(scope) for value in values], strict=True)
        )

    def tag_autoescape(self) -> Statement:
        outer = self.strategy
        if self.accept("false"):
            self.strategy = None
        elif self.word() == "%}" or self.accept("true"):
            self.strategy = "html"
        elif self.peek().kind == "string" and self.peek().value in ESCAPERS:
            self.strategy = self.take().value
        else:
            raise self.unexpected(f"false or one of {', '.join(map(repr, ESCAPERS))}")
        body, _ = self.block("endautoescape")
        self.strategy = outer
        return body

    def tag_apply(self) -> Statement:
        term = self.filtered(Term(lambda scope: _captured(body, scope)))
        while self.accept("|"):
            term = self.filtered(term)
        body, _ = self.block("endapply")
        return self.printed(term)

    def tag_with(self) -> Statement:
        given = terms.mapping([]) if self.word() == "%}" else self.expression()
        only = self.accept("only")
        body, _ = self.block("endwith")

        def run(scope: Scope, out: TextBuilder) -> None:
            variables = given.run(scope)
            if not isinstance(variables, dict | list | None):
                raise Fault(f"with needs a map, not a {php.kind(variables)}")
            body(hold(({} if only else scope) | php.as_map(variables)), out)

        return run

    def tag_do(self) -> Statement:
        term = self.expression()
        return lambda scope, out: term.run(scope)

    def tag_macro(self) -> Statement:
        name = self.name().value
        self.expect("(")
        parameters = self.listed(self.parameter, ")")
        body, _ = self.block("endmacro")
        self.accept(name)

        def macro(*given: Json) -> php.Markup:
            scope = {
                parameter.value: given[at] if at < len(given) else default.run({})
                for at, (parameter, default) in enumerate(parameters)
            }
            return _captured(body, {**scope, "varargs": list(given[len(parameters) :])})

        self.macros[name] = macro
        return _nothing

    def parameter(self) -> tuple[Token, Term]:
        if (name := self.new_name()).value == "varargs":
            raise Fault("varargs is the name of a macro's further arguments", name.offset)
        return name, self.expression() if self.accept("=") else terms.constant(None)

    def tag_import(self) -> Statement:
        self.expect("_self")
        self.expect("as")
        self.macro_owners.add(self.new_name().value)
        return _nothing


def _loop(at: int, length: int, parent: Scope) -> dict[str, Json]:
    return {
        "index": at + 1,
        "index0": at,
        "revindex": length - at,
        "revindex0": length - at - 1,
        "first": at == 0,
        "last": at == length - 1,
        "length": length,
        "parent": parent,
    }
