"""`make hardware-kit`: a folder that tests the collection on one real node, without a network."""

from __future__ import annotations

import argparse
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[1]
MOST_MB = 50
_OLDEST_PYTHON = (3, 11)  # that ansible-core 2.18 runs on
_LAUNCHER = """#!/bin/sh
# Runs the kit. To name another Python {python}, set PYTHON.
here=$(dirname "$(readlink -f "$0")")
export PYTHONPATH="$here${{PYTHONPATH:+:$PYTHONPATH}}"
exec "${{PYTHON:-$(command -v python{python} || echo python3)}}" -B -m kit "$@"
"""


def _run(*command):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command[:4]))} failed:\n{done.stderr[-2000:]}")


def _download_wheels(folder, python, arch):
    wanted = [line for line in (CHECKOUT / "requirements.txt").read_text().splitlines() if re.match(r"\w", line)]
    wanted = [each for each in wanted if not each.startswith("kubernetes")]  # the kit touches no cluster
    platforms = [f"--platform={name}_{arch}" for name in ("manylinux2014", "manylinux_2_17", "manylinux_2_28")]
    flags = ["--only-binary=:all:", f"--python-version={python}", *platforms, f"--dest={folder}"]
    _run(sys.executable, "-m", "pip", "download", *flags, "ansible-core>=2.18", "pytest", *wanted)


def _add_collection(folder):
    with tempfile.TemporaryDirectory() as scratch:
        _run(
            Path(sys.executable).with_name("ansible-galaxy"), "collection", "build", "--output-path", scratch, CHECKOUT
        )
        with tarfile.open(next(Path(scratch).iterdir())) as tar:
            tar.extractall(folder, filter="data")
    shutil.copytree(
        CHECKOUT / "tests/hardware", folder / "tests/hardware", ignore=shutil.ignore_patterns("__pycache__")
    )


def build(folder, python, arch):
    _download_wheels(folder / "wheels", python, arch)
    _add_collection(folder / "collections/ansible_collections/accel/fleet")
    shutil.copytree(HERE, folder / "kit", ignore=shutil.ignore_patterns("__pycache__", "build.py"))
    (folder / "kit/target.txt").write_text(f"{python} {arch}\n")
    (folder / "run").write_text(_LAUNCHER.format(python=python))
    (folder / "run").chmod(0o755)
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("arch")
    parser.add_argument("folder", type=Path)
    asked = parser.parse_args()
    if not re.fullmatch(r"3\.[0-9]+", asked.python) or tuple(map(int, asked.python.split("."))) < _OLDEST_PYTHON:
        sys.exit(f"KIT_PYTHON is {asked.python}. Give the node's Python, such as 3.12. Ansible needs 3.11 or later.")
    if asked.arch not in ("x86_64", "aarch64"):
        sys.exit(f"KIT_ARCH is {asked.arch}. Give x86_64 or aarch64, as `uname -m` prints it on the node.")
    if asked.folder.exists() and not (asked.folder / "kit/target.txt").exists():
        sys.exit(f"{asked.folder} exists and is no hardware kit. Move it away.")
    asked.folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=asked.folder.parent) as scratch:
        megabytes = build(Path(scratch, "kit"), asked.python, asked.arch)
        if megabytes >= MOST_MB:
            sys.exit(
                f"The kit has {megabytes:.0f} MB, and must stay under {MOST_MB}. Look for stray files in the checkout."
            )
        shutil.rmtree(asked.folder, ignore_errors=True)
        Path(scratch, "kit").rename(asked.folder)
    print(f"{asked.folder} has {megabytes:.0f} MB, for Python {asked.python} on {asked.arch}.")
    print("Copy it to the node, and there run its program `run` as root.")


if __name__ == "__main__":
    main()
