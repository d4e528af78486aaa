"""The text of the agent's systemd unit."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .settings import RUN_DIR

if TYPE_CHECKING:
    from ..agent_types import AgentSettings

NAME = "accel-fleet-agent.service"

_TEXT = """\
# Written by accel.fleet.node_agent. Put changes in a drop-in: systemctl edit {name}
[Unit]
Description=accel.fleet node agent
# So that it can close its status files before their mount goes at shutdown.
After=network.target remote-fs.target
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={command} agent --state-dir {state_dir}
ExecStopPost={command} _close-status {state_dir}
{environment}Restart=always
RestartSec=2
WatchdogSec=30
TimeoutStopSec=15
KillMode=mixed
SyslogIdentifier=accel-fleet
RuntimeDirectory=accel-fleet
RuntimeDirectoryPreserve=yes

# It needs the cards' device files, other users' processes and the kernel log. MIG instances need CAP_SYS_ADMIN.
CapabilityBoundingSet=CAP_DAC_OVERRIDE CAP_FOWNER CAP_MKNOD CAP_NET_BIND_SERVICE CAP_SYSLOG CAP_SYS_ADMIN CAP_SYS_PTRACE
NoNewPrivileges=yes
{writable}
ProtectControlGroups=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
ProtectHostname=yes
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
LockPersonality=yes
SystemCallArchitectures=native
SystemCallFilter=~@clock @module @mount @reboot @swap
SystemCallErrorNumber=EPERM
TasksMax=4096

[Install]
WantedBy=multi-user.target
"""


def _quoted(word: object, in_command: bool = False) -> str:
    text = str(word).replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%").replace("\n", "\\n")
    return f'"{text.replace("$", "$$") if in_command else text}"'


def text(command: Sequence[str], state_dir: Path, settings: AgentSettings) -> str:
    run_dir = Path(settings["root"], RUN_DIR)
    if settings["status_dir"] in (None, str(run_dir / "status")):
        # npu-smi keeps locks and logs in /run and /var.
        paths = " ".join(_quoted(f"-{path}") for path in (state_dir, run_dir, "/run", "/var/log", "/tmp"))
        writable = f"ProtectSystem=strict\nProtectHome=read-only\nReadWritePaths={paths}"
    else:
        writable = (
            "# Naming the status folder here would hang the start while its mount is stalled.\nProtectSystem=full"
        )
    return _TEXT.format(
        name=NAME,
        command=" ".join(_quoted(word, in_command=True) for word in command),
        state_dir=_quoted(state_dir, in_command=True),
        environment="".join(
            f"Environment={_quoted(f'{name}={value}')}\n" for name, value in sorted(settings["environment"].items())
        ),
        writable=writable,
    )
