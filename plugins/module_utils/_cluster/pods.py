"""What a pod means for the node that it runs on."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

_ACCELERATOR = re.compile(r"nvidia\.com/(gpu|mig)|huawei\.com/(ascend|npu)|amd\.com/", re.I)


def name_of(pod: Mapping[str, Any]) -> str:
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def asks_for_cards(pod: Mapping[str, Any]) -> bool:
    containers = [*pod["spec"]["containers"], *pod["spec"].get("initContainers", ())]
    limits = [limit for each in containers for limit in each.get("resources", {}).get("limits", {}).items()]
    return bool(pod["spec"].get("resourceClaims")) or any(_ACCELERATOR.match(name) and n != "0" for name, n in limits)


def belongs_to_node(pod: Mapping[str, Any]) -> bool:
    """Return whether it is a DaemonSet's or a static pod, which no drain removes."""
    return any(owner["kind"] in ("DaemonSet", "Node") for owner in pod["metadata"].get("ownerReferences", ()))
