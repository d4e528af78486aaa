"""One engine process on its cards, with its capped log."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

from ..engines.interface import Launch
from ..evidence_types import Run
from .log import CappedLog

_TERM_GRACE_S = 2.0
_LAST_WORDS_BYTES = 300


def _start(launch: Launch, job_folder: Path, output: IO[bytes]) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        launch.command,
        cwd=launch.folder or job_folder,
        env={**os.environ, "LC_ALL": "C", **launch.environment},
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=subprocess.PIPE,
        start_new_session=True,  # its own workers are reached only through the group
    )


class Worker:
    def __init__(self, launch: Launch, job_folder: Path, log: Callable[[bytes], None]) -> None:
        self.reader, self._log = launch.reader, CappedLog(log)
        self.ending: str | None = None
        self._exit: int | None = None
        ours, theirs = os.openpty() if launch.on_terminal else os.pipe()
        stdout = os.fdopen(ours, "rb", 0)
        with os.fdopen(theirs, "wb") as output:
            self._process = _start(launch, job_folder, output)
        self.group = self._process.pid
        self._started = self._last_batch = self._now = time.monotonic()
        self._batches = self._errors = 0
        self._last_words = b""
        streams = {"stdout": stdout, "stderr": self._process.stderr}
        self.streams: dict[str, IO[bytes]] = {name: stream for name, stream in streams.items() if stream}
        for stream in self.streams.values():
            os.set_blocking(stream.fileno(), False)

    def pump(self) -> None:
        """Take what has been printed, and notice the end."""
        status = self._status()  # first, so that all that it printed is in the pipes
        for name in list(self.streams):
            self._drain(name)
        if self.ending:
            return
        work, self._now = self.reader.work(), time.monotonic()
        if work.batches > self._batches:
            self._batches, self._last_batch = work.batches, self._now
        if work.errors > self._errors:
            self._errors = work.errors
            self._log.keep_latest()
        if status:
            self._exit = status.si_status if status.si_code == os.CLD_EXITED else -status.si_status
            self.end("crashed" if self._exit else "finished")
        elif work.died:
            self.end("crashed")  # it would go on to print gigabytes

    def has_done_work(self) -> bool:
        return self._batches > 0

    def record(self, member: int) -> Run:
        """Return a card's run so far, timed by the monotonic clock, as a first NTP sync may step the wall clock."""
        return {
            "work": self.reader.work(member).stored(),
            "exit": self._exit,
            "last_words": " ".join(self._last_words.decode(errors="replace").split()),
            "ending": self.ending or "the runner ended first",
            "seconds": round(self._now - self._started, 1),
            "idle_seconds": round(self._now - self._last_batch, 1),
        }

    def _drain(self, name: str) -> None:
        for _read in range(32):
            try:
                chunk = os.read(self.streams[name].fileno(), 1 << 16)
            except BlockingIOError:
                return
            except OSError:  # how a terminal ends
                chunk = b""
            self.reader.feed(name, chunk)
            self._log.add(chunk)
            if name == "stderr":
                self._last_words = (self._last_words + chunk)[-_LAST_WORDS_BYTES:]
            if not chunk:
                self.streams.pop(name).close()
                return

    def _status(self) -> os.waitid_result | None:
        # WNOWAIT leaves it unreaped, so that its group id cannot be reused before it is signalled.
        return None if self.ending else os.waitid(os.P_PID, self._process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)

    def signal(self, number: int) -> None:
        if not self.ending:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, number)

    def end(self, reason: str) -> None:
        """End the whole group. One that is stuck in the driver is not waited for."""
        if self.ending:
            return
        self.signal(signal.SIGTERM)
        give_up = time.monotonic() + _TERM_GRACE_S
        while not self._status() and time.monotonic() < give_up:
            time.sleep(0.02)
        self.signal(signal.SIGKILL)
        self.ending = reason
        for name, stream in self.streams.items():
            self.reader.feed(name, b"")
            stream.close()
        self.streams = {}
        self._log.close()
