"""Finds the paths in the body of a `foreach` that may mean "next item" as well as "leave the loop".

Such a path begins where a node chooses: a gateway among its branches, or any node between success
and its error edge. Another choice leads back to the head, and this one leads to other nodes only.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from flowdrop_temporal.graph.plan import Link, branch_key


@dataclass(frozen=True)
class DeadEnd:
    head: str
    links: list[Link]  # those that the choice follows, all from one node


def dead_ends(
    head: str,
    body: Sequence[str],
    links: Sequence[Link],
    branches: Mapping[str, Sequence[str]],
    terminals: Collection[str] = (),
) -> Iterator[DeadEnd]:
    """`body` is in topological order. `terminals` end the run, which leaves no doubt either."""
    loop = _Body(head, body, links, branches)
    returning, finishing = loop.leading_back(()), loop.leading_back(terminals)
    for node in body:
        if node == head or loop.follows_the_end(node):
            continue
        choices = loop.choices(node)
        errors = [link for link in loop.outgoing[node] if link.source_port == "error"]
        for chosen in choices:
            others = errors + [link for each in choices if each is not chosen for link in each]
            if (
                any(map(returning, others))
                and not any(map(finishing, chosen))
                and not loop.returns_anyway(node)
            ):
                yield DeadEnd(head, chosen)


class _Body:
    def __init__(
        self,
        head: str,
        body: Sequence[str],
        links: Sequence[Link],
        branches: Mapping[str, Sequence[str]],
    ) -> None:
        self._head, self._body = head, body
        self._branches = {node: set(map(branch_key, branches.get(node, ()))) for node in body}
        self.outgoing: dict[str, list[Link]] = {node: [] for node in body}
        self._incoming: dict[str, list[Link]] = {}
        for link in links:
            self.outgoing.get(link.source, []).append(link)
            self._incoming.setdefault(link.target, []).append(link)

    def follows_the_end(self, node: str) -> bool:
        """A gateway on `loop_active` takes its other branch only once the loop is over."""
        ends = ((link.source, link.source_port) for link in self._incoming.get(node, ()))
        return bool(self._branches[node]) and (self._head, "loop_active") in ends

    def choices(self, node: str) -> list[list[Link]]:
        """The edges of each wired branch. For a node with no branches, those of its success."""
        wired: dict[str, list[Link]] = {}
        for link in self.outgoing[node]:
            if self._is_branch(link):
                wired.setdefault(branch_key(link.source_port), []).append(link)
            elif link.source_port != "error" and not self._branches[node]:
                wired.setdefault("", []).append(link)
        return list(wired.values())

    def leading_back(self, terminals: Collection[str]) -> Callable[[Link], bool]:
        """Tells whether a link leads to the head, or to a terminal, with no failure on the way."""
        found, unread = {self._head, *terminals}, [self._head, *terminals]

        def leads_back(link: Link) -> bool:
            if link.target_port == "loop_back":  # that of an outer loop begins no round of this one
                return link.target in found and link.target in self.outgoing
            return link.target in found and link.target != self._head

        while unread:
            for link in self._incoming.get(unread.pop(), ()):
                if link.source_port != "error" and link.source not in found and leads_back(link):
                    found.add(link.source)
                    unread.append(link.source)
        return leads_back

    def returns_anyway(self, chooser: str) -> bool:
        """Whether a round in which `chooser` succeeds comes back by edges that are no branches."""
        running = {self._head, chooser}

        def is_followed(link: Link) -> bool:
            if link.source not in self.outgoing:
                return True
            is_plain = link.source_port != "error" and not self._is_branch(link)
            return is_plain and link.source in running

        for node in self._body:
            ports: dict[str, bool] = {}
            for link in self._incoming.get(node, ()):
                if link.target_port != "loop_back":
                    ports[link.target_port] = ports.get(link.target_port) or is_followed(link)
            if ports.get("trigger", all(ports.values())):
                running.add(node)
        back = (link for link in self._incoming[self._head] if link.target_port == "loop_back")
        return any(link.source in self.outgoing and is_followed(link) for link in back)

    def _is_branch(self, link: Link) -> bool:
        return branch_key(link.source_port) in self._branches[link.source]
