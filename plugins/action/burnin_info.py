"""The controller half of burnin_info: Ansible's own action, which also explains a Python that is too old."""

from __future__ import annotations

from ansible.plugins.action.normal import ActionModule as NormalAction

from ..plugin_utils._action import ModuleAction


class ActionModule(ModuleAction, NormalAction):  # type: ignore[misc]
    pass
