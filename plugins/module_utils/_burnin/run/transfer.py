"""A job's files on their way from the node to the controller: which ones, how large, and packed as text."""

from __future__ import annotations

import base64
import binascii
import itertools
import json
import re
import zlib
from collections.abc import Mapping
from pathlib import Path

from ..._errors import FleetError
from .. import formats
from ..evidence_types import CollectedEvidence
from ..job_types import JobSpec
from ..result_types import Review
from .jobs import Job

BUG_REPORT, CAPTURE = "nvidia-bug-report.log.gz", "capture.tar.gz"
_NAME = re.compile(
    r"job\.json|evidence\.json|telemetry\.jsonl|runner\.log|(card-[0-9]{1,4}|cards)(-stage-[0-9]{1,3})?\.log|"
    + "|".join(map(re.escape, (BUG_REPORT, CAPTURE)))
)
_LOG_BYTES, _TELEMETRY_BYTES, _FILE_BYTES, _NODE_BYTES = 2 << 20, 16 << 20, 32 << 20, 256 << 20


def pack(job: Job) -> tuple[dict[str, str], Review]:
    """Return the packed files, and what earlier runs have decided about the job."""
    spec = formats.load_spec(job.spec)
    if spec is None or job.is_running():
        raise FleetError(f"Job {job.folder.name} is still running, or was removed. Run again with the same job_id.")
    result = job.outcome(spec)
    collected: CollectedEvidence = {"evidence": result["evidence"], "ended": result["ended"]}
    documents: dict[str, JobSpec | CollectedEvidence] = {"job.json": spec, "evidence.json": collected}
    files = {
        name: json.dumps({**each, "schema": formats.SCHEMA}, sort_keys=True).encode()
        for name, each in documents.items()
    }
    packed, room = {name: _packed(content) for name, content in files.items()}, _NODE_BYTES // 2
    for path in sorted(job.folder.iterdir(), reverse=True):
        if _NAME.fullmatch(path.name) and path.name not in files and path.is_file() and not path.is_symlink():
            content = _content(path)
            if 0 < len(content) <= room:
                packed[path.name], room = _packed(content), room - len(content)
    return packed, result["review"]


def _packed(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content)).decode()


def _content(path: Path) -> bytes:
    size = path.stat().st_size
    with path.open("rb") as stream:
        if path.name == "telemetry.jsonl":  # thinned, so that it still spans the whole burn
            return b"".join(itertools.islice(stream, 0, None, size // _TELEMETRY_BYTES + 1))
        if path.name in (BUG_REPORT, CAPTURE):  # half of one is of no use
            return stream.read() if size <= _FILE_BYTES else b""
        return stream.read(_LOG_BYTES)


def unpack(packed: Mapping[str, str]) -> dict[str, bytes]:
    """Unpack the files. A node is not trusted with a path or a size."""
    files, room = {}, _NODE_BYTES
    for name, text in packed.items():
        if not _NAME.fullmatch(name):
            raise FleetError(f"The node sent a file named {name[:80]!r}, which no job has. Check the node.")
        unpacker = zlib.decompressobj()
        try:
            files[name] = unpacker.decompress(base64.b64decode(text), max(1, min(room, _FILE_BYTES)))
        except (binascii.Error, zlib.error, TypeError, ValueError) as error:
            raise FleetError(f"The node's {name} arrived damaged ({error}). Run again.") from error
        if not unpacker.eof:
            raise FleetError(f"The node's {name} is cut short or too large. Check the node's job folder.")
        room -= len(files[name])
    if not {"job.json", "evidence.json"} <= files.keys():
        raise FleetError("The node sent no result. Run again.")
    return files
