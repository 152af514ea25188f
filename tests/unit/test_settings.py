"""A setting that would leave a process more open than its operator thinks is refused."""

import pytest

from flowdrop_temporal.core.errors import SettingsError
from flowdrop_temporal.settings import Principal, Settings

OPS = '{"name": "ops", "roles": ["viewer"]}'


def loaded(monkeypatch, **variables):
    for name, value in variables.items():
        monkeypatch.setenv(f"FLOWDROP_{name}", value)
    return Settings.load()


def test_tokens_are_read(monkeypatch):
    tokens = loaded(monkeypatch, TOKENS=f'{{"s3cret": {OPS}}}').tokens
    assert tokens == {"s3cret": Principal(name="ops", roles={"viewer"})}


def test_a_token_has_groups_and_its_name_for_an_identity(monkeypatch):
    given = '{"s3cret": {"name": "dana", "roles": [], "groups": ["finance"]}}'
    dana = loaded(monkeypatch, TOKENS=given).tokens["s3cret"]
    assert (dana.identity, dana.groups) == ("dana", {"finance"})


@pytest.mark.parametrize(
    ("tokens", "cause"),
    [
        ('{"s3cret": {"name": "ops", "roles": [], "scope": ["a"]}}', "unknown key 'scope'"),
        ('{"s3cret": {"name": "ops", "role": "viewer"}}', "unknown key 'role'"),
        ('{"s3cret": {"name": "ops", "roles": [], "identity": "x"}}', "unknown key 'identity'"),
        ('{"s3cret": {"name": "ops", "roles": [], "groups": "finance"}}', "valid frozenset"),
        ('{"s3cret": {"name": "ops"}}', "needs name and roles"),
        ('{"s3cret": {"name": " ", "roles": []}}', "empty name"),
        (f'{{"s3cret": {OPS}, "s3cret": {OPS}}}', "twice"),
        ('{"s3cret": {"name": "ops", "roles": [], "roles": ["author"]}}', "twice"),
        (f'{{"": {OPS}}}', "'ops' is empty"),
        (f'{{"s3cret ": {OPS}}}', "space around it"),
        ('{"s3cret": ', "not valid JSON"),
        ("null", "dictionary"),
    ],
)
def test_a_faulty_token_is_refused_and_not_repeated(monkeypatch, tokens, cause):
    with pytest.raises(SettingsError, match=f"^FLOWDROP_TOKENS: .*{cause}") as refusal:
        loaded(monkeypatch, TOKENS=tokens)
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("ALLOW_INTERNAL_REQUESTS", "ALLOW_INTERNAL"),
        ("ALLOWINTERNAL", "ALLOW_INTERNAL"),
        ("CONFIRM_OUTBOND", "CONFIRM_OUTBOUND"),
        ("CALLBACK_SECRETS", "CALLBACK_SECRET"),
        ("TOKEN", "TOKENS"),
    ],
)
def test_a_misspelt_safeguard_is_refused(monkeypatch, name, meant):
    with pytest.raises(SettingsError, match=f"FLOWDROP_{name} .* FLOWDROP_{meant}\\?"):
        loaded(monkeypatch, **{name: "{}"})


def test_other_variables_with_the_prefix_pass(monkeypatch):
    others = ["TOKEN", "PORT", "EGRESS_PROXY_PORT", "SECRET_TOKENS", "VAR_EGRESS_PROXY"]
    others += ["VAR_ALLOW_INTERNAL", "SECRET_CALLBACK_SECRET", "WEBHOOKS"]
    assert loaded(monkeypatch, **dict.fromkeys(others, "x")).allow_internal
