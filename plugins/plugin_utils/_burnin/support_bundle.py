"""The support bundle for a failed card, or for a node whose fault is no one card's: its capture and its burn."""

from __future__ import annotations

import contextlib
import hashlib
import io
import json
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from typing import Final

from ...module_utils._archives import tar_gz
from ...module_utils._burnin.run.transfer import BUG_REPORT, CAPTURE
from ...module_utils._wording import printable
from .._file_names import file_name
from .._report.page import utc
from .fleet import Loaded, Node

_SUMMARY_BYTES = 1 << 20
_IDENTITY: Final = ("product", "serial", "uuid", "pci_address", "firmware")


def of_node(node: Node, job_id: str) -> Iterator[tuple[int | None, str, bytes]]:
    """Yield each bundle: its card's position or None for the node, its file name, and its content."""
    if node.problem:
        return
    failed: list[int | None] = [n for n, card in enumerate(node.result["cards"]) if card["verdict"] == "fail"]
    if any(reason["verdict"] == "fail" for reason in node.result["reasons"]):
        failed.append(None)
    if not failed:
        return
    loaded = node.load()
    for position in failed:
        card = None if position is None else node.result["cards"][position]
        # The PCI address too, since two cards can share a serial.
        name = file_name(
            f"{node.folder.name}_{card['serial']}_{card['place']}".replace(":", "-") if card else node.folder.name
        )
        yield position, f"{name}.tar.gz", tar_gz(name, _contents(node, loaded, job_id, position))


def _contents(node: Node, loaded: Loaded, job_id: str, position: int | None) -> dict[str, bytes]:
    card = None if position is None else node.result["cards"][position]
    part = card or node.result
    seen = loaded.evidence["cards"] if position is None else [loaded.evidence["cards"][position]]
    runs = [run for each in seen for run in each["runs"].values()]
    wanted = {
        "job.json",
        "evidence.json",
        "telemetry.jsonl",
        "runner.log",
        BUG_REPORT,
        CAPTURE,
        *(str(r.get("log")) for r in runs),
    }
    files = {path.name: path.read_bytes() for path in sorted(node.folder.iterdir()) if path.name in wanted}
    about = {
        "Job": job_id,
        "Node": node.host,
        "Machine": json.dumps(loaded.job["host"]),
        "Drivers": json.dumps(loaded.job["drivers"]),
        **({name: card[name] for name in _IDENTITY} if card else {}),
        "From": utc(loaded.job["started"]),
        "To": utc(loaded.ended),
        "Verdict": node.result["verdict"],
    }
    lines = [f"{name}: {value}" for name, value in about.items()]
    lines += ["", *(f"[{each['verdict']}] {each['code']}: {each['message']}" for each in part["reasons"]), ""]
    lines += dict.fromkeys(f"Ran: {json.dumps(run['command'])}" for run in runs if "command" in run)
    lines += [*node.result["notes"], *(f"Not checked: {what}" for what in node.result["unchecked"])]
    lines += ["", *_captured_summary(files.get(CAPTURE))]
    files["summary.txt"] = _text(lines)
    files["verdict.json"] = json.dumps(part, indent=1, sort_keys=True).encode()
    files["kernel.log"] = _text(loaded.evidence["kernel"]["lines"])
    files["SHA256SUMS"] = _text([f"{hashlib.sha256(data).hexdigest()}  {name}" for name, data in files.items()])
    return files


def _captured_summary(capture: bytes | None) -> list[str]:
    """Return what the node said of all its cards after the burn, which is the first file of its capture."""
    damage = (tarfile.TarError, OSError, EOFError, zlib.error)
    with contextlib.suppress(*damage), tarfile.open(fileobj=io.BytesIO(capture or b""), mode="r|gz") as tar:
        first = tar.next()
        if first and first.isfile() and (summary := tar.extractfile(first)):
            lines = summary.read(_SUMMARY_BYTES).decode(errors="replace").splitlines()
            return [f"{'  ' if line.startswith(' ') else ''}{printable(line)}" for line in lines]
    return ["The node sent no capture. Take one with the playbook accel.fleet.capture, before the card is reset."]


def _text(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode(errors="replace")
