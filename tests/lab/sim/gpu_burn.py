"""Installs the stand-in for gpu_burn in a node's /opt/gpu-burn."""

from __future__ import annotations

import json

from .program import write_launcher


def write(folder, gpus, lib):
    write_launcher(folder / "gpu_burn", "gpu_burn_program.py")
    (folder / "ledger").symlink_to(lib / "ledger")
    (folder / "compare.ptx").touch()
    (folder / "cards.json").write_text(json.dumps({gpu.uuid: gpu.under_load for gpu in gpus}))


def runs(folder):
    log = folder / "runs.jsonl"
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
