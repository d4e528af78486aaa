"""Keeping a capture of the node with each job, from before anyone resets a card."""

from __future__ import annotations

import contextlib

from ..._capture.archive import take
from ..._errors import FleetError
from ..._files import write_if_different
from .jobs import Job, Record
from .transfer import CAPTURE


def save_capture(job: Job, spec: Record) -> None:
    """Save it unless the job has one. A job that passed gets one too, since the fleet's comparison may fail it."""
    discovery = dict(spec["discovery"])
    options = {"include_devices": discovery.pop("include"), "exclude_devices": discovery.pop("exclude"), **discovery}
    if not (job.folder / CAPTURE).exists():
        with contextlib.suppress(FleetError):  # the verdict stands without it, as on a full disk
            capture = take({**options, "root": spec["root"], "state_dir": job.state_dir})
            write_if_different(job.folder / CAPTURE, capture.content)
