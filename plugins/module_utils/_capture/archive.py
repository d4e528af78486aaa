"""Taking a capture, and packing it as one .tar.gz within a size."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .._archives import tar_gz
from .._errors import FleetError
from .._option_types import NodeOptions
from .._options import within
from . import summary
from .anonymize import anonymized
from .collect import collect
from .credentials import without_secrets
from .records import SCHEMA, Capture, KnownCard, Probe

USUAL_MAX_MIB = 20
FOLDER, MANIFEST = "capture", "capture.json"
_OVERHEAD_BYTES = 1024  # of a file in a tar archive
_ROOM_FOR_NOTES = 64 << 10


class Packed(NamedTuple):
    content: bytes
    capture: Capture

    def description(self) -> str:
        facts = self.capture["facts"]
        health = f" Health: {facts['health']}." if facts["health"] else ""
        names = "It is anonymized." if self.capture["anonymized"] else "It has real serials and names."
        return f"Cards: {len(facts['devices'])}.{health} {names}"


def dated_name(stem: str) -> str:
    return f"{stem}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}.tar.gz"


def take(
    options: NodeOptions,
    anonymize: bool = False,
    max_mib: int = USUAL_MAX_MIB,
    known_cards: Sequence[KnownCard] = (),
) -> Packed:
    """Take a capture of the node, and pack it."""
    within("The capture's size limit in MiB", max_mib, 1, 100)
    capture = without_secrets(collect(options, known_cards))
    return pack(anonymized(capture) if anonymize else capture, max_mib)


def pack(capture: Capture, max_mib: int) -> Packed:
    """Pack a capture that is no larger than `max_mib` when unpacked. The largest raw answers are left out for that."""
    raw, index = _raw_files(capture)
    about = {name: value for name, value in capture.items() if name in ("taken", "anonymized", "links", "present")}

    def main_files() -> dict[str, bytes]:
        manifest = {"schema": SCHEMA, **about, "left_out": capture["left_out"], "probes": index}
        documents = {"facts.json": _json(capture["facts"]), MANIFEST: _json(manifest)}
        return {"summary.txt": summary.text(capture).encode(errors="replace"), **documents}

    def size(files: Mapping[str, bytes]) -> int:
        return sum(len(content) + _OVERHEAD_BYTES for content in files.values())

    excess = size(main_files()) + size(raw) + _ROOM_FOR_NOTES - (max_mib << 20)
    dropped = []
    for name in sorted(raw, key=lambda name: -len(raw[name])):
        if excess > 0:
            excess -= size({name: raw.pop(name)})
            dropped.append(name)
    if excess > 0:
        raise FleetError(f"The facts alone do not fit into a capture of {max_mib} MiB. Raise its size limit.")
    capture["left_out"] += [f"{name}, to stay within {max_mib} MiB." for name in dropped[:100]]
    if dropped[100:]:
        capture["left_out"].append(f"{len(dropped[100:])} smaller files, for the same reason.")
    return Packed(tar_gz(FOLDER, {**main_files(), **raw}, capture["taken"]), capture)


def _json(document: Any) -> bytes:
    return json.dumps(document, indent=1).encode() + b"\n"


def _raw_files(capture: Capture) -> tuple[dict[str, bytes], list[Probe]]:
    """Return the answers as files that a person can open, and the list of probes, which names those files."""
    files = {f"kernel/{boot}.log": log.encode() for boot, log in capture["kernel"].items() if log is not None}
    files.update({f"state/{path}": _json(document) for path, document in capture["state"].items()})
    index = []
    for number, probe in enumerate(capture["probes"]):
        entry = probe.copy()
        if probe["kind"] == "nvml":
            continue
        if "content" in probe:
            path, offset = probe["question"]
            entry["content"] = f"files/{path}@{offset}" if offset else f"files/{path}"
            files[entry["content"]] = probe["content"].encode("latin-1", errors="replace")
        for stream in ("stdout", "stderr"):
            if entry.get(stream):
                name = f"programs/{re.sub(r'[^A-Za-z0-9.-]+', '_', ' '.join(probe['question']))}.{number}.{stream}"
                files[name], entry[stream] = entry[stream].encode(), name
        index.append(entry)
    calls = [json.dumps(probe) + "\n" for probe in capture["probes"] if probe["kind"] == "nvml"]
    if calls:
        files["nvml.jsonl"] = "".join(calls).encode()
    return files, index
