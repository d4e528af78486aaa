"""What the provisioning roles' action plugins share.

Each step hands the host's record on to the next, in the registered variable `_provision_host`. No step fails a host, so
that it is still put back in order; the last one fails it for its `problem`. A record's `phase` is one of:

    todo      it is to be changed
    verified  it is in order, and is to be put back in service
    declined  it turned out to be in use, and is to be put back unchanged
    done      nothing more is done to it
"""

from __future__ import annotations

from typing import Any

from ..module_utils._errors import FleetError
from ..module_utils._provision import settings
from ..module_utils._wording import some
from ._action import FleetAction
from ._defaults import or_default
from ._values import names, structured, switch, validated

Record = dict[str, Any]


class ProvisionAction(FleetAction):
    _own: Record

    def _result(self) -> Record:
        step = self._task.args["step"]
        self._own = {} if step == "plan" else dict(self._variables["_provision_host"]["own"])
        self._changed = False
        try:
            shown = getattr(self, f"_{step}")() or {}
        except FleetError as error:
            shown = {}
            self._own.update(phase="done", problem=self._own.get("problem") or str(error))
        return {"changed": self._changed, **(shown or {"own": self._own})}

    def _setting(self, name: str) -> Any:
        """The defaults of `driver` and `container_runtime` are not loaded when `provision` runs alone."""
        value = self._variable(name) if name in self._variables else None
        return or_default(value, name, "driver", "container_runtime", "provision")

    def _settings(self) -> Record:
        values = {}
        for name, option in settings.SPEC.items():
            value = self._setting(name)
            if isinstance(value, float) and "version" in name:
                raise FleetError(f"{name} is the number {value}, which may have lost a zero. Put it in quotes.")
            if value != "":
                values[name] = (names if option.get("elements") == "str" else structured)(value)
        values.update(
            {name: switch(values[name], name, "auto") for name in ("provision_slurm", "container_runtime_default")}
        )
        values["provision_drain"] = values["provision_drain"] or "none"
        checked = settings.checked(validated(settings.SPEC, values, "variables"))
        roles = [
            name
            for name in ("driver", "container_runtime")
            if switch(self._setting(f"provision_{name}"), f"provision_{name}")
        ]
        return {
            **checked,
            "roles": self._optional("_provision_roles", otherwise=roles),
            "closes": self._own.get("closes", False),
        }

    def _call(self, module: str, arguments: Record) -> Record:
        result = self._attempt(lambda: self._on_host(module, arguments))
        self._changed |= bool(result.get("changed"))
        if result.get("failed"):
            self._own["is_lost"] = bool(result.get("lost"))
            raise FleetError(result["msg"])
        return result

    def _in_use(self, users: list[str], complaint: str | None = None) -> None:
        """After the node has been closed."""
        if self._settings()["provision_drain"] != "none":
            still = f"It is still in use by {some(users)}." * bool(users)
            cause = still + f" kubectl drain: {complaint}" * bool(complaint)
            raise FleetError(f"{cause.strip()} End that work, or raise provision_drain_timeout.")
        self._decline(users)
        self._own["phase"] = "done" if self._own["was_closed"] else "declined"

    def _decline(self, users: list[str]) -> None:
        settings = self._settings()
        lacking = ["provision_drain"] * (settings["provision_drain"] == "none")
        lacking += ["provision_reboot"] * bool(self._own["reboot"] and not settings["provision_reboot"])
        why = f"It is in use by {some(users)}, and is left unchanged. "
        why += f"Set {' and '.join(lacking)}." if lacking else "It cannot be rebooted over a local connection."
        self._own.update(phase="done", pending=[why, *self._own["pending"]])
