"""The site role's steps for all hosts at once."""

from __future__ import annotations

import json
import time
from typing import Any

from ansible.utils.display import Display

from ..module_utils._errors import FleetError
from ..module_utils._wording import by_cause, printable
from ..plugin_utils._action import FleetAction
from ..plugin_utils._site import burns, stages

Record = dict[str, Any]


class ActionModule(FleetAction):
    _requires_connection = False

    def _result(self) -> Record:
        everyone = self._variables["hostvars"]
        records = {
            host: everyone[host].get("_site_host", {}).get("own") for host in self._variables["ansible_play_batch"]
        }
        hosts = {host: json.loads(text) for host, text in records.items() if text}
        return {"changed": False, **getattr(self, f"_{self._task.args['step']}")(hosts)}

    def _check(self, hosts: dict[str, Record]) -> Record:
        refusals = by_cause({host: own["refusal"] for host, own in hosts.items() if "refusal" in own})
        if refusals:
            raise FleetError(f"Nothing was started. {refusals}")
        return {}

    def _burn(self, hosts: dict[str, Record]) -> Record:
        burning = [own for own in hosts.values() if "burnin" not in own["left_out"]]
        given = self._optional("burnin_job_id")
        requests = (burns.Request(**own["burn"]) for own in burning)
        # One Node among them is reason enough to look for the cluster.
        modes = {own["is_node"] for own in burning}
        kubernetes = "true" if True in modes else "auto" if "auto" in modes else "false"
        return {
            "job_id": burns.job_id(requests, None if given is None else str(given), time.time()),
            "kubernetes": self._optional("burnin_kubernetes", otherwise=kubernetes),
            "outside": [host for host, own in hosts.items() if own["is_node"] is False],
        }

    def _account(self, hosts: dict[str, Record]) -> Record:
        lines = stages.account({host: own["left_out"] for host, own in hosts.items()})
        Display().display("\n".join(map(printable, lines)) or "No stage was left out.")
        return {"left_out": lines}
