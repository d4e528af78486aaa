"""Reporting to a receiver while a job burns. A helper process sends, so that no receiver can stall a burn."""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import select
import signal
import sys
import time
import urllib.request
from collections.abc import Sequence
from datetime import datetime
from typing import IO, Literal, NamedTuple, TypedDict

from ..._records import Verdict
from ..engines.interface import memory_text
from ..job_types import JobSpec
from .helpers import Helper

INTERVAL_S = 10
RETURN_CODES = {"pass": 0, "warn": 0, "fail": 1, "error": 2}
_PAUSES_S, _TIMEOUT_S = (0, 1, 2), 30


class Receiver(TypedDict):
    url: str
    token: str | None


class CardProgress(TypedDict):
    id: int
    gflops: float | None
    errors: int
    temperature: int | None


class Progress(TypedDict):
    timestamp: str
    node_name: str
    job_id: str
    progress: float
    gpus: list[CardProgress]
    total_gflops: float
    total_errors: int
    avg_temperature: float
    gpu_count: int


class _FinalMetrics(TypedDict, total=False):
    node_data: Progress


class FinalReport(TypedDict):
    job_id: str
    node_name: str
    duration: int
    memory_param: str
    gpu_count: int
    status: Literal["completed", "failed"]
    return_code: int
    end_time: str
    final_gpu_metrics: _FinalMetrics
    verdict: Verdict


class Message(TypedDict, total=False):
    """A line from the runner to the helper that sends."""

    progress: Progress
    verdict: Verdict


def progress_record(job: JobSpec, percent: float, gpus: Sequence[CardProgress]) -> Progress:
    """Return a report of the progress. Receivers add its numbers up, so one that is not known yet is 0."""
    temperatures = [gpu["temperature"] for gpu in gpus if gpu["temperature"] is not None]
    return {
        "timestamp": datetime.now().isoformat(),
        "node_name": job["node_name"],
        "job_id": job["job_id"],
        "progress": round(percent, 1),
        "gpus": [{**gpu, "gflops": gpu["gflops"] or 0, "temperature": gpu["temperature"] or 0} for gpu in gpus],
        "total_gflops": sum(gpu["gflops"] or 0 for gpu in gpus),
        "total_errors": sum(gpu["errors"] for gpu in gpus),
        "avg_temperature": round(sum(temperatures) / len(temperatures), 1) if temperatures else 0,
        "gpu_count": len(gpus),
    }


class About(NamedTuple):
    job_id: str
    node_name: str
    duration: int
    memory_param: str
    gpu_count: int


def final_record(about: About, verdict: Verdict, last: Progress | None) -> FinalReport:
    return {
        "job_id": about.job_id,
        "node_name": about.node_name,
        "duration": about.duration,
        "memory_param": about.memory_param,
        "gpu_count": about.gpu_count,
        "status": "failed" if RETURN_CODES[verdict] else "completed",
        "return_code": RETURN_CODES[verdict],
        "end_time": datetime.now().isoformat(),
        "final_gpu_metrics": {"node_data": last} if last else {},
        "verdict": verdict,
    }


class _NoRedirect(urllib.request.HTTPRedirectHandler):
    """A redirect would carry the token elsewhere, and turn the POST into a GET."""

    def redirect_request(self, *_arguments: object) -> None:
        return None


def post(receiver: Receiver, record: Progress | FinalReport) -> None:
    headers = {"Content-Type": "application/json"}
    if receiver["token"]:
        headers["Authorization"] = f"Bearer {receiver['token'].strip()}"
    url = f"{receiver['url'].rstrip('/')}/api/burnin/metrics"
    cause: object = None
    for pause in _PAUSES_S:
        time.sleep(pause)
        try:
            request = urllib.request.Request(url, json.dumps(record).encode(), headers)
            urllib.request.build_opener(_NoRedirect).open(request, timeout=_TIMEOUT_S).close()
            return
        except (OSError, ValueError, http.client.HTTPException) as error:
            cause = getattr(error, "code", None) or getattr(error, "reason", type(error).__name__)
    with contextlib.suppress(OSError):
        os.write(sys.stderr.fileno(), f"{url} did not take a report, in {len(_PAUSES_S)} tries: {cause}\n".encode())


class Reporter(Helper):
    """Sends the newest progress, and at the end the verdict: `error` if the runner went without giving one."""

    def __init__(self, receiver: Receiver, job: JobSpec) -> None:
        duration, memory = job["settings"]["duration"], memory_text(job["settings"]["memory"])
        about = About(job["job_id"], job["node_name"], duration, memory, len(job["cards"]))

        def work(pipe: IO[bytes]) -> None:
            last: Progress | None = None
            verdict: Verdict | None = None
            unfinished, ended = b"", False
            while not ended:
                chunk = os.read(pipe.fileno(), 1 << 16)
                while chunk and select.select([pipe], [], [], 0)[0] and (more := os.read(pipe.fileno(), 1 << 16)):
                    chunk += more
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                for line in lines:
                    message: Message = json.loads(line)
                    last, verdict = message.get("progress", last), message.get("verdict", verdict)
                ended = not chunk or bool(verdict)
                if lines and last and not ended:
                    post(receiver, last)
            post(receiver, final_record(about, verdict or "error", last))

        super().__init__(work, writes=False)

    def send(self, message: Message) -> None:
        # A receiver that drips its answer holds up the helper. Then reports are dropped; the burn is not kept waiting.
        with contextlib.suppress(OSError):
            if select.select([], [self.pipe], [], 0)[1]:
                os.write(self.pipe, json.dumps(message).encode() + b"\n")

    def finish(self) -> None:
        os.close(self.pipe)
        give_up = time.monotonic() + 2 * (sum(_PAUSES_S) + len(_PAUSES_S) * _TIMEOUT_S)
        while not os.waitpid(self._pid, os.WNOHANG)[0]:
            if time.monotonic() > give_up:
                os.kill(self._pid, signal.SIGKILL)
            time.sleep(0.05)
