"""The controller half of _burnin_cluster: which Nodes to mark, and how."""

from __future__ import annotations

from ansible.utils.display import Display

from ..module_utils._cluster.burnin_marks import Standing
from ..plugin_utils._burnin.artifacts import Record
from ..plugin_utils._burnin.role import RoleAction
from ..plugin_utils._cluster import module_arguments

_WITHOUT = "To burn without a cluster, set burnin_kubernetes to false."


class ActionModule(RoleAction):
    def _look(self) -> Record:
        """Refuse what `hold` would, before anything is changed."""
        hosts = self._run.hosts(self._variables["ansible_play_batch"])
        new = {host: own for host, own in hosts.items() if own["phase"] == "new"}
        result = self._close(new, Standing(None))
        if result.get("no_cluster"):
            Display().display("No cluster's credentials were found, so no Node is tainted or labelled.")
        return {"msg": result.get("msg")}

    def _hold(self) -> Record:
        hosts = self._run.hosts(self._variable("_burnin_wave")["hosts"])
        result = self._close(hosts, Standing(None, False, self._run.job_id, self._variable("_burnin_plan")["ends_by"]))
        for host in hosts:
            self._run.update(host, held=True)  # also after a failure, when that is not known
        return {"changed": result.get("changed", False), "msg": result.get("msg")}

    def _inside(self, hosts: dict[str, Record]) -> dict[str, Record]:
        """The site role may know that some are no Nodes."""
        outside = set(self._optional("_burnin_outside", otherwise=()))
        return {host: own for host, own in hosts.items() if host not in outside}

    def _close(self, hosts: dict[str, Record], standing: Standing) -> Record:
        hosts = self._inside(hosts)
        result = self._mark(hosts, dict.fromkeys(hosts, standing))
        for host, own in hosts.items():
            problem = (
                f"{result['msg']} {_WITHOUT}" if result.get("failed") else result["nodes"].get(host, {}).get("problem")
            )
            if problem and own["phase"] == "new":
                self._run.update(host, phase="out", problem=problem)
        return result

    def _give_back(self) -> Record:
        """The wave's hosts that did not start."""
        hosts = self._run.hosts(self._variable("_burnin_wave")["hosts"])
        return self._open({host: own for host, own in hosts.items() if own["phase"] == "out"})

    def _release(self) -> Record:
        return self._open(self._run.hosts(self._variables["ansible_play_batch"]))

    def _open(self, hosts: dict[str, Record]) -> Record:
        hosts = self._inside(hosts)
        standings = {
            host: each._replace(job_id=self._run.job_id) for host, own in hosts.items() if (each := _standing(own))
        }
        result = self._mark(hosts, standings)
        for host in standings:
            problem = result["msg"] if result.get("failed") else result["nodes"].get(host, {}).get("problem")
            if problem and hosts[host]["phase"] != "out":
                both = [hosts[host]["problem"], f"Its Node does not show the verdict. {problem}"]
                self._run.update(host, problem=" ".join(filter(None, both)))
        return {"changed": result.get("changed", False), "msg": result.get("msg")}

    def _mark(self, hosts: dict[str, Record], standings: dict[str, Standing]) -> Record:
        mode = self._switch("kubernetes")
        if mode == "false" or not standings:
            return {"nodes": {}}
        requests = {
            host: {
                "standing": standing._asdict(),
                **{name: hosts[host][name] for name in ("node_name", "names")},
                "refuse_allocated": hosts[host]["phase"] == "new" and not hosts[host]["force"],
            }
            for host, standing in standings.items()
        }
        arguments = {name: self._setting(name) or None for name in ("cluster", "apply_with")}
        arguments.update(hosts=requests, optional=mode == "auto" and not self._setting("apply_host"))
        given = module_arguments({name: value for name, value in arguments.items() if value is not None})
        return self._attempt(lambda: self._on_host("_burnin_cluster", given))


def _standing(own: Record) -> Standing | None:
    """A node that this run has burned is out of service unless it is known to have passed. Others stay as they are."""
    unknown = "error" if own.get("burns") else None
    if own["phase"] == "settled":
        standing = Standing.of(own["burnin"])
        return standing._replace(verdict=standing.verdict or unknown)
    if own["phase"] == "silent":
        return Standing(unknown, True) if unknown else None
    return Standing(None, True) if own.get("is_idle") else None
