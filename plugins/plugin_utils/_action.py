"""What the action plugins share. This is the only code that uses Ansible's connection."""

from __future__ import annotations

import abc
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase

from ..module_utils._errors import FleetError
from ..module_utils._wording import message, printable
from ._run.remote import Unreachable


class FleetAction(ActionBase):
    """It is also the `Remote` of its task."""

    _variables: dict[str, Any]
    _learned: dict[str, Any]

    def run(self, tmp: Any = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self._variables, self._learned = task_vars or {}, {}
        try:
            result = self._result()
        except FleetError as error:
            outcome = "unreachable" if isinstance(error, Unreachable) else "failed"
            result = {outcome: True, "changed": False, "msg": str(error)}
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        if isinstance(result.get("msg"), str):
            result["msg"] = message(result["msg"])
        facts = {**self._learned, **result.get("ansible_facts", {})}
        return {**result, "ansible_facts": facts} if facts else result

    @abc.abstractmethod
    def _result(self) -> dict[str, Any]:
        """Do the task."""

    def _address(self) -> str:
        """Return the name or address by which Ansible reaches the host."""
        return str(self._templar.template(self._variables.get("ansible_host", self._variables["inventory_hostname"])))

    @property
    def is_local(self) -> bool:
        return bool(self._connection.transport.rpartition(".")[2] == "local")

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except AnsibleError as error:
            self._connection._shell.tmpdir = None  # it may not survive whatever happened to the host
            if isinstance(error, AnsibleConnectionFailure):
                raise Unreachable(f"It cannot be reached: {printable(str(error), 300)}") from error
            raise FleetError(f"Ansible could not run on it: {printable(str(error), 300)}") from error

    def call(self, module: str, arguments: Mapping[str, Any], check_mode: bool = False) -> dict[str, Any]:
        # A local module starts in the playbook's folder. For our own playbooks, relative paths mean the user's.
        if Path(self._loader.get_basedir()).resolve() == Path(__file__).resolve().parents[2] / "playbooks":
            self._loader.set_basedir(os.getcwd())
        name, was_checking = module if "." in module else f"accel.fleet.{module}", self._task.check_mode
        self._task.check_mode = was_checking or check_mode
        try:
            with self._connected():
                result: dict[str, Any] = self._execute_module(name, dict(arguments), task_vars=self._variables)
        finally:
            self._task.check_mode = was_checking
        if not self._task.delegate_to:
            self._learned.update(result.get("ansible_facts") or {})  # such as the interpreter, to seek it only once
        if result.get("failed"):
            said = (result.get("msg") or "The module failed.", str(result.get("module_stderr") or "").strip()[-300:])
            result["msg"] = message(" ".join(map(str, said)))
        return result

    def send(self, files: Mapping[str, Path | bytes]) -> str:
        with self._connected():
            shell = self._connection._shell
            folder = str(shell.tmpdir or self._make_tmp_path())
            paths = [shell.join_path(folder, name) for name in files]
            for path, content in zip(paths, files.values()):
                if isinstance(content, bytes):
                    self._transfer_data(path, content)
                else:
                    self._transfer_file(str(content), path)
            if paths:
                self._fixup_perms2((folder, *paths), execute=False)
        return folder.rstrip("/")

    def fetch(self, path: str, target: Path) -> None:
        with self._connected():
            self._connection.fetch_file(path, str(target))
