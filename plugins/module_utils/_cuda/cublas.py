"""Half-precision matrix products through cuBLAS, where a node has it."""

from __future__ import annotations

import ctypes
from ctypes import byref, c_float, c_int, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from .driver import CudaError

_NAMES = ("libcublas.so.13", "libcublas.so.12", "libcublas.so.11")
_FP32, _FP16, _COMPUTE_FP32, _ANY_ALGORITHM = 0, 2, 68, -1
_MATRIX: list[Any] = [c_uint64, c_int, c_int]  # its address, type and leading dimension


class Cublas:
    """It uses the context that is current."""

    def __init__(self, root: Path) -> None:
        installed = [str(path) for name in _NAMES for path in sorted(root.glob(f"usr/local/cuda*/lib64/{name}"))]
        self._handle = c_void_p()
        for name in (*_NAMES, *installed):
            try:
                self._library = ctypes.CDLL(name)
            except OSError:
                continue
            if not self._library.cublasCreate_v2(byref(self._handle)):  # one that is newer than the driver refuses
                arguments: list[Any] = [
                    c_void_p,
                    *[c_int] * 5,
                    c_void_p,
                    *_MATRIX,
                    *_MATRIX,
                    c_void_p,
                    *_MATRIX,
                    c_int,
                    c_int,
                ]
                self._library.cublasGemmEx.argtypes = arguments
                return
        raise CudaError("no cuBLAS that fits the driver was found")

    def multiply(self, size: int, left: int, right: int, product: int) -> None:
        """Multiply square matrices, stored by columns, with FP16 in and FP32 out."""
        status = self._library.cublasGemmEx(
            *(self._handle, 0, 0, size, size, size, byref(c_float(1))),
            *(left, _FP16, size, right, _FP16, size, byref(c_float(0))),
            *(product, _FP32, size, _COMPUTE_FP32, _ANY_ALGORITHM),
        )
        if status:
            not_supported = status in (8, 15)
            raise CudaError(f"cublasGemmEx gave {status}", "setup" if not_supported else "unclear")
