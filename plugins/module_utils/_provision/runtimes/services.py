"""The container runtimes of a node: reading their configuration, and changing it with a way back."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..._errors import FleetError
from ..configs import text_of, write
from ..journal import Journal
from ..part import Part
from ..programs import attempt, run, unit
from ..records import NodeSettings
from . import runtime_configs, toml_text
from .records import RuntimeName, RuntimeService
from .runtime_configs import Runtime

UNITS: dict[RuntimeName, list[str]] = {
    "containerd": ["containerd"],
    "docker": ["docker"],
    "k3s": ["k3s", "k3s-agent"],
    "rke2": ["rke2-server", "rke2-agent"],
}
_RESTART_S, _ANSWER_S = 600, 30


def observe(settings: NodeSettings) -> list[RuntimeService]:
    found = []
    for name, candidates in UNITS.items():
        units = [(state["active"], state["enabled"], each) for each in candidates if (state := unit(each))["exists"]]
        if units:
            active, _enabled, chosen = max(units)
            found.append(_described(name, chosen, active, settings))
    return found


def _described(name: RuntimeName, unit_name: str, active: bool, settings: NodeSettings) -> RuntimeService:
    configs = {
        "containerd": settings["container_runtime_containerd_config"],
        "docker": settings["container_runtime_docker_config"],
    }
    config = configs.get(name) or f"/var/lib/rancher/{name}/agent/etc/containerd/config.toml"
    text = text_of(config)
    service: RuntimeService = {
        "name": name,
        "unit": unit_name,
        "active": active,
        "config": config,
        "text": text and text.removeprefix("\ufeff"),
        "is_used": True,
        "problem": None,
    }
    if name == "containerd":
        dump = attempt("containerd", *([] if text is None else ["--config", config]), "config", "dump", seconds=60)
        # Docker's own containerd has Kubernetes' interface turned off.
        disabled = toml_text.values(text or "").get(("disabled_plugins",), "")
        problem = f"containerd cannot read {config}: {dump.last_words()} Correct it first." if dump.code else None
        service.update({"dump": dump.output, "is_used": not re.search(r"cri[\"']", disabled), "problem": problem})
    elif name != "docker":
        paths = [*Path(config).parent.glob("*.tmpl"), *Path(f"/etc/rancher/{name}/config.yaml.d").glob("50-accel-*")]
        service["templates"] = {str(path): text_of(str(path)) for path in paths}
    return service


def change(
    part: Part, service: RuntimeService, runtimes: Sequence[Runtime], settings: NodeSettings, journal: Journal
) -> None:
    """Write the part's files, and restart the container runtime if the part says so.

    The old files come back if it does not take the new ones, also in a later run.
    """
    old = journal.run.get("old_files", {})
    before = {**{path: text_of(path) for path in part.files}, **old.get(part.name, {})}
    journal.note({"old_files": {**old, part.name: before}})
    is_touched = False
    try:
        for path, text in part.files.items():
            write(path, text)
        if part.name == "containerd":
            _check_dump(_described(service["name"], service["unit"], service["active"], settings), runtimes)
        if part.restart:
            is_touched = True
            _restart(service)
            if "templates" in service and runtime_configs.missing_in_rancher(
                text_of(service["config"]) or "", runtimes
            ):
                raise FleetError(
                    f"{service['config']} lacks the runtime after a restart. Check its PATH and templates."
                )
    except FleetError as error:
        is_back = _roll_back(before, service, is_touched or (bool(part.restart) and not service["active"]))
        journal.mark("unfinished", part.name, not is_back)
        outcome = "The old one is back." if is_back else "The old one is back, and it does not start with that either."
        raise FleetError(f"{part.name} does not take the new configuration: {error} {outcome}") from error
    finally:
        journal.note({"old_files": {name: files for name, files in old.items() if name != part.name}})


def _roll_back(files: Mapping[str, str | None], service: RuntimeService, restart: bool) -> bool:
    for path, text in files.items():
        write(path, text)
    try:
        if restart:
            _restart(service)
    except FleetError:
        return False
    return True


def _check_dump(service: RuntimeService, runtimes: Sequence[Runtime]) -> None:
    if service["problem"] or runtime_configs.missing_in_containerd(service["dump"], runtimes):
        raise FleetError(service["problem"] or "a file in its imports overrides the runtime. Add the runtime there.")


def _restart(service: RuntimeService) -> None:
    attempt("systemctl", "reset-failed", service["unit"])
    if attempt("systemctl", "restart", service["unit"], seconds=_RESTART_S).code:
        said = attempt("journalctl", "--output=cat", "--lines=6", f"--unit={service['unit']}", seconds=60)
        raise FleetError(f"it does not start ({said.last_words()}).")
    give_up = time.monotonic() + _ANSWER_S
    while problem := _complaint(service):
        if time.monotonic() > give_up:
            raise FleetError(problem)
        time.sleep(1)


def _complaint(service: RuntimeService) -> str | None:
    """Return why the service does not work, if so. containerd runs on when the plugin for Kubernetes has failed."""
    if not unit(service["unit"])["active"]:
        return "it has stopped again."
    if service["name"] != "containerd":
        return None
    address = toml_text.values(service["dump"]).get(("grpc", "address"), "/run/containerd/containerd.sock").strip('"')
    listed = run("ctr", f"--address={address}", "plugins", "ls", seconds=60)
    failed = re.search(r"(?m)^io\.containerd\.(grpc\.v1 +cri|cri\.v1 +runtime) .* error", listed)
    return failed and "its plugin for Kubernetes has failed."
