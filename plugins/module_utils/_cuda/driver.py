"""One card through CUDA's driver API, which needs nothing but libcuda."""

from __future__ import annotations

import contextlib
import ctypes
import uuid
from collections.abc import Callable
from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path
from typing import Any

# The bare names of the _v2 calls exist too, and take 32-bit sizes.
CALLS: dict[str, list[Any]] = {
    "cuInit": [c_uint],
    "cuGetErrorName": [c_int, POINTER(c_char_p)],
    "cuDeviceGetCount": [POINTER(c_int)],
    "cuDeviceGet": [POINTER(c_int), c_int],
    "cuDeviceGetUuid": [c_void_p, c_int],
    "cuDeviceGetAttribute": [POINTER(c_int), c_int, c_int],
    "cuDevicePrimaryCtxRetain": [POINTER(c_void_p), c_int],
    "cuCtxSetCurrent": [c_void_p],
    "cuMemGetInfo_v2": [POINTER(c_size_t), POINTER(c_size_t)],
    "cuMemAlloc_v2": [POINTER(c_uint64), c_size_t],
    "cuMemAllocHost_v2": [POINTER(c_void_p), c_size_t],
    "cuMemsetD32_v2": [c_uint64, c_uint, c_size_t],
    "cuMemcpyHtoD_v2": [c_uint64, c_void_p, c_size_t],
    "cuMemcpyDtoH_v2": [c_void_p, c_uint64, c_size_t],
    "cuModuleLoadData": [POINTER(c_void_p), c_char_p],
    "cuModuleGetFunction": [POINTER(c_void_p), c_void_p, c_char_p],
    "cuLaunchKernel": [c_void_p, *[c_uint] * 7, c_void_p, POINTER(c_void_p), c_void_p],
    "cuEventCreate": [POINTER(c_void_p), c_uint],
    "cuEventRecord": [c_void_p, c_void_p],
    "cuEventSynchronize": [c_void_p],
    "cuEventElapsedTime": [POINTER(c_float), c_void_p, c_void_p],
}
_BLOCK, _BLOCKS_PER_MULTIPROCESSOR = 256, 8
_MULTIPROCESSORS, _BLOCKING_SYNC = 16, 1
_HARDWARE_CODES = (214, 220)  # uncorrectable ECC and NVLink errors
_SETUP_HINTS = {
    2: "lower memory",
    34: "a stub libcuda is on the loader's path",
    46: "another process has the card in exclusive mode",
    100: "CUDA sees no card",
    218: "the driver refuses the PTX",
    221: "install the driver's libnvidia-ptxjitcompiler",
    222: "the driver is too old",
    223: "unset CUDA_DISABLE_PTX_JIT",
    802: "start nvidia-fabricmanager",
    803: "the driver and its libraries differ in version; reboot",
}


class CudaError(Exception):
    """`cause` is setup, hardware or unclear."""

    def __init__(self, message: str, cause: str = "setup") -> None:
        super().__init__(message)
        self.cause = cause


def _library(root: Path) -> ctypes.CDLL:
    # The GPU Operator's driver is not on the loader's path. A library that is loaded already is found by its name.
    for name in ("libnvidia-ptxjitcompiler.so.1", "libcuda.so.1"):
        for path in (
            path
            for where in ("lib/*-linux-gnu", "lib64")
            for path in root.glob(f"run/nvidia/driver/usr/{where}/{name}")
        ):
            with contextlib.suppress(OSError):
                ctypes.CDLL(str(path))
    try:
        library = ctypes.CDLL("libcuda.so.1")
        for name, arguments in CALLS.items():
            getattr(library, name).argtypes = arguments
    except (OSError, AttributeError) as error:
        raise CudaError(f"libcuda.so.1 cannot be used ({error}); install the driver's CUDA library") from error
    return library


class Card:
    """What it allocates is freed when the process ends."""

    def __init__(self, root: Path, card_uuid: str, ptx: str) -> None:
        self._library = _library(root)
        self.call("cuInit", 0)
        device = self._find(card_uuid)
        self.call("cuCtxSetCurrent", self._get("cuDevicePrimaryCtxRetain", c_void_p, device))
        self._blocks = self._get("cuDeviceGetAttribute", c_int, _MULTIPROCESSORS, device) * _BLOCKS_PER_MULTIPROCESSOR
        self.threads: int = self._blocks * _BLOCK
        self._module = self._get("cuModuleLoadData", c_void_p, ptx.encode())
        self._events = [self._get("cuEventCreate", c_void_p, _BLOCKING_SYNC) for _each in range(2)]
        self._counter = self.allocate(8)

    def call(self, name: str, *arguments: Any) -> None:
        code = getattr(self._library, name)(*arguments)
        if code:
            text = c_char_p()
            self._library.cuGetErrorName(code, byref(text))
            hint = f"; {_SETUP_HINTS[code]}" if code in _SETUP_HINTS else ""
            cause = "hardware" if code in _HARDWARE_CODES else "setup" if hint else "unclear"
            raise CudaError(f"{name} gave {code} {(text.value or b'').decode(errors='replace')}".strip() + hint, cause)

    def _get(self, name: str, kind: Any, *arguments: Any) -> Any:
        answer = kind()
        self.call(name, byref(answer), *arguments)
        return answer.value

    def _find(self, card_uuid: str) -> int:
        for ordinal in range(self._get("cuDeviceGetCount", c_int)):
            device, raw = self._get("cuDeviceGet", c_int, ordinal), ctypes.create_string_buffer(16)
            self.call("cuDeviceGetUuid", raw, device)
            if f"gpu-{uuid.UUID(bytes=raw.raw)}" == card_uuid.lower():
                return int(device)
        raise CudaError(f"CUDA does not list {card_uuid}")

    def free_bytes(self) -> int:
        return int(self._get("cuMemGetInfo_v2", c_size_t, byref(c_size_t())))

    def allocate(self, size: int) -> int:
        return int(self._get("cuMemAlloc_v2", c_uint64, size))

    def allocate_on_host(self, size: int) -> int:
        """Allocate pinned memory, which the link's full rate needs."""
        return int(self._get("cuMemAllocHost_v2", c_void_p, size))

    def write(self, address: int, data: bytes) -> int:
        self.call("cuMemcpyHtoD_v2", address, data, len(data))
        return address

    def read(self, address: int, size: int) -> bytes:
        buffer = ctypes.create_string_buffer(size)
        self.call("cuMemcpyDtoH_v2", buffer, address, size)
        return buffer.raw

    def launch(self, kernel: str, *values: Any) -> None:
        """Launch a kernel. A plain int is passed as 64 bits."""
        held = [c_uint64(value) if isinstance(value, int) else value for value in values]
        function = self._get("cuModuleGetFunction", c_void_p, self._module, kernel.encode())
        pointers = (c_void_p * len(held))(*map(ctypes.addressof, held))
        self.call("cuLaunchKernel", function, self._blocks, 1, 1, _BLOCK, 1, 1, 0, None, pointers, None)

    def count(self, kernel: str, *values: Any) -> tuple[int, float]:
        """Run a kernel whose last argument is a counter. Returns its count and its seconds."""
        self.call("cuMemsetD32_v2", self._counter, 0, 2)
        seconds = self.timed(lambda: self.launch(kernel, *values, self._counter))
        return int.from_bytes(self.read(self._counter, 8), "little"), seconds

    def timed(self, work: Callable[[], Any]) -> float:
        """Time the work in seconds by the card's clock, in which a busy host does not show."""
        start, end = self._events
        self.call("cuEventRecord", start, None)
        work()
        self.call("cuEventRecord", end, None)
        self.call("cuEventSynchronize", end)
        return float(max(self._get("cuEventElapsedTime", c_float, start, end) / 1000, 1e-9))
