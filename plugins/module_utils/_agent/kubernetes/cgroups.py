"""From a process's cgroups to its pod and container."""

from __future__ import annotations

import re
from typing import NamedTuple

_POD = re.compile(r"pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{32})(?![0-9a-f])")
_CONTAINER = re.compile(r"(?<![0-9a-f])(?<!conmon-)[0-9a-f]{64}(?![0-9a-f])")


class Owner(NamedTuple):
    pod_uid: str | None
    container_id: str | None


def owner(text: str) -> Owner:
    """Return the pod and the container. The last ids in a path count, since a cluster may itself run in a container."""
    found = Owner(None, None)
    for line in text.splitlines():
        pods = list(_POD.finditer(line))
        containers = _CONTAINER.findall(line, pods[-1].end() if pods else 0)
        if pods and containers:
            return Owner(pods[-1][1].replace("_", "-"), containers[-1])
        if pods or (containers and not found.pod_uid):
            found = Owner(pods[-1][1].replace("_", "-") if pods else None, containers[-1] if containers else None)
    return found
