"""The steps of the provisioning roles that concern the node itself."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from ansible.utils.display import Display

from ..module_utils._errors import FleetError
from ..module_utils._provision.changes import sha256
from ..module_utils._wording import some
from ..plugin_utils._provision import ProvisionAction, Record


class ActionModule(ProvisionAction):
    def _on_node(self, step: str, **more: Any) -> Record:
        return self._call("_provision_node", {"step": step, "settings": self._settings(), **more})

    def _plan(self) -> None:
        settings = self._settings()
        self._batch_size(1)
        self._failure_limit()
        found = self._on_node("plan")
        for file in found["files"]:
            self._source_of(file)
        # That would restart the controller.
        is_local = self._connection.transport.rpartition(".")[2] == "local"
        may_reboot = settings["provision_reboot"] and not is_local
        kept = "plan has_work reboot pending users was_closed disrupts restarts_engine has_kubelet files".split()
        self._own.update(
            {name: found[name] for name in kept},
            names=self._node_names(found["hostname"]),
            may_reboot=may_reboot,
            closes=found["disrupts"] or bool(found["reboot"] and (may_reboot or found["has_work"])),
        )
        is_wanted = found["has_work"] or self._own["closes"] or found["is_unfinished"]
        self._own.update(
            phase="todo" if is_wanted else "done", problem=None if is_wanted else " ".join(found["faults"])
        )

    def _source_of(self, file: Record) -> str:
        path = Path(file["path"]).expanduser()
        own = Path(self._loader.get_basedir(), path)
        path = own if own.exists() else path
        try:
            if sha256(path) != file["sha256"]:
                raise FleetError(f"{path} has another SHA-256 than the one given. Download it again.")
        except OSError as error:
            raise FleetError(f"Cannot read {path} on the controller: {error.strerror}. Correct its path.") from error
        return str(path)

    def _batch_size(self, hosts: int) -> int:
        value = self._setting("provision_batch_size")
        size = re.fullmatch(r"([1-9][0-9]*) *(%?)", str(value).strip())
        if not size:
            raise FleetError(f"provision_batch_size is {value!r}. Give a number of nodes, or a share such as 10%.")
        return max(1, hosts * int(size[1]) // 100) if size[2] else int(size[1])

    def _failure_limit(self) -> int:
        value = self._setting("provision_max_failures")
        if not str(value).strip().isdecimal():
            raise FleetError(f"provision_max_failures is {value!r}. Give a number of nodes, from 0.")
        return int(value)

    def _records(self) -> dict[str, Record]:
        """A condition may have kept some of the play's hosts out of the role."""
        every = {host: self._variables["hostvars"][host] for host in self._variables["ansible_play_batch"]}
        return {host: own["_provision_host"]["own"] for host, own in every.items() if "_provision_host" in own}

    def _batches(self) -> Record:
        """Nodes that an earlier run has left out of service come first, so that they count before more follow."""
        records = self._records()
        hosts = sorted(
            (host for host, own in records.items() if own["phase"] == "todo"),
            key=lambda host: not records[host]["was_closed"],
        )
        size = self._batch_size(len(records)) if hosts and not self._task.check_mode else 0
        return {"batches": [hosts[start : start + size] for start in range(0, len(hosts), size)] if size else []}

    def _fetch(self) -> None:
        records = self._records()
        out = [
            host
            for host, own in records.items()
            if own["phase"] == "done" and _counts(own, self._own) and host not in self._variable("_provision_batch")
        ]
        if len(out) > self._failure_limit() and not self._own["was_closed"]:
            why = f"The roll has stopped at provision_max_failures: {some(out)} failed or are out of service."
            self._own.update(phase="done", pending=[why, *self._own["pending"]])
            return
        self._own["has_begun"], folder = True, None
        if self._own["files"]:
            folder = self._attempt(self._send).get("folder")
        self._on_node("fetch", sent=folder)

    def _send(self) -> Record:
        folder = self._connection._shell.tmpdir or self._make_tmp_path()
        paths = [self._connection._shell.join_path(folder, file["name"]) for file in self._own["files"]]
        for file, path in zip(self._own["files"], paths):
            self._transfer_file(self._source_of(file), path)
        self._fixup_perms2((folder, *paths), execute=False)
        return {"folder": folder}

    def _change(self) -> None:
        if self._own["phase"] != "todo":
            return
        try:
            found = self._on_node("change")
        except FleetError:
            self._changed = True
            self._attempt(lambda: self._on_host("_provision_node", {"step": "recover", "settings": self._settings()}))
            raise
        if found["users"]:
            self._in_use(found["users"])
        else:
            self._own["reboots"] = bool(found["reboot"] and self._own["closes"] and self._own["may_reboot"])

    def _verify(self) -> None:
        if self._own["phase"] != "todo":
            return
        found = self._on_node("verify")
        self._own.update(reboot=found["reboot"], pending=[*found["pending"], *found["left"]])
        if self._own["reboots"] and found["reboot"]:
            said = self._variables["_provision_reboot"].get("msg") or "The node was rebooted."
            raise FleetError(f"{said} {' '.join(found['reboot'])} See the kernel log.")
        if found["faults"]:
            raise FleetError(" ".join(found["faults"]))
        is_out = found["left"] or (found["reboot"] and (self._own["closes"] or self._own["was_closed"]))
        self._own.update(phase="done" if is_out else "verified", is_drained=found["is_drained"])

    def _end(self) -> None:
        if self._own["phase"] in ("verified", "declined"):
            self._on_node("end")
            self._own.update(phase="done", is_back=True)

    def _conclude(self) -> Record:
        own, host = self._own, self._variables["inventory_hostname"]
        is_planned = own["phase"] == "todo"
        pending = [*own.get("pending", ()), *own.get("reboot", ())]
        status = "failed" if own.get("problem") else "planned" if is_planned else "pending" if pending else "ok"
        message = (
            own.get("problem")
            or " ".join(pending)
            or "; ".join(f"{name}: {part['summary']}" for name, part in own["plan"].items())
        )
        if not own.get("is_back") and (own.get("was_closed") or own.get("is_closed")):
            message += " It stays out of service until a later run finds it in order."
        if status == "pending":
            Display().warning(f"{host} is pending. {message}")
        self._changed = is_planned
        result = {"status": status, "plan": own.get("plan", {}), "reboot_due": bool(own.get("reboot"))}
        return {**result, "failed": status == "failed", "msg": message or "It has no accelerator that needs a driver."}


def _counts(own: Record, next_in_turn: Record) -> bool:
    """Against the failure limit: a node that provisioning has broken, or keeps out of service."""
    if own.get("is_lost") and next_in_turn["closes"]:  # it may never have come back from an earlier run's reboot
        return True
    if own.get("is_back") or not (own.get("has_begun") or own.get("was_closed")):
        return False
    # Until its reboot, a node whose loaded driver was replaced takes no job, with or without a scheduler.
    is_closed = any(own.get(name) for name in ("was_closed", "has_node", "is_drained", "disrupts"))
    return bool(own.get("problem") or is_closed)
