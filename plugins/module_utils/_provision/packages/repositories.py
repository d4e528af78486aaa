"""The vendors' package repositories. Pure."""

from __future__ import annotations

from typing import NamedTuple

from ..platforms import uses_apt
from ..records import NodeSettings, RepositoryField, System

_CUDA = "https://developer.download.nvidia.com/compute/cuda/repos/{os}/{cuda_arch}"
_TOOLKIT, _AMD = "https://nvidia.github.io/libnvidia-container", "https://repo.radeon.com"
_EPEL = "https://dl.fedoraproject.org/pub/epel"
# The url and the key, for apt and for dnf.
KNOWN = {
    "nvidia": ((_CUDA, "{url}/cuda-keyring_1.1-1_all.deb"), (_CUDA, "{url}/D42D0685.pub")),
    "toolkit": (
        (_TOOLKIT + "/stable/deb/{deb_arch}", _TOOLKIT + "/gpgkey"),
        (_TOOLKIT + "/stable/rpm/{arch}", _TOOLKIT + "/gpgkey"),
    ),
    "amd": (
        (_AMD + "/amdgpu/{version}/ubuntu", _AMD + "/rocm/rocm.gpg.key"),
        (_AMD + "/amdgpu/{version}/el/{release}/main/x86_64", _AMD + "/rocm/rocm.gpg.key"),
    ),
    "epel": (("none", ""), (_EPEL + "/9/Everything/{arch}", _EPEL + "/RPM-GPG-KEY-EPEL-9")),
}
# Where the vendors' own instructions put their keys. apt refuses all sources once one URL has two.
_KEYRINGS = {
    "nvidia": "/usr/share/keyrings/cuda-archive-keyring.gpg",
    "toolkit": "/usr/share/keyrings/nvidia-container-toolkit-keyring.gpg",
    "amd": "/etc/apt/keyrings/rocm.gpg",
}
_FIELDS: tuple[RepositoryField, ...] = ("url", "key")  # in this order, as a key may hold {url}
_AMD_SUITES = {"ubuntu2204": "jammy", "ubuntu2404": "noble", "debian12": "jammy"}


class Repository(NamedTuple):
    name: str
    url: str
    key: str | None
    suite: str = "/"  # apt's; this one is a flat repository
    keyring: str | None = None


def needed(name: str, system: System, settings: NodeSettings, version: str = "") -> list[Repository]:
    """Return the repository to add, if any.

    There is none where the user has said so, or has set it up already: apt refuses one URL with two keys.
    """
    is_arm = system["arch"] == "aarch64"
    words = {
        "os": system["os"],
        "arch": system["arch"],
        "release": system["release"],
        "cuda_arch": "sbsa" if is_arm else "x86_64",
        "deb_arch": "arm64" if is_arm else "amd64",
        "version": version,
    }
    url, key = KNOWN[name][not uses_apt(system)]
    chosen: dict[RepositoryField, str] = {"url": url, "key": key, **settings["provision_repositories"].get(name, {})}
    for part in _FIELDS:
        for word, value in words.items():
            chosen[part] = chosen[part].replace(f"{{{word}}}", value)
        words["url"] = chosen["url"].rstrip("/")
    present = [url.replace("{deb_arch}", words["deb_arch"]).partition(":")[2] for url in system["repositories"]]
    if words["url"] == "none" or words["url"].partition(":")[2] in present:
        return []
    suite = f"{_AMD_SUITES.get(system['os'])} main" if name == "amd" else "/"
    keyring = None if name in settings["provision_repositories"] else _KEYRINGS.get(name)
    return [Repository(name, words["url"], None if chosen["key"] == "unsigned" else chosen["key"], suite, keyring)]


def for_dkms(system: System, settings: NodeSettings) -> list[Repository]:
    return needed("epel", system, settings) if system["os"] == "rhel9" and "dkms" not in system["packages"] else []
