"""The vendors' package repositories. Pure."""

from __future__ import annotations

from typing import NamedTuple

from ..platforms import uses_apt
from ..records import NodeSettings, System
from ..systems import row

COPIES = "/var/lib/accel-fleet-repositories"  # not in the state folder, which apt's own user cannot enter

_CUDA = "https://developer.download.nvidia.com/compute/cuda/repos/{os}/{cuda_arch}"
_TOOLKIT, _AMD = "https://nvidia.github.io/libnvidia-container", "https://repo.radeon.com"
_EPEL, _AMD_KEY = "https://dl.fedoraproject.org/pub/epel", _AMD + "/rocm/rocm.gpg.key"
# The url and the key, for apt and for dnf.
KNOWN = {
    "nvidia": ((_CUDA, "{url}/cuda-keyring_1.1-1_all.deb"), (_CUDA, "{url}/{nvidia_key}")),
    "toolkit": (
        (_TOOLKIT + "/stable/deb/{deb_arch}", _TOOLKIT + "/gpgkey"),
        (_TOOLKIT + "/stable/rpm/{arch}", _TOOLKIT + "/gpgkey"),
    ),
    "amd": (
        (_AMD + "/amdgpu/{version}/ubuntu", _AMD_KEY),
        (_AMD + "/amdgpu/{version}/el/{amd}/main/x86_64", _AMD_KEY),
    ),
    "rocm": ((_AMD + "/rocm/apt/{version}", _AMD_KEY), (_AMD + "/rocm/el{major}/{version}/main", _AMD_KEY)),
    "epel": (("none", ""), (_EPEL + "/{major}/Everything/{arch}", _EPEL + "/RPM-GPG-KEY-EPEL-{major}")),
    # For a node that cannot reach its distribution's packages, such as DKMS and the kernel's headers.
    "distribution": (("none", "{url}/gpgkey"), ("none", "{url}/gpgkey")),
}
# Where the vendors' own instructions put their keys. apt refuses all sources once one URL has two.
_KEYRINGS = {
    "nvidia": "/usr/share/keyrings/cuda-archive-keyring.gpg",
    "toolkit": "/usr/share/keyrings/nvidia-container-toolkit-keyring.gpg",
    "amd": "/etc/apt/keyrings/rocm.gpg",
    "rocm": "/etc/apt/keyrings/rocm.gpg",
}


class Repository(NamedTuple):
    name: str
    url: str
    key: str | None
    suite: str = "/"  # apt's; this one is a flat repository
    keyring: str | None = None
    fallback: str | None = None  # where dnf looks if `url` does not answer
    folder: str | None = None  # on the controller. `url` is then its copy on the node

    @property
    def archive(self) -> str:
        """Return the name under which its folder is sent."""
        return f"{self.name}-repository.zip"


def _filled(text: str, system: System, **more: str) -> str:
    is_arm = system["arch"] == "aarch64"
    words = {
        "amd": row(system).amd or "",  # first, as it may hold {release}
        "os": system["os"],
        "arch": system["arch"],
        "release": system["release"],
        "major": system["release"].partition(".")[0],
        "cuda_arch": "sbsa" if is_arm else "x86_64",
        "deb_arch": "arm64" if is_arm else "amd64",
        "nvidia_key": row(system).nvidia_key,
        **more,
    }
    for word, value in words.items():
        text = text.replace(f"{{{word}}}", value)
    return text.rstrip("/")


def needed(name: str, system: System, settings: NodeSettings, version: str = "") -> list[Repository]:
    """Return the repository to add, if any.

    There is none where the user has said so, or has set it up already: apt refuses one URL with two keys.
    """
    (pattern, key), own = KNOWN[name][not uses_apt(system)], settings["provision_repositories"].get(name, {})
    if "folder" in own:
        pattern, key = f"file://{COPIES}/{name}", "{url}/" + key.rpartition("/")[2]
    pattern, key = own.get("url", pattern), own.get("key", key)
    url = _filled(pattern, system, version=version)
    # AMD has a folder for only some of RHEL's minor releases.
    for_major = _filled(pattern, system, version=version, release=system["release"].partition(".")[0])
    fallback = None if uses_apt(system) or for_major == url else for_major
    present = [_filled(each, system).partition(":")[2] for each in system["repositories"]]
    if url == "none" or any(each and each.partition(":")[2] in present for each in (url, fallback)):
        return []
    repository = Repository(
        name,
        url,
        None if key == "unsigned" else _filled(key, system, version=version, url=url),
        suite=f"{row(system).amd} main" if name in ("amd", "rocm") else "/",
        keyring=None if own else _KEYRINGS.get(name),
        fallback=fallback,
        folder=_filled(own["folder"], system, version=version) if "folder" in own else None,
    )
    return [repository]


def for_dkms(system: System, settings: NodeSettings) -> list[Repository]:
    return needed("epel", system, settings) if row(system).needs_epel and "dkms" not in system["packages"] else []
