"""Takes one step of a role. This is where Ansible's task becomes a `Step`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ansible.utils.display import Display

from ..module_utils._wording import message
from ..plugin_utils._action import FleetAction
from ..plugin_utils._roles.tables import TABLES
from ..plugin_utils._run.scratch import scratch_folder
from ..plugin_utils._run.step import Play, Step
from ..plugin_utils._settings import Settings


class ActionModule(FleetAction):
    def _result(self) -> dict[str, Any]:
        variables, task = self._variables, self._task
        play = Play(
            variables["ansible_play_batch"],
            variables["ansible_play_hosts"],
            variables["ansible_play_hosts_all"],
            str(task.get_play().strategy),
            int(task.timeout or 0),
            Path(self._loader.get_basedir()),
        )
        step = Step(
            host=str(variables["inventory_hostname"]),
            address=self._address(),
            settings=Settings(variables, self._templar.template),
            remote=self,
            play=play,
            scratch=scratch_folder(),
            display=Display().display,
            warn=lambda text: Display().warning(message(text)),
            check_mode=bool(task.check_mode),
            batch=variables.get("_common_batch"),
            delegate=task.delegate_to,
            arguments=task.args,
            variables=variables,
        )
        return TABLES[task.args.get("role") or variables["role_name"]].take(task.args["name"], step)
