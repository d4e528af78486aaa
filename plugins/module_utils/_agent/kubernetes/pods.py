"""This node's pods, cut down to who they are and what they were granted."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..._hardware.text import children
from ..._node import allocations, resources
from . import hami

_CARD_COUNT = re.compile(r"nvidia\.com/gpu|huawei\.com/Ascend[0-9A-Z]+(-[0-9])?")


class Pod(NamedTuple):
    uid: str
    namespace: str
    name: str
    containers: Mapping[str, str]  # names by id
    # By container. None where HAMi has no part, so that the device plugin's word counts.
    grants: Mapping[str, Sequence[hami.Grant]] | None = None
    ascend_chips: Sequence[str] = ()


class Workloads(NamedTuple):
    pods: Mapping[str, Pod] = {}
    plugin_entries: Sequence[allocations.Entry] = ()
    malformed: Sequence[str] = ()


def from_api(items: Iterable[Mapping[str, Any]], root: Path, amd: Sequence[hami.Registration] = ()) -> Workloads:
    """Cut the API server's pods down. `amd` has AMD's registrations, without which its grants name no card."""
    pods, malformed, started = {}, [], {}
    for item in items:
        metadata, status = item["metadata"], item.get("status") or {}
        if status.get("phase") in ("Succeeded", "Failed"):  # they keep their annotations
            continue
        notes = metadata.get("annotations") or {}
        grants: dict[str, list[hami.Grant]] | None = None
        for key in filter(hami.ALLOCATION.fullmatch, notes):
            grants = grants or {}
            try:
                for name, granted in _grants(item, notes[key]):
                    grants[name] = [*grants.get(name, ()), *(hami.on_card(grant, amd) for grant in granted)]
            except ValueError as error:
                malformed.append(f"{metadata['namespace']}/{metadata['name']} {key}: {error}")
        states = [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
        ids = {each["containerID"].rpartition("/")[2]: each["name"] for each in states if each.get("containerID")}
        # A static pod's cgroup has the hash of its file, and not its mirror's uid.
        uid = notes.get("kubernetes.io/config.mirror") or metadata["uid"]
        started.update({(uid, each["name"]): n for n, each in enumerate(states) if each.get("containerID")})
        chips = [chip for chip in notes.get("huawei.com/AscendReal", "").split(",") if chip]
        pods[uid] = Pod(uid, metadata["namespace"], metadata["name"], ids, grants, chips)
    return Workloads(
        pods, _handed_on([entry for entry in allocations.entries(root) if entry.pod_uid in pods], started), malformed
    )


def _handed_on(
    entries: Iterable[allocations.Entry], started: Mapping[tuple[str, str], float]
) -> list[allocations.Entry]:
    """Give each card to the last started container that has it.

    kubelet hands an init container's cards on, and keeps both entries.
    """
    found = []
    taken: set[tuple[str, str, str]] = set()
    for entry in sorted(entries, key=lambda each: (-started.get((each.pod_uid, each.container), -1), each.container)):
        ids = [each for each in entry.ids if (entry.pod_uid, entry.resource, each) not in taken]
        taken.update((entry.pod_uid, entry.resource, each) for each in ids)
        found += [entry._replace(ids=ids)] if ids else []
    return found


def _grants(item: Mapping[str, Any], text: str) -> list[tuple[str, list[hami.Grant]]]:
    spec, status = item["spec"], item.get("status") or {}
    inits = spec.get("initContainers", [])

    def limits(container: Mapping[str, Any]) -> dict[str, str]:
        return {name: n for name, n in (container.get("resources", {}).get("limits") or {}).items() if n != "0"}

    containers = [
        hami.Container(each["name"], each in inits, any(map(resources.is_card, limits(each))))
        for each in (*inits, *spec["containers"])
    ]
    counts = [
        sum(int(n) for name, n in limits(each).items() if _CARD_COUNT.fullmatch(name) and n.isdecimal())
        for each in spec["containers"]
    ]
    # Init containers give their share back when all have succeeded. Sidecars go on.
    passing = {each["name"] for each in inits if each.get("restartPolicy") != "Always"}
    done = {
        each["name"]
        for each in status.get("initContainerStatuses", ())
        if each.get("state", {}).get("terminated", {}).get("exitCode") == 0
    }
    slots = hami.slots(text)
    if (item["metadata"].get("annotations") or {}).get("huawei.com/vnpu-mode") == "hami-core":  # it uses no template
        slots = [[grant._replace(cores=grant.cores or 100) for grant in slot] for slot in slots]
    assigned = hami.assign(hami.split_merged(slots, counts), containers)
    return [(each.name, grants) for each, grants in assigned if not (each.name in passing and passing <= done)]


def from_node(root: Path) -> Workloads:
    """Find the pods and containers without the API, by the names of kubelet's log files."""
    ids: dict[tuple[str, str], dict[str, str]] = {}
    times: dict[tuple[str, str], dict[str, float]] = {}
    folders = {folder.name for folder in children(root / "var/log/pods")}
    for link in children(root / "var/log/containers"):
        named = re.fullmatch(r"([^_]+)_([^_]+)_(.+)-([0-9a-f]{12,64})\.log", link.name)
        if named:
            ids.setdefault((named[2], named[1]), {})[named[4]] = named[3]
            with contextlib.suppress(OSError):
                times.setdefault((named[2], named[1]), {})[named[3]] = link.lstat().st_mtime
                # podLogsDir moves the pods' folders, but not these links to FOLDER/CONTAINER/N.log.
                folders.add(Path(os.readlink(link)).parent.parent.name)
    pods, started = {}, {}
    for folder in sorted(folders):
        if folder.count("_") == 2:
            namespace, name, uid = folder.split("_")
            pods[uid] = Pod(uid, namespace, name, ids.get((namespace, name), {}))
            started.update({(uid, container): when for container, when in times.get((namespace, name), {}).items()})
    live = [
        entry
        for entry in allocations.entries(root)
        if entry.pod_uid in pods and allocations.is_live(root, entry.pod_uid)
    ]
    return Workloads(pods, _handed_on(live, started))
