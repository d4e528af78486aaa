"""The variables of the provisioning roles, and their checks."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, cast, get_args

from .._errors import FleetError
from .._hardware.discover import selection
from .._options import seconds
from . import systems
from .packages.repositories import KNOWN
from .records import Tool, Variables
from .runtimes.records import RuntimeName
from .vendors import ascend_ports, burnin_tools, run_files

_STATES = {"choices": ["present", "absent"]}
_NAMES = {"type": "list", "elements": "str"}
_FILES = {"type": "list", "elements": "dict", "options": {"path": {"required": True}, "sha256": {"required": True}}}
_PORT = {"chip": {"type": "int"}, "address": {"required": True}, "gateway": {}, "detect": {}}
SPEC: dict[str, dict[str, Any]] = {
    "driver_state": _STATES,
    "driver_kernel": {},
    "driver_headers": _NAMES,
    "driver_assume_cards": _NAMES,
    "driver_nvidia_version": {},
    "driver_nvidia_source": {"choices": ["auto", "nvidia", "distribution"]},
    "driver_nvidia_modules": {"choices": ["auto", "open", "proprietary"]},
    "driver_nvidia_signed": {"type": "bool"},
    "driver_nvidia_imex": {"type": "raw"},
    "driver_nvidia_packages": _NAMES,
    "driver_nvidia_fabric_packages": _NAMES,
    "driver_ascend_files": _FILES,
    "driver_ascend_ports": {"type": "list", "elements": "dict", "options": _PORT},
    "driver_amd_version": {},
    "driver_amd_packages": _NAMES,
    "container_runtime_engines": {**_NAMES, "choices": ["auto", *get_args(RuntimeName)]},
    "container_runtime_default": {"type": "raw"},
    "container_runtime_nvidia_version": {},
    "container_runtime_nvidia_packages": _NAMES,
    "container_runtime_ascend_files": _FILES,
    "container_runtime_containerd_config": {},
    "container_runtime_docker_config": {},
    "burnin_tools_install": {**_NAMES, "choices": list(get_args(Tool))},
    "burnin_tools_packages": {"type": "dict", "options": dict.fromkeys(get_args(Tool), _NAMES)},
    "burnin_tools_files": _FILES,
    "burnin_tools_rocm_version": {},
    "provision_system": {},
    "provision_accept_ascend_licence": {"type": "bool"},
    "provision_drain": {"choices": ["none", "wait", "kubectl", "slurm"]},
    "provision_drain_timeout": {},
    "provision_drain_arguments": _NAMES,
    "provision_reboot": {"type": "bool"},
    "provision_restart_engine": {"type": "bool"},
    "provision_repositories": {"type": "dict"},
    "provision_slurm": {"type": "raw"},
    "provision_slurm_node": {},
    "provision_root": {},
    "provision_state_dir": {},
    "provision_timeout": {"type": "float"},
    "provision_include_devices": _NAMES,
    "provision_exclude_devices": _NAMES,
}
_PACKAGE = (
    r"[A-Za-z0-9](?:[A-Za-z0-9.+_-]|\{(?:branch|kernel)\})*",
    "a package's name, with {branch} or {kernel} if need be",
)
_FORMS = {
    "driver_kernel": (r"[0-9][A-Za-z0-9._+~-]*", "what `uname -r` prints"),
    "driver_assume_cards": (r"[0-9a-f]{4}:[0-9a-f]{4}", "PCI ids such as '10de:2330'"),
    "driver_nvidia_version": (r"[0-9]{3}(\.[0-9]{2,3}){0,2}", "a branch such as 580, or a version such as 580.105.08"),
    "driver_amd_version": (r"[0-9]+(\.[0-9]+){1,3}", "a version of AMD's repository, such as 30.20.1"),
    "burnin_tools_rocm_version": (r"[0-9]+(\.[0-9]+){1,2}", "a version of ROCm, such as 7.1.1"),
    "container_runtime_nvidia_version": (r"[0-9]+\.[0-9]+\.[0-9]+(-[0-9]+)?", "a version such as 1.20.0"),
    **dict.fromkeys(
        ("container_runtime_containerd_config", "container_runtime_docker_config"), (r"/.+", "a full path")
    ),
    **{name: _PACKAGE for name in SPEC if name.endswith(("_packages", "_headers"))},
}


def checked(values: Mapping[str, Any]) -> Variables:
    """Check and convert the values that Ansible has validated against SPEC."""
    for name, (form, remedy) in _FORMS.items():
        for value in _texts(values[name]):
            if not re.fullmatch(form, value):
                raise FleetError(f"{name} has {value!r}. Give {remedy}.")
    for name, repository in values["provision_repositories"].items():
        _check_repository(name, repository)
    if values["provision_system"]:
        systems.as_release(values["provision_system"])
    selection(values["provision_include_devices"], values["provision_exclude_devices"])
    converted = {
        **{name: run_files.described(name, values[name]) for name in SPEC if name.endswith("_ascend_files")},
        "driver_ascend_ports": ascend_ports.described(values["driver_ascend_ports"]),
        "burnin_tools_files": burnin_tools.described(values["burnin_tools_files"]),
        "provision_drain_timeout": seconds(values["provision_drain_timeout"], "provision_drain_timeout"),
    }
    return cast("Variables", {**values, **converted})


def _texts(value: str | list[str] | Mapping[str, list[str] | None] | None) -> list[str]:
    if isinstance(value, Mapping):
        return [text for each in value.values() for text in _texts(each)]
    return value if isinstance(value, list) else [value] if value else []


def _check_repository(name: str, repository: object) -> None:
    if name not in KNOWN or not isinstance(repository, Mapping) or not repository.keys() <= {"url", "key", "folder"}:
        raise FleetError(
            f"provision_repositories has {name!r}. Give a url, a folder or a key for some of {', '.join(KNOWN)}."
        )
    if "folder" in repository and (
        "url" in repository or not (isinstance(repository["folder"], str) and repository["folder"])
    ):
        raise FleetError(
            f"provision_repositories.{name} needs either a url, or the path of a folder on the controller."
        )
    for part, word in (("url", "none"), ("key", "unsigned")):
        start = r"(https?|file)://" + (r"|\{url\}/" if part == "key" else "")
        # The value is not repeated, as it may hold a password.
        if not re.fullmatch(rf"{word}|({start})[!-?A-~]+", str(repository.get(part, word))):
            raise FleetError(
                f"provision_repositories.{name}.{part} is neither {word} nor a plain http, https or file URL. Put "
                "credentials in the package manager's own settings."
                + (
                    " For a file in the repository, write {url}/ and its name."
                    if part == "key"
                    else " For a folder on the controller, set folder."
                )
            )
