"""The burnin role's steps for all hosts at once."""

from __future__ import annotations

import tempfile
import time
from collections import Counter
from pathlib import Path

from ansible import constants
from ansible.module_utils.common.validation import check_type_float, check_type_int
from ansible.utils.display import Display

from ..module_utils._burnin import settings
from ..module_utils._errors import FleetError
from ..module_utils._node.verdicts import ACCEPTED
from ..module_utils._options import within
from ..module_utils._wording import by_cause, some
from ..plugin_utils._burnin import fleet
from ..plugin_utils._burnin.artifacts import Record, job_folder
from ..plugin_utils._burnin.role import RoleAction
from ..plugin_utils._burnin.waves import waves

_JUDGING_S = 3600  # allowed for collecting and judging, after the last burn


class ActionModule(RoleAction):
    def _number(self, name: str, low: int, high: int) -> float:
        value = self._setting(name)
        try:
            number = (check_type_float if name.endswith("percent") else check_type_int)(value)
        except TypeError as error:
            raise FleetError(f"burnin_{name} is {value!r}. Give a number from {low} to {high}.") from error
        return float(within(f"burnin_{name}", number, low, high))

    def _begin(self) -> Record:
        if set(self._variables["ansible_play_hosts"]) - set(self._variables["ansible_play_batch"]):
            raise FleetError(
                "Nothing was started. With serial, a batch would be let into service before the fleet is compared. "
                "Use burnin_max_nodes instead."
            )
        self._switch("kubernetes")
        job_id = settings.job_id(str(self._setting("job_id")))
        return {
            "job_id": job_id,
            "folder": job_folder(self._setting("artifacts"), job_id),
            "scratch": tempfile.mkdtemp(prefix="burnin-", dir=constants.DEFAULT_LOCAL_TMP),  # Ansible removes it
            "max_nodes": int(self._number("max_nodes", 0, 10**6)),
            "setup_percent": self._number("setup_percent", 0, 100),
            "setup_min_nodes": int(self._number("setup_min_nodes", 1, 10**6)),
            "check_mode": bool(self._task.check_mode),
        }

    def _plan(self) -> Record:
        run = self._run
        plans = run.hosts(self._variables["ansible_play_batch"])
        refusals = by_cause({host: plan["refusal"] for host, plan in plans.items() if "refusal" in plan})
        if refusals:
            raise FleetError(f"Nothing was started. {refusals}")
        planned, counts = waves(plans, run.settings["max_nodes"]), Counter(plan["phase"] for plan in plans.values())
        Display().display(
            f"Nodes to burn: {counts['new']}. Burning already: {counts['burning']}. Burned before: {counts['ended']}. "
            f"Unable to start: {counts['out']}. Waves: {len(planned)}."
        )
        if self._task.check_mode:
            return {"waves": []}
        for host, plan in plans.items():
            run.folder_of(host).enter(is_new_burn=plan["phase"] == "new")
        for host in set(self._variables["ansible_play_hosts_all"]) - set(self._variables["ansible_play_hosts"]):
            run.folder_of(host).enter(is_new_burn=False)  # it failed earlier in the play
        longest = sum(max(plans[host]["limit"] + plans[host]["patience"] for host in wave["hosts"]) for wave in planned)
        staggered = sum(plan["stagger"] for plan in plans.values())
        return {"waves": planned, "ends_by": round(time.time() + longest + staggered + _JUDGING_S)}

    def _judge(self) -> Record:
        """Decide what each node is to store."""
        run, collected = self._run, self._run.hosts(self._variables["ansible_play_batch"])
        limits = (run.settings[name] for name in ("setup_percent", "setup_min_nodes"))
        for node in fleet.judge_folder(Path(run.settings["folder"]), {}, *limits).nodes:
            if collected.get(node.host, {}).get("phase") == "collected":
                understood = {"review": node.review, "verdict": node.result["verdict"]}
                run.update(node.host, **({"phase": "silent", "problem": node.problem} if node.problem else understood))
        return {}

    def _record(self) -> Record:
        """What became of each host, for the reports."""
        for host, own in self._run.hosts(self._variables["ansible_play_batch"]).items():
            notes = {"problem": own["problem"]}
            if own["phase"] == "settled":
                verdict = own["burnin"]["verdict"]
                # With cards left out, `untested` is what was asked for.
                in_order = verdict in ACCEPTED or (verdict == "untested" and not own["all_cards"])
                notes.update(stored=own["verdict"], standing=None if in_order else own["burnin"])
            self._run.folder_of(host).note(**notes)
        return {}

    def _progress(self) -> Record:
        wave = self._variable("_burnin_wave")
        runs = self._run.hosts(wave["hosts"])
        burning = [run.get("progress") for run in runs.values() if run["phase"] == "burning"]
        known = [percent for percent in burning if percent is not None]
        bad = [f"{host} ({run['verdict']})" for host, run in runs.items() if run.get("verdict") in ("fail", "error")]
        parts = [
            known and f"{len(known)} burning, the last at {min(known)}%",
            len(burning) > len(known) and f"{len(burning) - len(known)} not answering",
            f"{sum(run['phase'] == 'ended' for run in runs.values())} ended",
            bad and f"not passed so far: {some(bad)}",
        ]
        waves_in_all = len(self._variable("_burnin_plan")["waves"])
        Display().display(f"Wave {wave['number']} of {waves_in_all}: {'; '.join(str(part) for part in parts if part)}.")
        return {}
