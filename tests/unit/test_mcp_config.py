"""`FLOWDROP_MCP_SERVERS` as people paste it, and which of its texts are credentials."""

import json

import pytest

from flowdrop_temporal import Settings
from flowdrop_temporal.core.errors import SettingsError
from flowdrop_temporal.core.mcp_config import McpServer, servers_of
from flowdrop_temporal.nodes.mcp.credentials import resolved

FILES = '"files": {"command": "npx", "args": ["-y", "a//b,]"], "env": {"PORT": "80"}}'
READ = {"files": McpServer(type="stdio", command="npx", args=["-y", "a//b,]"], env={"PORT": "80"})}


@pytest.fixture
def load(monkeypatch):
    def servers(text):
        monkeypatch.setenv("FLOWDROP_MCP_SERVERS", text)
        return Settings.load().mcp_servers

    return servers


@pytest.mark.parametrize(
    "form",
    [
        "{@}",
        "@",
        "@,\n",
        '{"mcpServers": {@}, "globalShortcut": ""}',
        '"mcpServers": {@}',
        '{"inputs": [], "servers": {@}}',
        '{"mcp": {"servers": {@}}}',
        '\ufeff{ // ours\r\n /* "old": {}, */ @, }',
        '{@, "off": {"command": "x", "disabled": true}}',
    ],
)
def test_every_usual_form_gives_the_same_servers(load, form, tmp_path):
    text = form.replace("@", FILES)
    (file := tmp_path / "mcp.json").write_text(text, encoding="utf-8")
    assert load(text) == load(str(file)) == READ


def test_other_programs_spellings_are_understood():
    entry = {"type": "local", "command": ["npx", "-y", "a//b,]"], "environment": {"PORT": 80}}
    theirs = {"autoApprove": ["read"], "timeout": 60, "tools": ["*"], "cwd": None}
    assert servers_of({"files": entry | theirs}) == READ
    assert list(servers_of({"mcp": {"command": "x"}, "url": {"command": "y"}})) == ["mcp", "url"]


@pytest.mark.parametrize(
    ("entry", "type"),
    [
        ({"url": "https://a.test/mcp"}, "http"),
        ({"serverUrl": "https://a.test/sse?k=1"}, "sse"),
        ({"url": "https://a.test/sse", "type": "streamable-http"}, "http"),
        ({"httpUrl": "https://a.test", "transport": "streamableHttp"}, "http"),
        ({"url": "${BASE}/events", "type": "SSE"}, "sse"),
    ],
)
def test_the_transport_is_named_or_follows_from_the_address(entry, type):
    assert servers_of({"a": entry})["a"].type == type


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": {"url": "s3cret"', "not valid JSON"),
        ("s3cret", "neither JSON nor the path"),
        ('{"command": "s3cret"}', "must give each server a name"),
        ('["s3cret"]', "must give each server a name"),
        ('{"a": "s3cret"}', "'a' must be an object"),
        ('{"a": {"command": "x"}, "a": {"command": "s3cret"}}', "'a' is there twice"),
        ('{"a": {"command": "s3cret", "url": "http://a.test"}}', "either a command or a url"),
        ('{"a": {"command": "x", "args": "s3cret"}}', "has a wrong args"),
        ('{"a": {"url": "ws://s3cret"}}', "begins with http"),
        ('{"a": {"url": "http://a.test", "type": "s3cret"}}', "must be http or sse"),
        ('{"a": {"url": "http://a.test", "header": {"K": "s3cret"}}}', "did you mean headers"),
        ('{"a": {"command": "x", "disabledTools": ["s3cret"]}}', "the node's setting `only`"),
    ],
)
def test_a_mistake_is_named_and_no_value_is_repeated(load, text, cause):
    with pytest.raises(SettingsError, match=f"^FLOWDROP_MCP_SERVERS: .*{cause}") as refusal:
        load(text)
    assert "s3cret" not in str(refusal.value)


def test_printed_settings_show_no_credential(load):
    load(json.dumps({"a": {"url": "http://a.test/s3cret", "headers": {"K": "s3cret"}}}))
    assert "s3cret" not in repr(Settings.load())


@pytest.mark.parametrize(
    ("entry", "credentials"),
    [
        ({"env": {"ANYTHING": "abcd1234", "DB_PASSWORD": "pw1"}}, {"abcd1234", "pw1"}),
        ({"env": {"DEBUG": 1, "USE_AUTH": True, "NODE_ENV": "production", "KEYS": "/"}}, set()),
        ({"env": {"DB": "pg://me:p%40ss@db"}}, {"pg://me:p%40ss@db", "p%40ss", "p@ss"}),
        ({"env": {"PEM": "line one\nline two"}}, {"line one\nline two", "line one", "line two"}),
        ({"args": ["--api-key", "k1", "--token=k2", "--root", "some/folder"]}, {"k1", "k2"}),
        ({"args": ["--header", "Authorization: Bearer k3"]}, {"Bearer k3", "k3"}),
        ({"args": ["${env:CRM}", "${{ secrets.PIN }}"]}, {"abcd1234", "4711"}),
        ({"url": "https://a.test/?apiKey=k4&profile=marketing"}, {"k4"}),
        (
            {"url": "https://a.test", "headers": {"Authorization": "Basic bWU6cHcy"}},
            {"Basic bWU6cHcy", "bWU6cHcy", "pw2"},
        ),
    ],
)
def test_what_is_masked(entry, credentials, monkeypatch):
    monkeypatch.setenv("CRM", "abcd1234")
    monkeypatch.setenv("FLOWDROP_SECRET_PIN", "4711")
    server = servers_of({"a": entry if "url" in entry else entry | {"command": "x"}})["a"]
    assert resolved("a", server)[1] == credentials
