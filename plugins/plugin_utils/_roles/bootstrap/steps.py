"""Gives a host a Python, and makes later plays use it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from ....module_utils._ansible import OLDEST_PYTHON
from ....module_utils._errors import FleetError
from ....module_utils._wording import causes, listed
from ..._run import output
from ..._run.step import Step
from ..._run.store import HostRecord, RunRecord
from ..._run.table import TaskResult
from . import builds, settings
from .node import Node, Python, Survey
from .settings import Wanted

_LINKS = "/usr/local/bin"


@dataclass
class Host(HostRecord):
    python: str | None = None
    source: Literal["found", "package", "archive"] = "found"
    is_usable: bool = False  # now, which in check mode it may not be
    needs_inventory: bool = False
    changed: bool = False
    said: list[str] = field(default_factory=list)

    def did(self, step: Step, done: str, planned: str) -> None:
        self.changed = True
        self.said.append(planned if step.check_mode else done)


def ensure(step: Step, _run: RunRecord, host: Host) -> TaskResult:
    wanted = settings.read(step.settings)
    node = Node(step.remote, wanted, step.check_mode)
    survey, without_package = node.survey(), ""
    if not survey.usable:
        without_package = _install_package(step, node, wanted, survey, host)
        if host.changed and step.check_mode:
            return {}
        survey = node.survey() if host.changed else survey
    python = survey.usable or _unpack(step, node, wanted, survey, host, without_package)
    host.python, host.is_usable = python.path, bool(survey.usable) or not step.check_mode
    if python.path == survey.default:
        host.said.append(f"Ansible uses {python.path}, which is Python {python.version}.")
    elif (link := _link_for(python, wanted, survey)) and node.link(python, link):
        linked = f"{link} to {python.path}, so that Ansible finds it."
        host.did(step, f"Linked {linked}", f"Would link {linked}")
        # The agent's unit names its interpreter, and would change if this run took another path than the next.
        host.python = python.path if step.check_mode else link
    else:
        host.needs_inventory = True
        host.said.append(f"For later runs, set this in the inventory: ansible_python_interpreter: {python.path}")
    # A fact cache may still name the old one.
    is_discovered = host.is_usable and not wanted.interpreter and not step.check_mode
    return {"ansible_facts": {"discovered_interpreter_python": host.python}} if is_discovered else {}


def _install_package(step: Step, node: Node, wanted: Wanted, survey: Survey, host: Host) -> str:
    """Try the distribution's package. Returns what to say if the node has no usable Python after that."""
    if not wanted.use_packages:
        return "bootstrap_use_packages is off."
    if not survey.is_root:
        return "Installing a package needs root: run with -b."
    package, failures = node.install_package()
    if package:
        host.source = "package"
        host.did(step, f"Installed the package {package}.", f"Would install the package {package}.")
        return f"The package {package} was installed, and did not help."
    stale = ["Check mode does not refresh apt's lists."] if step.check_mode else []
    return " ".join(["No package of one could be installed with apt or dnf.", *failures, *stale])


def _unpack(step: Step, node: Node, wanted: Wanted, survey: Survey, host: Host, without_package: str) -> Python:
    if not wanted.archives:
        raise FleetError(
            f"{_shortcomings(survey)} {without_package} Give a standalone build for {survey.architecture} in "
            "bootstrap_archive, with its bootstrap_sha256."
        )
    archive, build = builds.choose(wanted.archives, survey.architecture, step.scratch)
    python, host.source = node.unpack(archive, build), "archive"
    host.did(step, f"Unpacked {archive.path.name}.", f"Would unpack {archive.path.name}.")
    return python


def _shortcomings(survey: Survey) -> str:
    seen = [
        f"{each.path} is {each.version}" if each.release < OLDEST_PYTHON else f"{each.path} lacks {each.lacking}"
        for each in survey.pythons
    ]
    text = f"It has no complete Python 3.{OLDEST_PYTHON[1]} or later{': ' if seen else ''}{listed(seen, 4)}."
    if survey.untrusted:
        text += f" Other users can change {listed(survey.untrusted, 3)}; to try one, name it in bootstrap_pythons."
    return text


def _link_for(python: Python, wanted: Wanted, survey: Survey) -> str | None:
    """Return a link that Ansible's discovery would take first, and that hides no other program."""
    name, names = f"python3.{python.release[1]}", wanted.discovery_names
    if not wanted.link or wanted.interpreter or name not in names or _LINKS not in survey.search_path:
        return None
    return None if survey.discovered.keys() & names[: names.index(name) + 1] else f"{_LINKS}/{name}"


def summarize(step: Step, run: RunRecord, hosts: Mapping[str, Host]) -> None:
    # No host may miss its line for the inventory because other messages have filled the summary.
    for needs_inventory in (False, True):
        alike = {name: host for name, host in hosts.items() if host.needs_inventory == needs_inventory}
        output.say(step, *causes({name: " ".join(host.said) for name, host in alike.items() if not host.problem}))
    output.summarize(step, run, hosts)


def conclude(step: Step, _run: RunRecord, host: Host) -> TaskResult:
    in_effect = settings.configured_interpreter(step.settings)
    if host.is_usable and in_effect != host.python:
        host.fail(
            f"ansible_python_interpreter is {in_effect or 'auto'} by an extra variable or a role's parameter, which "
            f"this role cannot override. Leave it out, or set it to {host.python}."
        )
    return {
        "changed": host.changed,
        "failed": bool(host.problem),
        "msg": host.problem or " ".join(host.said),
        "python": host.python,
        "source": host.source,
        "needs_inventory": host.needs_inventory,
    }
