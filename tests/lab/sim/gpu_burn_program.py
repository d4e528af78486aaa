"""Stands in for gpu_burn, traps included: it exits 0 on a faulty card, and prints OK for a hung one.

The file cards.json in its working folder says how each card behaves.
"""

from __future__ import annotations

import fcntl
import json
import os
import struct
import subprocess
import sys
import time
from pathlib import Path

STEP_S = 0.1


def say(text):
    sys.stdout.write(text)
    sys.stdout.flush()


def record(percent, processed, rate, errors):
    say(f"\r{percent:.1f}%  proc'd: {processed} ({rate} Gflop/s)   errors: {errors}  temps: 99 C ")


def load_the_card(uuid):
    """An entry of ledger.h, which counts until this process ends. It is locked before readers can find it."""
    name = f"{uuid}.{os.getpid()}"
    entry = os.open(f"ledger/.{name}", os.O_WRONLY | os.O_CREAT, 0o644)
    fcntl.flock(entry, fcntl.LOCK_EX)
    os.write(entry, struct.pack("3Q", os.getpid(), 8 << 30, 100))
    os.rename(f"ledger/.{name}", f"ledger/{name}")


def main():
    seconds, uuid = int(sys.argv[-1]), os.environ["CUDA_VISIBLE_DEVICES"]
    behaviour = json.loads(Path("cards.json").read_text())[uuid]
    # Like the real program's nvidia-smi, a child that only a signal to the group ends.
    child = subprocess.Popen(["/bin/sleep", str(seconds + 60)])
    with Path("runs.jsonl").open("a") as runs:
        runs.write(
            json.dumps(
                {"uuid": uuid, "arguments": sys.argv[1:], "pids": [os.getpid(), child.pid], "parent": os.getppid()}
            )
            + "\n"
        )
    say(f"Using compare file: compare.ptx\nBurning for {seconds} seconds.\nGPU 0: Another card (UUID: GPU-0)\n")
    if behaviour == "no_init":
        sys.stderr.write('Couldn\'t init a GPU test: Error in "load module": \n')
    elif behaviour != "unseen":
        load_the_card(uuid)
    burn(seconds, behaviour)
    say(
        "\nKilling processes with SIGTERM (soft kill)\n"
        + "Killing processes with SIGKILL (force kill)\n" * (behaviour == "hang")
    )
    say(f"done\n\nTested 1 GPUs:\n\tGPU 0: {'FAULTY' if behaviour == 'miscompare' else 'OK'}\n")


def burn(seconds, behaviour):
    steps, processed = round(seconds / STEP_S), 0
    rate = 35000 if behaviour == "slow" else 51000
    for step in range(1, steps + 1):
        time.sleep(STEP_S)
        percent, late = 100 * step / steps, step > 4
        while behaviour == "die" and late:
            record(percent, -1, rate, "-173544400  (DIED!)")
        if behaviour == "freeze" and late:
            time.sleep(600)
        processed += 0 if behaviour == "no_init" or (behaviour == "hang" and late) else 81
        record(
            percent,
            processed,
            rate // 3 if step == 1 else rate,
            "12  (WARNING!)" if behaviour == "miscompare" and step == 5 else "0 ",
        )
        if behaviour == "flood":  # 100 MB in all, in records that differ, so that none can be skipped as a repeat
            line = f"\r{percent:.1f}%  proc'd: {processed} ({rate} Gflop/s)   errors: 0   temps: {{}} C "
            say("".join(map(line.format, range(10**8 // steps // len(line) + 1))))
        if step % 5 == 0:
            say("\n\tSummary at:   Thu Mar 10 19:21:17 UTC 2022\n\n")


if __name__ == "__main__":
    main()
