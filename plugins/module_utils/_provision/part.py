"""One part of a plan: all that is to be done for one vendor's driver or runtime, or for one engine."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .packages.repositories import Repository


class Part(NamedTuple):
    """Carried out in this order. Each step can be repeated."""

    name: str
    summary: str
    repositories: Sequence[Repository] = ()
    components: Sequence[str] = ()  # of Debian's own archive
    stream: str | None = None  # dnf's
    tools: Sequence[str] = ()  # packages of any version
    packages: Sequence[str] = ()  # packages that all have one version
    version: str = ""  # that version, or how it starts
    family: Sequence[str] = ()  # patterns of the packages that move along with them
    replaces: Sequence[str] = ()
    remove: Sequence[str] = ()
    hold: bool = False
    files: Mapping[str, str | None] = {}  # None removes one
    installers: Sequence[Mapping[str, Any]] = ()  # `.run` files with their `flags`
    commands: Sequence[Sequence[str]] = ()
    restart: str | None = None  # an engine's unit
    modules: Sequence[str] = ()
    services: Sequence[str] = ()  # enabled, and started once the driver is loaded
    source: str | None = None
    disrupts: bool = False  # work on the node would suffer
    reboot: str | None = None  # why one is due, now or after this part
    pending: str | None = None  # what is left undone, for want of leave
    wanted: str | None = None  # the driver version that the cards must then report
    verified: bool = False  # whether the vendor's cards must then be ready

    @property
    def has_work(self) -> bool:
        steps = "tools packages remove hold files installers commands restart services"
        return any(getattr(self, step) for step in steps.split())

    def printed(self) -> dict[str, Any]:
        shown = {
            "summary": self.summary,
            "repositories": [f"{each.url} (key: {each.key})" for each in self.repositories],
            "packages": [*self.tools, *self.packages],
            "files": list(self.files),
            "installers": [" ".join([each["name"], *each["flags"]]) for each in self.installers],
            "commands": [" ".join(command) for command in self.commands],
        }
        names = "components stream version replaces remove hold restart services disrupts reboot pending".split()
        return {
            name: value for name, value in {**shown, **{each: getattr(self, each) for each in names}}.items() if value
        }


class Moves(NamedTuple):
    """What becomes of a part's installed packages."""

    members: Sequence[str]
    following: Sequence[str]  # to the new version
    going: Sequence[str]
