"""The commands that the documentation gives, and a shell to run them in."""

from __future__ import annotations

import re
import subprocess

from .paths import CHECKOUT


def blocks(page):
    """The commands of each console block. Tests unpack them, and so notice one that is new."""
    found = re.findall(r"```console\n(.*?)```", (CHECKOUT / page).read_text(), re.S)
    return [re.findall(r"^ *\$ ((?:.*\\\n)*.*?)(?: +#.*)?$", block, re.M) for block in found]


def in_comments(file):
    """They are set off by two spaces."""
    return re.findall(r"^#.*?  ((?:kubectl|ansible\S*) .*?)(?:  .*)?$", (CHECKOUT / file).read_text(), re.M)


def shell(commands, folder, environment=None, typed=""):
    """The output of one command or a list, all of which must succeed. Without a terminal, a prompt reads `typed`."""
    done = subprocess.run(
        ["sh", "-ec", commands if isinstance(commands, str) else "\n".join(commands)],
        cwd=folder,
        env=environment,
        input=typed,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        check=False,
    )
    assert done.returncode == 0, f"{commands}\n{done.stdout[-6000:]}"
    assert "Traceback" not in done.stdout, f"{commands}\n{done.stdout[-6000:]}"
    return done.stdout
