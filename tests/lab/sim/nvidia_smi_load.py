"""Puts the simulated readings under load into the report of nvidia-smi. Its arguments are NVML and the UUIDs."""

from __future__ import annotations

import ctypes
import re
import sys


def readings(library, index):
    def ask(name, *arguments):
        answer = (ctypes.c_uint * 2)()
        getattr(library, f"nvmlDeviceGet{name}")(ctypes.c_size_t(100 * (index + 1)), *arguments, answer)
        return answer[0]

    return {
        "gpu_util": ask("UtilizationRates"),
        "gpu_temp": ask("Temperature", 0),
        "sm_clock": ask("ClockInfo", 1),
        "average_power_draw": f"{ask('PowerUsage') / 1000:.2f}",
    }


def main():
    library, uuids = ctypes.CDLL(sys.argv[1]), sys.argv[2:]
    head, *gpus = sys.stdin.buffer.read().split(b"<gpu id=")
    for position, text in enumerate(gpus):
        index = next(n for n, uuid in enumerate(uuids) if uuid.encode() in text)
        for tag, value in readings(library, index).items():
            gpus[position] = re.sub(f"<{tag}>[0-9.]+".encode(), f"<{tag}>{value}".encode(), gpus[position])
    sys.stdout.buffer.write(b"<gpu id=".join([head, *gpus]))


if __name__ == "__main__":
    main()
