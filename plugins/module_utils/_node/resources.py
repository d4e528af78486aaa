"""Which of Kubernetes' extended resources and DRA drivers stand for cards."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

# A device plugin can rename what follows its domain, as in nvidia.com/h100.
_DOMAINS = {
    "nvidia.com": "nvidia",
    "amd.com": "amd",
    "huawei.com": "huawei",
    "hygon.com": "hygon",
    "cambricon.com": "cambricon",
    "habana.ai": "intel",
    "mthreads.com": "moore-threads",
    "metax-tech.com": "metax",
    "iluvatar.ai": "iluvatar",
    "iluvatar.com": "iluvatar",
    "enflame.com": "enflame",
}
# The sharing schedulers choose the card themselves, so the ids that kubelet notes for these tell nothing.
_SHARED = re.compile(r"volcano\.sh/v?gpu-|aliyun\.com/gpu-|tencent\.com/vcuda-|koordinator\.sh/gpu")
_OTHERS = {"aws.amazon.com/neuron": "aws", "google.com/tpu": "google"}
# The same vendors make network adapters, and NVIDIA's compute domains are channels between nodes.
_NO_CARD = re.compile(
    r"rdma|roce(?![a-z])|sriov|host_?dev|mlnx|infiniband|(?<![a-z])(ib|nics?|sf)(?![a-z])"
    r"|^compute-domain\.|^dra\.(net|cpu|memory)$"
)
_DEVICE_CLASS = "deviceclass.resource.kubernetes.io/"


def vendor_of(resource: str) -> str | None:
    """Return whose cards the resource stands for, or None if it is not known to stand for any."""
    name = resource.lower()
    if is_shared(name):
        return "nvidia"
    other = next((vendor for prefix, vendor in _OTHERS.items() if name.startswith(prefix)), None)
    return None if _NO_CARD.search(name) else _DOMAINS.get(name.partition("/")[0], other)


def is_shared(resource: str) -> bool:
    return bool(_SHARED.match(resource))


def is_card(resource: str, added: Sequence[str] = ()) -> bool:
    """Return whether the resource stands for cards. `added` has the user's names, which may contain `*`."""
    if resource.startswith(_DEVICE_CLASS):
        return is_card_driver(resource.removeprefix(_DEVICE_CLASS), added) or _is_among(resource, added)
    return bool(vendor_of(resource)) or _is_among(resource, added)


def is_card_driver(driver: str, added: Sequence[str] = ()) -> bool:
    """Return whether a DRA driver may give out cards. One that is not known may."""
    return not _NO_CARD.search(driver.lower()) or _is_among(driver, added)


def _is_among(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)
