"""What the action plugins share."""

from __future__ import annotations

import abc
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from ..module_utils._errors import FleetError


class FleetAction(ActionBase):
    _variables: dict[str, Any]
    _learned: dict[str, Any]

    def run(self, tmp: Any = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self._variables, self._learned = task_vars or {}, {}
        try:
            return {**self._result(), **self._learned}
        except FleetError as error:
            return {"failed": True, "changed": False, "msg": str(error)}
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    @abc.abstractmethod
    def _result(self) -> dict[str, Any]:
        """Do the task."""

    def _variable(self, name: str) -> Any:
        return self._templar.template(self._variables[name])

    def _optional(self, *names: str, otherwise: Any = None) -> Any:
        """The first of these variables that is set. The defaults of other roles are not in sight."""
        values = (self._variable(name) for name in names if name in self._variables)
        return next((value for value in values if value not in (None, "")), otherwise)

    def _address(self) -> Any:
        """The name or address by which Ansible reaches the host."""
        return self._templar.template(self._variables.get("ansible_host", self._variables["inventory_hostname"]))

    def _node_names(self, hostname: str | None) -> list[Any]:
        """By which the host's Node is found, best first."""
        return [hostname, self._variables["inventory_hostname"], self._address()]

    def _on_host(self, module: str, arguments: dict[str, Any]) -> dict[str, Any]:
        # A local module starts in the playbook's folder. For our own playbooks, relative paths mean the user's.
        if Path(self._loader.get_basedir()).resolve() == Path(__file__).resolve().parents[2] / "playbooks":
            self._loader.set_basedir(os.getcwd())
        return self._execute_module(f"accel.fleet.{module}", arguments, task_vars=self._variables)

    def _attempt(self, call: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """A module's result, with `failed` and `lost` when the host could not be reached."""
        try:
            result = call()
        except AnsibleError as error:
            self._connection._shell.tmpdir = None  # it may not survive whatever happened to the host
            return {"failed": True, "lost": True, "msg": f"It cannot be reached: {' '.join(str(error).split())[:300]}"}
        if result.get("ansible_facts") and not self._task.delegate_to:
            self._learned["ansible_facts"] = result["ansible_facts"]  # the interpreter, which is not sought again
        if result.get("module_stderr"):
            result["msg"] = f"{result['msg']} {result['module_stderr'].strip()[-300:]}"
        return result
