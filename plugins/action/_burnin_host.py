"""One host's steps in the burnin role.

Its `phase` goes through new, burning, ended, collected and settled. It is `out` when there is no job to go on with, and
`silent` when there is one, and no result of it.
"""

from __future__ import annotations

import time
from typing import Any

from ..module_utils._ansible import discovery_options, state_options
from ..module_utils._burnin import control, formats, handover, settings
from ..module_utils._burnin.options import burn_options
from ..module_utils._errors import FleetError
from ..module_utils._node import state
from ..module_utils._node.verdicts import ACCEPTED
from ..module_utils._options import seconds
from ..plugin_utils._burnin.artifacts import Record
from ..plugin_utils._burnin.role import RoleAction
from ..plugin_utils._values import names, structured, validated

_NODE_OPTIONS = {**discovery_options(), **state_options()}
_LISTS = ("devices", "include_devices", "exclude_devices")


class ActionModule(RoleAction):
    @property
    def _host(self) -> str:
        return str(self._variables["inventory_hostname"])

    def _own(self) -> Record:
        return self._run.read(self._host)

    def _update(self, **changes: Any) -> None:
        self._run.update(self._host, **changes)

    def _arguments(self) -> Record:
        """Those of burnin_run."""
        values = {name: self._setting(name) for name in (*burn_options(), *_NODE_OPTIONS)}
        values["node_name"] = values["node_name"] or self._host
        values.update({name: structured(values[name]) for name in ("sequence", "thresholds", "xid_classes")})
        values.update({name: names(values[name]) for name in _LISTS})
        values["job_id"] = str(values["job_id"])
        return {name: value for name, value in values.items() if value not in (None, "")}

    def _checked(self) -> Record:
        """What later steps need of the host's settings."""
        options = validated({**burn_options(), **_NODE_OPTIONS}, self._arguments(), "burnin_ variables")
        if options["job_id"] != self._run.job_id:
            raise FleetError("The hosts differ in burnin_job_id. Give one for the whole run.")
        asked, _slurm = settings.from_options(options), self._switch("slurm")
        return {
            "force": options["force"],
            "thresholds": settings.thresholds(options["thresholds"]),
            "all_cards": asked["devices"] == ["all"],
            "shortfall": asked["thresholds"]["min_duration"] - min(step["duration"] for step in asked["steps"]),
            **{name: self._seconds(name) for name in ("stagger", "poll_interval", "patience")},
        }

    def _seconds(self, name: str) -> int:
        value = self._setting(name)
        return 0 if name == "stagger" and str(value) in ("", "0", "0s") else seconds(value, f"burnin_{name}")

    def _burn(self) -> Record:
        return self._attempt(lambda: self._with_runtime("burnin_run", {**self._arguments(), "wait": False}))

    def _on_node(self, step: str, **more: Any) -> Record:
        own = {name: value for name, value in self._arguments().items() if name in (*_NODE_OPTIONS, "job_id", "force")}
        slurm = {"slurm": self._switch("slurm"), "slurm_node": self._setting("slurm_node")}
        return self._attempt(lambda: self._on_host("_burnin_node", {**own, **slurm, **more, "step": step}))

    def _plan(self) -> Record:
        """The task runs in check mode."""
        try:
            own = self._checked()
        except FleetError as error:  # reported once, for all hosts
            self._update(phase="out", refusal=str(error))
            return {}
        result = self._burn()
        job = result.get("job") or result.get("plan")
        phase = {None: "new", True: "burning", False: "ended"}[job.get("running")] if job else "out"
        own.update(
            phase=phase, planned=result.get("msg"), problem=None if job else result.get("msg"), lost=result.get("lost")
        )
        own.update(
            node_name=self._setting("node_name") or None,
            names=self._node_names(job and job["host"]["hostname"]),
        )
        if job:
            started = time.time() - job["seconds"] * job.get("progress", 0) / 100
            own.update(started=started, seconds=job["seconds"], limit=job["limit"], burns=phase != "ended")
        if phase == "new" and own["shortfall"] > 0:
            own["refusal"] = "The duration is under min_duration, so that no card could pass. Change one of them."
        elif phase == "new" and (looked := self._on_node("drain")).get("failed"):
            own.update(phase="out", problem=looked["msg"])
        self._update(**own)
        return {"msg": own["problem"] or own["planned"]}

    def _start(self) -> Record:
        own, wave = self._own(), self._variable("_burnin_wave")
        if own["phase"] == "out":
            return self._undo()
        drained = self._on_node("drain", **({"force": True} if own["phase"] == "burning" else {}))
        if own["phase"] == "burning":
            return {"changed": drained.get("changed", False)}
        if drained.get("failed"):
            return self._drop_out(drained["msg"])
        if (wave["number"], wave["hosts"][0]) != (1, self._host):
            time.sleep(own["stagger"])  # the task is throttled to one host at a time
        result = self._burn()
        # When the answer was lost, the burn may have started all the same.
        if result.get("job") or result.get("lost") or "module_stderr" in result:
            self._update(phase="burning", started=time.time())
            return {"changed": True}
        return self._drop_out(result["msg"])

    def _drop_out(self, problem: str) -> Record:
        self._update(phase="out", problem=problem)
        return {**self._undo(), "msg": problem}

    def _undo(self) -> Record:
        """Give back a node that this run, or a killed one, closed and did not burn."""
        own = self._own()
        if own["lost"] or "is_idle" in own:
            return {}
        result = self._on_node("undo")
        self._update(is_idle=result.get("is_idle", own.get("held", False)))
        return {"changed": result.get("changed", False)}

    def _wait(self) -> Record:
        """Until this round's share of the usual time has passed; in the last round, until the end."""
        own, share = self._own(), self._variable("_burnin_round") / self._variable("_burnin_wave")["rounds"]
        if own["phase"] != "burning":
            return {}
        until = own["started"] + (own["seconds"] * share if share < 1 else own["limit"] + own["patience"])
        reading = {name: value for name, value in self._arguments().items() if name in ("job_id", "state_dir")}
        while True:
            result = self._attempt(lambda: self._on_host("burnin_info", reading))
            job = result.get("job")
            if not result.get("failed") and not job:
                return self._drop_out("The job did not start, or was removed from the node.")
            if job and not job["running"]:
                self._update(phase="ended", verdict=job["verdict"])
                return {}
            if time.time() >= until:
                break
            time.sleep(min(own["poll_interval"], max(0, until - time.time())))
        self._update(progress=job and job["progress"])
        if share >= 1:
            self._update(problem=f"The node never reported. {result.get('msg') or 'Its job did not end in time.'}")
        return {}

    def _collect(self) -> Record:
        own = self._own()
        if own["phase"] == "out":
            return self._undo()
        result = self._on_node("collect")
        try:
            if result.get("failed"):
                raise FleetError(own["problem"] or f"Its result was not collected. {result['msg']}")
            changed = self._run.folder_of(self._host).store(
                handover.unpack(result["files"]), result["review"], own["thresholds"]
            )
        except FleetError as error:
            self._update(phase="silent", problem=str(error))
            return {"msg": str(error)}
        self._update(phase="collected", problem=None)
        return {"changed": changed}

    def _settle(self) -> Record:
        own = self._own()
        if own["phase"] != "collected":
            return {}
        result = self._on_node("settle", review=own["review"])
        if result.get("failed"):
            self._update(phase="silent", problem=f"The node did not store its verdict. {result['msg']}")
            return {}
        self._update(phase="settled", burnin=result["burnin"], problem=result["problem"])
        return {"changed": result["changed"]}

    def _conclude(self) -> Record:
        own = self._own()
        if self._task.check_mode:
            return {
                "changed": own["phase"] == "new",
                "failed": own["phase"] == "out",
                "msg": own["problem"] or own["planned"],
            }
        result = state.load(self._run.folder_of(self._host).path / "result.json", formats.SCHEMA) or {}
        failed = result["verdict"] not in ACCEPTED
        message = control.summary({**result, "running": False}) if result["cards"] else result["reasons"][0]["message"]
        if failed and own.get("burns") is False:
            message += " This job had run before. To burn again, choose another burnin_job_id."
        return {"failed": failed, "verdict": result["verdict"], "msg": message}
