"""A worker as the holder sees it. Only a child that has not been reaped is signalled, so its id is never another's."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import time
from typing import TYPE_CHECKING

from .._hardware.forks import signal_groups
from .._node import holds, runtime
from . import cards

if TYPE_CHECKING:
    from .._node.hold_types import Hold
    from .holder_types import SampledCard, WorkerMessage, WorkerPhase, WorkerRequest


_START_S, _LISTED_S, _GRACE_S, _BEAT_S = 300, 30, 0.1, 1
_VISIBLE = [f"{stem}_VISIBLE_DEVICES" for stem in ("CUDA", "HIP", "ROCR", "ASCEND_RT")]
_QUIET = {"CUDA_CACHE_DISABLE": "1", "OMP_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": "1"}


class Worker:
    """Raises OSError if it cannot be started. It inherits `lock`, so that no second holder starts while it lives."""

    def __init__(self, card: SampledCard, hold: Hold, root: str, lock: int) -> None:
        settings, backend = hold["settings"], cards.backend(card, hold["settings"])
        self._request: WorkerRequest = {
            "backend": backend,
            "device": "npu" if card["vendor"] == "huawei" else "cuda",  # ROCm's PyTorch says cuda too
            "uuid": card["uuid"],
            "root": root,
            "memory_mib": cards.memory_mib(card, settings),
            "utilization": settings["utilization"],
        }
        inherited = {**_QUIET, **os.environ, **settings["environment"]}
        kept = {name: value for name, value in inherited.items() if name not in (*_VISIBLE, "NOTIFY_SOCKET")}
        command = runtime.python_for("_holder.worker", settings["python"] if backend == "torch" else None)
        (their_input, self._input), (self._output, their_output) = os.pipe(), os.pipe()
        try:
            self._child = subprocess.Popen(  # pylint: disable=consider-using-with
                [*command, f"accel-fleet hold {holds.described(holds.summary(hold))}".encode()],
                stdin=their_input,
                stdout=their_output,
                cwd="/",
                env={**kept, **(cards.visible(card) or {})},
                pass_fds=[lock],
                start_new_session=True,
            )
        except OSError:
            self._close()
            raise
        finally:
            os.close(their_input)
            os.close(their_output)
        for pipe in (self._input, self._output):
            os.set_blocking(pipe, False)
        self.pids: frozenset[int] = frozenset()  # known once it has spoken, as the interpreter may be a script
        self.phase: WorkerPhase | None = "starting"
        self.failure: str | None = None
        self._unfinished, self._has_request, self._is_holding, self._was_listed = b"", False, False, False
        self._give_up, self._next_beat, self._kill_at = time.monotonic() + _START_S, 0.0, 0.0
        self._sample_at_exit: float | None = None

    def _close(self) -> None:
        os.close(self._input)
        os.close(self._output)

    def _has_exited(self) -> bool:
        return bool(os.waitid(os.P_PID, self._child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT))

    def _listen(self) -> None:
        with contextlib.suppress(BlockingIOError):
            *lines, self._unfinished = (self._unfinished[-4096:] + os.read(self._output, 1 << 16)).split(b"\n")
            for line in lines:
                with contextlib.suppress(ValueError, TypeError, AttributeError):  # a wrapper script's output
                    message: WorkerMessage = json.loads(line)
                    self.pids |= {int(message["pid"])} if "pid" in message else set()
                    self.failure = message.get("failure", self.failure)
                    if message.get("holding"):
                        self._is_holding, self._give_up = True, time.monotonic() + _LISTED_S

    def send(self) -> None:
        """Send its request, once `pids` is known to those who read the cards, and from then on renew its lease."""
        if self.pids and self.phase != "ending" and time.monotonic() >= self._next_beat:
            with contextlib.suppress(OSError):
                os.write(self._input, b"." if self._has_request else json.dumps(self._request).encode() + b"\n")
            self._has_request, self._next_beat = True, time.monotonic() + _BEAT_S

    def end(self, failure: str | None = None) -> None:
        if self.phase in ("starting", "holding"):
            self.phase, self.failure, self._kill_at = "ending", self.failure or failure, time.monotonic() + _GRACE_S
            signal_groups([self._child.pid], signal.SIGTERM)

    def tend(self, is_listed: bool, sample: float | None) -> None:
        """Poll the worker, and update `phase`.

        `sample` differs for each reading of the card, and is None without one. `phase` is None once it is free.
        """
        self._was_listed |= is_listed
        if self._child.returncode is None:
            has_exited = self._has_exited()
            self._listen()
            if self.phase != "ending":
                self._while_running(has_exited, is_listed)
            if self.phase == "ending" and (has_exited or time.monotonic() >= self._kill_at):
                signal_groups([self._child.pid], signal.SIGKILL)
            if has_exited:
                self._child.wait()
                self._close()
                self._sample_at_exit = sample
        is_recent = self._was_listed or not self._has_request or sample is None or sample != self._sample_at_exit
        if self._child.returncode is not None and is_recent and not is_listed:
            self.phase = None

    def _while_running(self, has_exited: bool, is_listed: bool) -> None:
        if has_exited:
            self.end("its worker has ended; see the agent's log")
        elif self._is_holding and is_listed:
            self.phase = "holding"
        elif self.phase == "starting" and time.monotonic() > self._give_up:
            unlisted = "the driver does not list its worker on it; the agent must see the host's process ids"
            self.end(unlisted if self._is_holding else "its worker did not start in time")
