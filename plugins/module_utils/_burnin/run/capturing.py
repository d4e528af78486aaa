"""Keeping a capture of the node with each job, from before anyone resets a card."""

from __future__ import annotations

import contextlib

from ..._capture.archive import take
from ..._errors import FleetError
from ..._files import write_if_different
from ..._option_types import NodeOptions
from ..job_types import JobSpec
from .jobs import Job
from .transfer import CAPTURE


def save_capture(job: Job, spec: JobSpec) -> None:
    """Save it unless the job has one. A job that passed gets one too, since the fleet's comparison may fail it."""
    discovery = spec["discovery"]
    options: NodeOptions = {
        "root": spec["root"],
        "state_dir": str(job.state_dir),
        "timeout": discovery["timeout"],
        "include_devices": discovery["include"],
        "exclude_devices": discovery["exclude"],
        "xid_classes": discovery.get("xid_classes"),
        "expected_nvlinks": discovery.get("expected_nvlinks"),
    }
    if not (job.folder / CAPTURE).exists():
        with contextlib.suppress(FleetError):  # the verdict stands without it, as on a full disk
            capture = take(options)
            write_if_different(job.folder / CAPTURE, capture.content)
