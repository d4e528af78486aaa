"""The builtin engine's process for one card. It tells what happens as events, which `engines/builtin.py` reads."""

from __future__ import annotations

import statistics
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

from .cublas import Cublas
from .driver import Card, CudaError
from .loads import Arithmetic, Gemm, Load, Memory, Transfer
from .protocol import Event, Request
from .ptx import PTX

_LONGEST_BATCH_S, _LEAST_BATCHES = 2.0, 15
_LARGEST_MATRIX, _LARGEST_TRANSFER = 8192, 64 << 20


def burn(request: Request, tell: Callable[[Event], None]) -> int:
    try:
        burning = _Burn(request, tell)
        burning.run()
    except CudaError as error:
        tell({"event": "failed", "cause": error.cause, "message": f"{error}."})
        return 1
    tell({"event": "done", "tests": burning.tests()})
    return 0


class _Burn:
    def __init__(self, request: Request, tell: Callable[[Event], None]) -> None:
        self._duration, self._tell = request["duration"], tell
        root, precision, memory = Path(request["root"]), request["precision"], request["memory"]
        card = Card(root, request["uuid"], PTX)
        free = card.free_bytes()
        budget = memory.get("mib", 0) << 20 or free * memory["percent"] // 100
        self._main = "tensor" if precision == "tensor" else "arithmetic"
        self._loads: dict[str, Load] = {
            "arithmetic": Arithmetic(card, "fp64" if precision == "fp64" else "fp32"),
            "transfer": Transfer(card, min(_LARGEST_TRANSFER, budget // 64 * 4)),
        }
        try:
            # The three matrices take 8 bytes for each cell, and at most a sixteenth of the memory.
            size = min(_LARGEST_MATRIX, 1 << max(6, (budget // 128).bit_length() - 1 >> 1))
            gemm = Gemm(card, Cublas(root), size)
            self._run("tensor", gemm)
            self._loads["tensor"] = gemm
        except CudaError as error:
            if error.cause != "setup" or precision == "tensor":
                raise
            tell({"event": "unchecked", "what": f"the tensor cores: {error}"})
        self._loads["memory"] = Memory(card, max(8, budget - (free - card.free_bytes())))

    def tests(self) -> list[str]:
        return list(self._loads)

    def _run(self, name: str, load: Load) -> tuple[float, float]:
        wrong, amount, seconds = load.run()
        if wrong:
            self._tell({"event": "wrong", "test": name, "count": wrong})
        return amount, seconds

    def _rate(self, name: str, for_s: float = 0) -> float:
        end = time.monotonic() + for_s
        runs = [self._run(name, self._loads[name])]
        while time.monotonic() < end:
            runs.append(self._run(name, self._loads[name]))
        return sum(amount for amount, _s in runs) / sum(seconds for _amount, seconds in runs)

    def run(self) -> None:
        for name, load in self._loads.items():
            if not load.plant():
                raise CudaError(f"The {name} test missed the wrong word that was planted for it, and so proves nothing")
        started, batch_s = time.monotonic(), min(_LONGEST_BATCH_S, self._duration / _LEAST_BATCHES)
        tensor_rates: deque[float] = deque(maxlen=256)
        measures = {"host_gbps": 0.0}
        while time.monotonic() - started < self._duration:
            busy: list[str] = [name for name in ("arithmetic", "tensor") if name in self._loads]
            rates = {name: self._rate(name, batch_s * (0.7 if name == self._main else 0.3)) for name in busy}
            self._rate("memory")
            # The best, since cards share links to the host and at times copy together.
            measures["host_gbps"] = max(measures["host_gbps"], round(self._rate("transfer"), 2))
            if "tensor" in rates and self._main != "tensor":
                tensor_rates.append(rates["tensor"])
                measures["tensor_gflops"] = round(statistics.median(tensor_rates), 2)
            percent = min(100.0, round(100 * (time.monotonic() - started) / self._duration, 1))
            self._tell(
                {"event": "batch", "percent": percent, "gflops": round(rates[self._main], 2), "measures": measures}
            )
