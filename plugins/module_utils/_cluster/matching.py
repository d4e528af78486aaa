"""Finding the Node that a host is: by an explicit name, then by hostname, then by address."""

from __future__ import annotations

import ipaddress
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypedDict

from .._errors import FleetError
from .nodes import Node


class Hints(NamedTuple):
    name: str | None = None  # when given, nothing else is tried
    hostnames: Sequence[str] = ()  # best first
    addresses: Sequence[str] = ()


class Identity(TypedDict):
    """How a role finds a host's Node."""

    node_name: str | None
    names: list[str]  # the host's hostname, inventory name and address
    variable: str  # the one that gives node_name


class NotJoined(FleetError):
    """No Node fits."""


def hints_for(name: str | None, names: Iterable[str | None]) -> Hints:
    """Sort a host's names and addresses into hints, best first."""
    known = [each for each in dict.fromkeys(names) if each]
    return Hints(name, [each for each in known if not is_address(each)], [each for each in known if is_address(each)])


def is_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True


def _fold(name: str) -> str:
    name = name.strip().lower().rstrip(".")
    return str(ipaddress.ip_address(name)) if ":" in name and is_address(name) else name


def _short(name: str) -> str:
    return name if name[:1].isdigit() and is_address(name) else name.partition(".")[0]


class Matcher:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self._by_name = {node.name: node for node in nodes}
        self._by_short_name: dict[str, list[Node]] = {}
        self._by_address: dict[str, list[Node]] = {}
        for node in self._by_name.values():
            self._by_short_name.setdefault(_short(node.name), []).append(node)
            for address in set(map(_fold, node.addresses)):
                self._by_address.setdefault(address, []).append(node)

    def find(self, hints: Hints) -> Node:
        ambiguous: list[Node] = []
        remedy = "Give the Node's name in accel_fleet_node_name (node_name for the module)"
        # A cloned hostname would otherwise put this host's marks on a Node whose own host is not in the run.
        named = set() if hints.name else self._each_names(hints)
        if len({_short(name) for name in named}) > 1:
            raise FleetError(
                f"Its hostname, inventory name and address are different Nodes: {' and '.join(sorted(named))}. "
                f"{remedy}."
            )
        for fitting in self._candidates(hints):
            # A later hint may choose among several Nodes, but not overrule them.
            candidates = [node for node in fitting if not ambiguous or node in ambiguous]
            if len(candidates) == 1:
                return candidates[0]
            ambiguous = ambiguous or candidates
        if ambiguous:
            raise FleetError(f"Several Nodes fit: {', '.join(sorted(node.name for node in ambiguous))}. {remedy}.")
        tried = [hints.name] if hints.name else dict.fromkeys([*hints.hostnames, *hints.addresses])
        raise NotJoined(
            f"No Node is named or addressed {' or '.join(tried)}, and none is ever created. {remedy}, or join the host "
            "to the cluster."
        )

    def _each_names(self, hints: Hints) -> set[str]:
        """Return the Nodes that one of the hints names by itself."""
        names = [_fold(name) for name in hints.hostnames]
        found = [
            [self._by_name[name]] if name in self._by_name else self._same_short_name(name, names) for name in names
        ]
        # Behind a forwarded port, many hosts are reached at a loopback address.
        addresses = (each for each in map(_fold, hints.addresses) if not each.startswith(("127.", "::1")))
        found += [self._by_address.get(address, []) for address in addresses]
        return {nodes[0].name for nodes in found if len(nodes) == 1}

    def _candidates(self, hints: Hints) -> Iterator[list[Node]]:
        names = [_fold(name) for name in ([hints.name] if hints.name else hints.hostnames)]
        for name in names:
            yield [self._by_name[name]] if name in self._by_name else []
            if not hints.name:
                yield self._same_short_name(name, names)
        if not hints.name:
            for address in map(_fold, hints.addresses):
                yield [self._by_name[address]] if address in self._by_name else []
                yield self._by_address.get(address, [])
            for name in names:  # the status lists host and DNS names among the addresses
                yield self._by_address.get(name, [])

    def _same_short_name(self, name: str, all_names: Sequence[str]) -> list[Node]:
        """`gpu1` is `gpu1.dc1.example`, unless the host is known as `gpu1.dc2.example`."""
        short = _short(name)
        full_names = [other for other in all_names if _short(other) == short != other]
        nodes = self._by_short_name.get(short, [])
        return [node for node in nodes if node.name in full_names] or [
            node for node in nodes if node.name == short or not full_names
        ]


def match_hosts(nodes: Iterable[Node], hosts: Mapping[str, Identity]) -> tuple[dict[str, Node], dict[str, str]]:
    """Return each host's Node, or its problem. A host that has not joined has neither."""
    matcher, found, problems = Matcher(nodes), {}, {}
    for host, identity in hosts.items():
        try:
            found[host] = _find(matcher, identity)
        except NotJoined:
            continue
        except FleetError as error:
            problems[host] = str(error)
    claims = Counter(node.name for node in found.values())
    for host, node in found.items():
        if claims[node.name] > 1:
            problems[host] = f"Several hosts claim the Node {node.name}. Set {hosts[host]['variable']} for each."
    return {host: node for host, node in found.items() if host not in problems}, problems


def _find(matcher: Matcher, identity: Identity) -> Node:
    name = identity["node_name"]
    try:
        return matcher.find(hints_for(name, identity["names"]))
    except NotJoined:
        if not name:
            raise
    likely = matcher.find(hints_for(None, identity["names"]))
    raise FleetError(
        f"No Node is named {name}, but the Node {likely.name} fits this host. Correct {identity['variable']}."
    )
