"""A stand-in for a vendor's program: a shell script that replays an answer for each command line it knows.

The answers are rendered when the node's description changes, so a call costs the machine next to nothing.
"""

from __future__ import annotations

import shlex
import sys
from pathlib import Path
from typing import NamedTuple


class Answer(NamedTuple):
    text: str = ""
    code: int = 0
    hangs: bool = False
    # A test in the shell's words, and a command for the text to pass through while that holds.
    altered: tuple[str, str] | None = None
    stderr: str = ""


HANG = Answer(hangs=True)


def _replay(answer):
    if answer.hangs:  # as near to a process stuck in the kernel as one can get here
        return "trap '' TERM; echo $$ >> \"$0.hung\"; exec /bin/sleep 600"
    printing = 'printf %s "$text"'
    if answer.altered:
        printing = f"if {answer.altered[0]}; then {printing} | {answer.altered[1]}; else {printing}; fi"
    if answer.stderr:
        printing += f"; printf %s {shlex.quote(answer.stderr)} >&2"
    if answer.code < 0:
        printing += f"; kill {answer.code} $$"
    return f"text={shlex.quote(answer.text)}; {printing}; exit {answer.code}"


def write_program(path, answers, otherwise):
    cases = "".join(f"{shlex.quote(arguments)}) {_replay(answer)};;\n" for arguments, answer in answers.items())
    path.write_text(f'#!/bin/sh\ncase "$*" in\n{cases}*) {_replay(otherwise)};;\nesac\n', errors="surrogateescape")
    path.chmod(0o755)


def command_for(script, *arguments):
    return shlex.join([sys.executable, "-IS", str(Path(__file__).with_name(script)), *arguments])


def write_launcher(path, script, *arguments):
    """For a stand-in that has to compute its answer: a script of this folder."""
    command = command_for(script, *arguments)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    path.chmod(0o755)
