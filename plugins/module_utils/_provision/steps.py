"""What the provisioning roles do on a node. Each step reads the node anew, so any of them can be run again."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from .._errors import FleetError, explaining_os_errors
from .._facts import without_verdicts
from .._node import kubelet, state
from .._node.stored import NodeState
from .._option_types import NodeOptions
from .._records import Facts
from . import changes, planning, platforms
from .journal import Journal
from .maintenance import Maintenance
from .packages import enrolment, managers
from .part import Part
from .records import (
    ChangeResult,
    EndResult,
    NodeSettings,
    PlanResult,
    Progress,
    StepName,
    StepOptions,
    StepResult,
    VerifyResult,
)
from .runtimes import container_runtime, services
from .system import observe

_TURN_S, _POLL_S, _START_S = 7200, 2, 120


def take(options: StepOptions) -> StepResult:
    settings, step = options["settings"], options["step"]
    if os.geteuid():
        raise FleetError("Provisioning needs root. Run with become.")
    journal = Journal(Path(settings["provision_state_dir"]), Path(settings["provision_root"]))
    with explaining_os_errors("Check the node's disks."):
        if step != "plan":
            os.umask(0o022)
            # A step may have outlived the controller that started it.
            if state.take_lock(journal.lock, patience_s=_TURN_S) is None:
                raise FleetError("Another run is provisioning this node. Wait for it.")
            journal = Journal(journal.state_dir, Path(settings["provision_root"]))
        node = _Node(settings, journal, options["sent"])
        steps: dict[StepName, Callable[[], StepResult]] = {
            "plan": node.plan,
            "fetch": node.fetch,
            "change": node.change,
            "verify": node.verify,
            "recover": node.recover,
            "end": node.end,
        }
        return steps[step]()


class _Node:
    def __init__(self, settings: NodeSettings, journal: Journal, sent: str | None) -> None:
        self._settings, self._journal, self._sent = settings, journal, sent
        self._facts = self._read_facts()
        self._maintenance = Maintenance(settings, journal, self._facts["host"]["hostname"])

    def _read_facts(self) -> Facts:
        options: NodeOptions = {
            "root": self._settings["provision_root"],
            "state_dir": self._settings["provision_state_dir"],
            "timeout": self._settings["provision_timeout"],
            "include_devices": self._settings["provision_include_devices"],
            "exclude_devices": self._settings["provision_exclude_devices"],
        }
        return without_verdicts(options)

    def _state(self) -> NodeState:
        root, is_bus_read = Path(self._settings["provision_root"]), self._facts["nvswitches"] is not None
        return NodeState(root, self._journal.state_dir, self._facts["devices"], is_bus_read)

    def _parts(self) -> list[Part]:
        if not planning.cards_by_vendor(self._facts, self._settings):
            return []
        self._system = observe(self._facts, self._settings, self._journal)
        return planning.plan(self._facts, self._system, self._settings)

    def _served(self) -> list[str]:
        return container_runtime.served(planning.cards_by_vendor(self._facts, self._settings), self._system)

    def _progress(self, parts: list[Part]) -> Progress:
        """Say how far the node is from what is wanted."""
        faults = [] if any(part.has_work for part in parts) else planning.faults(parts, self._facts)
        reboot = [f"A reboot is due: {part.reboot}." for part in parts if part.reboot]
        return {"faults": faults, "reboot": reboot, "pending": [part.pending for part in parts if part.pending]}

    def _lacks_cdi(self, parts: list[Part]) -> bool:
        is_ready = any(card["vendor"] == "nvidia" and card["state"] == "ready" for card in self._facts["devices"])
        kept = any(part.name == "toolkit" and part.verified and not part.has_work for part in parts)
        return is_ready and kept and not any(part.reboot for part in parts) and not changes.lists_cdi_cards()

    def plan(self) -> PlanResult:
        parts = self._parts()
        repositories = [each for part in parts if part.has_work for each in part.repositories]
        # A repository that is yet to be added may have the headers. If not, the download fails, before any drain.
        can_ask = all(each.name != "distribution" for each in repositories)
        if any(part.tools for part in parts) and can_ask and not self._system["has_headers"]:
            needed = {name for part in parts for name in part.tools}
            headers = needed.intersection(platforms.header_packages(self._system, self._settings))
            if not all(map(managers.manager(self._system).offers, headers)):
                planning.plan(self._facts, {**self._system, "lacks_headers": True}, self._settings)
        if parts:
            wanted = container_runtime.runtimes(self._served(), self._settings)
            services.rehearse(parts, self._system["runtime_services"], wanted)
        progress = self._progress(parts)
        disrupts = any(part.disrupts for part in parts)
        # Until its reboot, all that is left to do for a node is to get its agent back.
        is_unfinished = self._maintenance.has_stopped_agent if progress["reboot"] else bool(self._journal.run)
        return {
            "changed": False,
            **progress,
            "plan": {part.name: part.printed() for part in parts},
            "has_work": any(part.has_work for part in parts) or self._lacks_cdi(parts),
            "disrupts": disrupts,
            "restarts_runtime": any(part.restart for part in parts),
            "workloads": self._maintenance.workloads(self._facts) if disrupts or progress["reboot"] else [],
            "is_unfinished": is_unfinished or enrolment.is_unfinished(self._journal.files),
            "was_out": self._journal.run.get("is_closed", False) or self._maintenance.has_our_drain(),
            "files": [file for part in parts for file in part.sent],
            "folders": {each.archive: each.folder for each in repositories if each.folder},
            "has_kubelet": kubelet.is_present(Path(self._settings["provision_root"])),
            "slurm_is_not_set_up": self._maintenance.is_slurm_not_set_up,
            "hostname": self._facts["host"]["hostname"],
        }

    def fetch(self) -> StepResult:
        enrolment.take_back(self._journal.files)
        parts, run = self._parts(), self._journal.run
        work = [part for part in parts if part.has_work]
        if self._sent:
            changes.receive(work, self._journal, self._sent)
        for part in work:
            changes.fetch(part, self._system, self._journal)
            if planning.role_of(part.name) == "burnin_tools":  # they disturb no work, and must not fail a drained node
                changes.carry_out(part, self._system, self._settings, self._served(), self._journal)
        # Before the Node is cordoned, so that a later run knows to check it.
        roles = {planning.role_of(part.name) for part in parts if part.disrupts or part.reboot}
        self._journal.note(
            {
                "is_closed": self._settings["goes_out"] or run.get("is_closed", False),
                "closed_for": sorted({*run.get("closed_for", ()), *(roles if self._settings["goes_out"] else ())}),
            }
        )
        return {"changed": bool(work)}

    def change(self) -> ChangeResult:
        if self._settings["goes_out"]:
            self._maintenance.drain(self._state())
            if workloads := self._workloads_after_waiting():
                return {"changed": False, "workloads": workloads, "faults": [], "reboot": [], "pending": []}
        parts = [part for part in self._parts() if part.has_work]
        if any(part.disrupts for part in parts) and not self._settings["goes_out"]:
            raise FleetError("The node has changed since the plan was made. Run again.")
        if self._settings["goes_out"]:
            self._maintenance.quiesce(
                services_too=any(part.disrupts and part.name in planning.DRIVERS for part in parts)
            )
        for part in parts:
            changes.carry_out(part, self._system, self._settings, self._served(), self._journal)
        if parts:
            self._journal.note({"has_changed": True})
        self._facts = self._read_facts()
        return {"changed": bool(parts), "workloads": [], **self._progress(self._parts())}

    def _workloads_after_waiting(self) -> list[str]:
        waits = self._settings["provision_drain"] != "none"
        give_up = time.monotonic() + (self._settings["provision_drain_timeout"] if waits else 0)
        while (workloads := self._maintenance.workloads(self._facts)) and time.monotonic() < give_up:
            time.sleep(_POLL_S)
            self._facts = self._read_facts()
        return workloads

    def verify(self) -> VerifyResult:
        parts = self._parts()
        self._maintenance.restart_stopped(driver_works=not any(part.reboot for part in parts))
        # Cards and the fabric manager take a while after a boot.
        give_up = time.monotonic() + min(_START_S, 2 * self._settings["provision_timeout"])
        changed = False
        while True:
            parts = self._parts()
            if not changed and (changed := self._catch_up(parts)):
                parts = self._parts()
            if not (faults := self._faults(parts)) or time.monotonic() > give_up:
                break
            time.sleep(_POLL_S)
            self._facts = self._read_facts()
        progress: Progress = {**self._progress(parts), "faults": faults}
        has_toolkit = any(part.name == "toolkit" and part.verified for part in parts)
        is_stale = has_toolkit and self._journal.run.get("has_changed") and "nvidia" in self._facts["drivers"]
        if not (faults or progress["reboot"]) and (is_stale or self._lacks_cdi(parts)):
            changes.refresh_cdi()
            progress["faults"] = [] if changes.lists_cdi_cards() else ["`nvidia-ctk cdi list` shows no card."]
            changed = True
        left = planning.left_by_earlier_runs(self._journal.run, parts, self._settings["roles"])
        if not (progress["faults"] or progress["reboot"]):
            for role in self._settings["roles"]:
                self._journal.mark("closed_for", role, False)
        status, is_drained = self._state().status(), self._journal.run.get("is_drained", False)
        return {
            "changed": changed,
            **progress,
            "left": left,
            "is_drained": is_drained,
            "burnin": status.burnin,
            "service": status.service,
        }

    def _catch_up(self, parts: list[Part]) -> bool:
        """Do what had to wait for a new driver to run. Return whether there was anything."""
        waiting = [part for part in parts if planning.waits_for_driver(part)]
        allowed = [part for part in waiting if self._settings["goes_out"] or not part.disrupts]
        for part in allowed:
            changes.carry_out(part, self._system, self._settings, self._served(), self._journal)
        return bool(allowed)

    def _faults(self, parts: list[Part]) -> list[str]:
        undone = [
            f"{' and '.join(part.services)} does not run; see its journal."
            if part.services and not part._replace(services=()).has_work
            else f"It is still to do for {part.name}: {part.summary}."
            for part in parts
            if part.has_work
        ]
        return [*planning.faults(parts, self._facts), *undone]

    def recover(self) -> StepResult:
        """Restart what was stopped, after a step that failed."""
        self._maintenance.restart_stopped(driver_works=True)
        return {"changed": False}

    def end(self) -> EndResult:
        synced = self._maintenance.resume(self._state())
        shutil.rmtree(self._journal.files, ignore_errors=True)
        self._journal.end_run()
        reasons = [reason["text"] for reason in synced.status.reasons]
        return {"changed": True, "reasons": reasons, "foreign_drain": synced.foreign_drain}
