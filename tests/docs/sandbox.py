"""Points what a page says at this test's own server, namespace and ports, and at nothing else."""

import re

from flowdrop_temporal.devserver.embedded import free_ports

_LOCAL_PORT = re.compile(r"(?:(?<=localhost:)|(?<=127\.0\.0\.1:)|(?<=port[ =]))\d{4,5}\b")
_HOST = re.compile(r"\w+://(?!localhost:\d|127\.0\.0\.1:\d)([^\s/\"']+)")
_NOT_FOR_A_TEST = re.compile(
    r"\b(pipx?|uvx?|git|docker|sudo|unset|start-dev|env -[iu])\b|TEMPORAL_\w+=(?!localhost:7233)"
)


class Sandbox:
    def __init__(self, env):
        self.env, self._address = env, env["TEMPORAL_ADDRESS"]
        self._namespace, self._ports = env["TEMPORAL_NAMESPACE"], {}

    def port(self, shown):
        while shown not in self._ports:
            if (free := str(*free_ports(0))) not in self._ports.values():
                self._ports[shown] = free
        return self._ports[shown]

    def file(self, text):
        """It may name a host under `.example`, for a node that is stubbed."""
        others = [host for host in _HOST.findall(text) if not host.endswith(".example")]
        assert not others, f"a file that is run may name no other host, such as {others[0]}"
        named = rf'\g<0>, namespace="{self._namespace}"'
        return self._addresses(re.sub(r'connect\(\s*"localhost:7233"', named, text))

    def command(self, text):
        reach = _HOST.search(text) or _NOT_FOR_A_TEST.search(text)
        assert not reach, f"{reach[0]!r} would leave the test: put `{text}` in a `sh` block"
        if "--port" not in text:
            text = text.replace("flowdrop-temporal serve", "flowdrop-temporal serve --port 8000")
        is_own = "curl " not in text or re.search(r"(localhost|127\.0\.0\.1):\d|\$\w", text)
        assert is_own, f"`{text}` names no port of this machine: put it in a `sh` block"
        return self._addresses(text)

    def output(self, text):
        text = re.sub(r"(namespaces?[ /]|queue \S+ of )default", rf"\g<1>{self._namespace}", text)
        return self._addresses(text)

    def _addresses(self, text):
        parts = re.split(r"(?:localhost|127\.0\.0\.1):7233", text)
        local = (_LOCAL_PORT.sub(lambda shown: self.port(shown[0]), each) for each in parts)
        return self._address.join(local)
