"""What a worker does on its card: it allocates the memory, and multiplies two matrices that lie within it."""

# pylint: disable=import-outside-toplevel  # a worker loads only its own backend

from __future__ import annotations

import ctypes
import importlib
import time
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .holder_types import WorkerRequest


class CudaLoad:
    _SIZE = 256

    def __init__(self, request: WorkerRequest) -> None:
        from .._cuda.driver import Card
        from .._cuda.ptx import HOLD_PTX

        self._card, cells = Card(Path(request["root"]), request["uuid"] or "", HOLD_PTX), self._SIZE**2
        self._factor = self._card.allocate(request["memory_mib"] << 20)
        self._product = self._factor + 4 * cells
        self._card.call("cuMemsetD32_v2", self._factor, 0x3F000000, cells)  # 0.5

    def work(self, rounds: int) -> float:
        """Multiply the matrices. Returns the seconds for which the card was busy."""
        values = (self._factor, self._product, ctypes.c_uint(self._SIZE), ctypes.c_uint(rounds))
        return self._card.timed(lambda: self._card.launch("square", *values))


class TorchLoad:
    _SIZE = 1024

    def __init__(self, request: WorkerRequest) -> None:
        self._torch, cells = importlib.import_module("torch"), self._SIZE**2
        if request["device"] == "npu":
            importlib.import_module("torch_npu")
        # Written, since some allocators only promise memory that is not.
        memory = self._torch.full(
            (request["memory_mib"] << 18,), 0.5, dtype=self._torch.float32, device=request["device"]
        )
        self._factor, self._product = memory[: 2 * cells].view(2, self._SIZE, self._SIZE)
        self._factor[0, 0].item()

    def work(self, rounds: int) -> float:
        started = time.monotonic()
        for _round in range(rounds):
            self._torch.mm(self._factor, self._factor, out=self._product)
        self._product[0, 0].item()  # waits for the card, on every kind of device
        return time.monotonic() - started
