"""Deciding, key by key, which labels of a Node to write. Each concern lists its keys in an annotation of its own."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from .nodes import Node, Taint


class Plan(NamedTuple):
    added: dict[str, str]
    updated: dict[str, str]
    removed: list[str]
    adopted: list[str]
    conflicts: dict[str, str]  # the wanted values that were not written
    patch: dict[str, Any]  # of the Node's metadata; empty when there is nothing to write
    taints: Sequence[Taint] | None = None  # the whole new list, if it changes
    cordon: bool | None = None

    @property
    def spec(self) -> dict[str, Any]:
        return {
            key: value for key, value in (("taints", self.taints), ("unschedulable", self.cordon)) if value is not None
        }

    @property
    def writes(self) -> bool:
        return bool(self.patch or self.spec)

    def together_with(self, other: Plan) -> Plan:
        """Merge two concerns into one write. They have no key in common, and only one has taints or a cordon."""
        return Plan(
            {**self.added, **other.added},
            {**self.updated, **other.updated},
            self.removed + other.removed,
            self.adopted + other.adopted,
            {**self.conflicts, **other.conflicts},
            {part: {**self.patch.get(part, {}), **other.patch.get(part, {})} for part in {**self.patch, **other.patch}},
            self.taints if other.taints is None else other.taints,
            self.cordon if other.cordon is None else other.cordon,
        )


NOTHING = Plan({}, {}, [], [], {}, {})


def owned_keys(node: Node, annotation: str) -> set[str]:
    return {key.strip() for key in node.annotations.get(annotation, "").split(",")} - {""}


def plan(
    node: Node, annotation: str, wanted: Mapping[str, str], *, removable: Callable[[str], bool], force: bool
) -> Plan:
    """Our keys that are not wanted are removed if `removable`. `force` takes keys with someone else's value."""
    have, owned = node.labels, owned_keys(node, annotation)
    differing = {key: value for key, value in wanted.items() if key in have and have[key] != value}
    conflicts = {key: value for key, value in differing.items() if key not in owned and not force}
    added = {key: value for key, value in wanted.items() if key not in have}
    updated = {key: value for key, value in differing.items() if key not in conflicts}
    given_up = set(filter(removable, owned - wanted.keys()))
    removed = sorted(given_up & have.keys())
    adopted = sorted(wanted.keys() & have.keys() - differing.keys() - owned)
    now_owned = (wanted.keys() - conflicts.keys()) | (owned - given_up)

    patch: dict[str, Any] = {}
    if added or updated or removed:
        patch["labels"] = {**added, **updated, **dict.fromkeys(removed)}
    if now_owned != owned:
        patch["annotations"] = {annotation: ",".join(sorted(now_owned)) or None}
    return Plan(added, updated, removed, adopted, conflicts, patch)
