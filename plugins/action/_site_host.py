"""One host's steps in the site role. Each returns its whole record, which the role registers as `_site_host`."""

from __future__ import annotations

import json
from typing import Any

from ansible.module_utils.basic import env_fallback

from ..module_utils._cluster.connect import has_credentials
from ..module_utils._cluster.options import cluster_options
from ..module_utils._errors import FleetError
from ..plugin_utils._burnin.artifacts import HostFolder, job_folder
from ..plugin_utils._cluster import module_arguments
from ..plugin_utils._gather import GatherAction
from ..plugin_utils._site import burns, stages
from ..plugin_utils._values import names, switch, texts, validated

Record = dict[str, Any]

_DEFAULTS = {"provision": False, "burnin": False, "agent": True, "hold": False, "kubernetes": "auto"}


class ActionModule(GatherAction):
    _own: Record

    def _result(self) -> Record:
        step = self._task.args["step"]
        if step != "begin" and "_site_host" not in self._variables:
            raise FleetError("It had failed before the site playbook began. See the output there.")
        self._own = {} if step == "begin" else json.loads(self._variables["_site_host"]["own"])
        if step == "conclude":
            return self._conclude()
        getattr(self, f"_{step}")()
        own = self._own
        left_out = {**own["why_not"], **stages.held_back(own["provision"], own["facts"]), **own["off"]}
        return {
            "changed": False,
            "own": json.dumps({**own, "left_out": left_out}),
            "runs": [stage for stage in stages.STAGES if stage not in left_out],
            "has_facts": own["facts"] == "ok",
            "notes": [line for stage, line in own["failures"].items() if stage not in own["in_report"]]
            + ["Its provisioning is pending."] * (own["provision"] == "pending"),
            "has_failed": bool(own["failures"]),
            **{name: own.get(name) for name in ("kubernetes", "burn", "has_failed_for_all")},
        }

    def _begin(self) -> None:
        self._own = {"off": {}, "why_not": {}, "failures": {}, "provision": None, "facts": None}
        self._own["in_report"] = []  # failures that the report finds by itself
        try:
            switches = {name: self._switch(name) for name in _DEFAULTS}
        except FleetError as error:  # reported once, for all hosts
            self._own["refusal"] = str(error)
            return
        risky = [f"site_{stage}" for stage in stages.NEVER_ON_ALL if switches[stage]]
        if risky and self._optional("_site_is_on_all"):
            self._own["refusal"] = (
                f"{risky[0]} never runs on all hosts unasked. Put the hosts in the group accelerators, or name them "
                "in accel_fleet_hosts."
            )
        self._own.update(
            off=stages.switched_off(switches, self._has_credentials()),
            kubernetes=self._optional("provision_kubernetes", otherwise=switches["kubernetes"]),
            is_node=switches["kubernetes"],
        )

    def _switch(self, name: str) -> Any:
        value = self._optional(f"site_{name}", otherwise=_DEFAULTS[name])
        return switch(value, f"site_{name}", "auto" if name == "kubernetes" else None)

    def _has_credentials(self) -> bool:
        """Settings that are wrong count as credentials, so that node_labels says what is wrong with them."""
        try:
            given = module_arguments({"cluster": self._optional("node_labels_cluster")})
            access = validated(cluster_options(env_fallback), given, "node_labels_cluster")
            return bool(names(self._optional("node_labels_apply_hosts")) or has_credentials(access))
        except FleetError:
            return True

    def _facts(self) -> None:
        if self._variables.get("_site_provisions"):
            status = self._variables.get("provision_result", {}).get("status", "failed")
            self._own["provision"] = "failed" if "provision" in self._own["failures"] else status
        facts = self._read()
        if facts and "burnin" not in self._own["off"]:
            try:
                request = self._request(facts)
            except FleetError:  # a bad setting, which the role burnin explains
                request = burns.Request(["all"])
            self._own.update(burn=request._asdict(), why_not={"burnin": request.why_not} if request.why_not else {})

    def _read(self) -> Record | None:
        result = self._gather()
        if result.get("failed"):
            self._own.update(facts="failed", is_lost=bool(result.get("lost")))
            self._own["failures"]["facts"] = f"The stage facts failed. {result['msg']}"
            return None
        self._own["facts"] = "ok"
        return dict(result["ansible_facts"]["accelerators"])

    def _request(self, facts: Record) -> burns.Request:
        given = self._optional("burnin_job_id")
        given_id = None if given is None else str(given)
        last = burns.own_job(facts, given_id)
        if last and (facts["burnin"]["running"] or self._folder(last).is_unsettled()):
            place = {name: value for name, value in self._node_options().items() if name == "state_dir"}
            job = self._attempt(lambda: self._on_host("burnin_info", {**place, "job_id": last})).get("job")
            if job:
                return burns.Request(job["settings"]["devices"], last)
        allowed = names(self._optional("burnin_devices", otherwise="all"))
        excluded = names(self._optional("burnin_exclude_devices", otherwise=[]))
        facts = burns.without(facts, texts(excluded))
        return burns.untested(facts, texts(allowed), given_id)

    def _folder(self, job_id: str) -> HostFolder:
        artifacts = self._optional("burnin_artifacts", otherwise="artifacts")
        return HostFolder(job_folder(artifacts, job_id), str(self._variables["inventory_hostname"]))

    def _join(self) -> None:
        resumes = self._own["burn"]["resumes"]
        if resumes and resumes != self._variables["_site_burn"]["job_id"]:
            self._own["why_not"]["burnin"] = f"Its job {resumes} waits for the next run, as this one ends another."

    def _burned(self) -> None:
        facts = "burnin" not in self._own["left_out"] and not self._task.check_mode and self._read()
        if facts and facts["burnin"]["verdict"] in ("fail", "error"):
            self._own["in_report"].append("burnin")

    def _rescue(self) -> None:
        """Of the hosts that a task fails at once, only one is told why. The others still see their last error."""
        stage, task = self._variable("_site_stage"), self._variables.get("ansible_failed_task") or {}
        # The newest Ansible gives no uuid.
        which = task.get("uuid") or (
            task and f"{task.get('name')} {self._variables['ansible_failed_result'].get('msg')}"
        )
        is_told = (which or None) != self._own.get("failed_task")
        self._own.update(failed_task=which or None, has_failed_for_all=not is_told or bool(task.get("run_once")))
        said = is_told and self._variables["ansible_failed_result"].get("msg")
        if stage not in self._own["left_out"]:
            self._own["failures"][stage] = f"The stage {stage} failed. {said or 'See its error in the output.'}"

    def _conclude(self) -> Record:
        outcome = "unreachable" if self._own.get("is_lost") else "failed"
        return {outcome: True, "msg": " ".join(self._own["failures"].values())}
