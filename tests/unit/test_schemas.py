import pytest

from flowdrop_temporal.schemas import violations


@pytest.mark.parametrize(
    ("schema", "value", "messages"),
    [
        ({"minItems": 1}, [], ["must have at least 1 item"]),
        ({"maxLength": 2}, "abc", ["must have at most 2 characters"]),
        ({"items": {"exclusiveMinimum": 0}}, [1, 0], ["at 1 must be more than 0"]),
        ({"type": "integer", "title": "N"}, 1, []),
        ({"type": "integer"}, 1.0, []),
        ({"type": "integer"}, True, ["must be of type integer, not boolean"]),
        ({"type": "integer"}, 1.5, ["must be of type integer, not number"]),
        ({"type": "integer", "maximum": 1}, 2, ["must be at most 1"]),
        ({"type": ["string", "null"]}, None, []),
    ],
)
def test_a_violation_is_told_in_plain_words(schema, value, messages):
    assert [each.message for each in violations(schema, value)] == messages
