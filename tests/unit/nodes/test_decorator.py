"""What `@node` reads from a function."""

import functools
import socket
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any, NotRequired, TypedDict

import pytest
from pydantic import BaseModel, field_validator

from flowdrop_temporal.core.errors import SettingsError
from flowdrop_temporal.graph.node_type import ABSENT
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.decorator import Port, node
from tests.support.jobs import Job

cases, rule = pytest.mark.parametrize, pytest.mark.rule
Hidden = Annotated[int, Port(exposed=False)]


class Model(BaseModel):
    day: date
    count: Hidden = 0

    @field_validator("count")
    @classmethod
    def _lucky(cls, count):
        if count == 13:
            raise ValueError("unlucky")
        return count


@dataclass(slots=True)
class Record:
    day: date
    count: Hidden = 0


class Keyed(TypedDict):
    day: date
    count: NotRequired[Hidden]


class Tree(TypedDict):
    name: str
    children: NotRequired[list["Tree"] | None]


def test_a_function_describes_its_node_type_and_stays_callable():
    @node(max_retries=2)
    def look_up(context: Context, key: str, size: Annotated[int, Port("pageSize", False)] = 5):
        """Finds a
        thing.

        And more."""
        return key * size

    made, (key, size) = look_up.type, look_up.type.parameters.values()
    assert (made.id, made.executor, made.max_retries) == ("look_up", "python:look_up", 2)
    assert (made.label, made.description) == ("Look up", "Finds a thing.")
    assert list(made.parameters) == ["key", "pageSize"]
    assert (key.schema, key.required, key.default) == ({"type": "string"}, True, ABSENT)
    assert (size.required, size.default, size.connectable) == (False, 5, False)
    assert look_up(None, "a", 2) == "aa"


@rule("CFG-2")
def test_every_port_states_whether_it_is_exposed():
    @node
    def both(usual: int, rare: Hidden = 0) -> Record: ...

    ports = {**both.type.parameters, **both.type.outputs}
    stated = {name: port.exposed for name, port in ports.items()}
    assert stated == {"usual": True, "rare": False, "day": True, "count": False}


async def test_a_function_may_be_plain_or_async_or_wrapped():
    def plain(n: int) -> int:
        return n * 2

    async def awaited(n: int) -> int:
        return n * 2

    wrapped = functools.wraps(awaited)(lambda **arguments: awaited(**arguments))
    for function in (plain, awaited, wrapped):
        assert await Job(node(function)).outputs(n=2) == {"result": 4}


@cases("kind", [Model, Record, Keyed])
async def test_a_class_is_built_from_json_and_its_fields_are_ports(kind):
    received = []

    @node
    def same(given: kind) -> kind:
        received.append(given)
        return given

    given = {"day": "2026-01-02", "count": 3}
    assert await Job(same, shown=["count"]).outputs(given=given) == given
    assert received == [kind(day=date(2026, 1, 2), count=3)]
    assert await Job(same).outputs(given=given) == {"day": "2026-01-02"}
    assert same.type.outputs["day"].schema == {"type": "string", "format": "date"}
    assert "'day' is a required property" in await Job(same).error(given={})


async def test_a_typed_dict_may_hold_itself():
    @node
    def names(trees: list[Tree]) -> list[str]:
        return [child["name"] for child in trees[0]["children"]]

    job, tree = Job(names), {"name": "a", "children": [{"name": "b"}]}
    assert await job.outputs(trees=[tree]) == {"result": ["b"]}
    assert (await job.error(trees=[tree | {"children": [{"name": 1}]}])).startswith("validation")


async def test_the_validators_of_a_model_fail_the_job():
    @node
    def takes(given: Model): ...

    error = await Job(takes).error(given={"day": "2026-01-02", "count": 13})
    assert error == "validation: given: Value error, unlucky"


@cases(
    ("hint", "returned", "outputs"),
    [
        (dict[str, int], {"a": 1}, {"a": 1}),
        (Any, "text", {"result": "text"}),
        (Any, Model(day=date.min), {"day": "0001-01-01", "count": 0}),
        (Any, Record(date.min), {"day": "0001-01-01", "count": 0}),
        (None, None, {}),
        (int | None, None, {"result": None}),
        (list[Record], [Record(date.min)], {"result": [{"day": "0001-01-01", "count": 0}]}),
    ],
)
async def test_which_ports_a_returned_value_fills(hint, returned, outputs):
    @node
    def gives() -> hint:
        return returned

    assert await Job(gives).outputs() == outputs


async def test_a_node_cannot_change_a_default_for_the_next_job():
    @node
    def grows(seen: Any = []) -> int:
        seen.append(1)
        return len(seen)

    job = Job(grows)
    assert [await job.outputs(), await job.outputs()] == [{"result": 1}] * 2


def test_a_mistake_in_a_declaration_is_named():
    @node
    def odd(connection: socket.socket): ...

    with pytest.raises(SettingsError, match="@node odd has a type hint"):
        _ = odd.type
    with pytest.raises(TypeError, match="no option retries"):
        node(retries=3)
