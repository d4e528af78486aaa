"""One part of a plan: all that is to be done for one vendor's driver or runtime, or for one container runtime."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .packages.repositories import Repository
from .records import Installer, PrintedPart, SentFile


class Part(NamedTuple):
    """Carried out in this order. Each step can be repeated."""

    name: str
    summary: str
    repositories: Sequence[Repository] = ()
    is_borrowing: bool = False  # whether its repositories are taken away again, once it is installed
    preferred: str | None = None  # the origin whose packages win over the distribution's
    suite: str = ""  # Debian's own
    components: Sequence[str] = ()  # to add to that suite
    stream: str | None = None  # dnf's
    tools: Sequence[str] = ()  # packages of any version
    packages: Sequence[str] = ()  # packages that all have one version
    optional: Sequence[str] = ()  # left out if the repositories lack them, or lack that version
    version: str = ""  # that version, or how it starts
    family: Sequence[str] = ()  # patterns of the packages that move along with them
    replaces: Sequence[str] = ()
    remove: Sequence[str] = ()
    hold: bool = False
    files: Mapping[str, str | None] = {}  # None removes one
    installers: Sequence[Installer] = ()
    tool_files: Sequence[SentFile] = ()
    commands: Sequence[Sequence[str]] = ()
    restart: str | None = None  # a container runtime's unit
    modules: Sequence[str] = ()
    services: Sequence[str] = ()  # enabled, and started once the driver is loaded
    source: str | None = None
    disrupts: bool = False  # work on the node would suffer
    reboot: str | None = None  # why one is due, now or after this part
    pending: str | None = None  # what is left undone, for lack of permission
    wanted: str | None = None  # the driver version that the cards must then report
    verified: bool = False  # whether the vendor's cards must then be ready

    @property
    def installs(self) -> bool:
        """Return whether it takes packages from repositories."""
        return bool(self.tools or self.packages or self.optional)

    @property
    def has_work(self) -> bool:
        changes_packages = self.installs or self.remove or self.hold
        return bool(changes_packages or self.files or self.sent or self.commands or self.restart or self.services)

    @property
    def sent(self) -> list[SentFile]:
        return [*self.installers, *self.tool_files]

    def printed(self) -> PrintedPart:
        """Return the fields that are set, as the plan shows them."""
        shown: PrintedPart = {
            "summary": self.summary,
            "repositories": [
                f"{each.folder or each.url} (key: {each.key or 'unsigned'})" for each in self.repositories
            ],
            "packages": [*self.tools, *self.packages, *self.optional, *(each["name"] for each in self.tool_files)],
            "files": list(self.files),
            "installers": [" ".join([each["name"], *each["flags"]]) for each in self.installers],
            "commands": [" ".join(command) for command in self.commands],
            "components": self.components,
            "stream": self.stream,
            "version": self.version,
            "replaces": self.replaces,
            "remove": self.remove,
            "hold": self.hold,
            "restart": self.restart,
            "services": self.services,
            "disrupts": self.disrupts,
            "reboot": self.reboot,
            "pending": self.pending,
        }
        return {name: value for name, value in shown.items() if value}


class Moves(NamedTuple):
    """What becomes of a part's installed packages."""

    members: Sequence[str]
    following: Sequence[str]  # to the new version
    going: Sequence[str]
