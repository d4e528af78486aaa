"""Adding a vendor's runtime to k3s or RKE2. Pure.

They write containerd's file anew at every start, so only its template and their own settings last.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..._errors import FleetError
from . import containerd, toml_file
from .records import Files, Runtime, RuntimeService

_BASE = '{{ template "base" . }}\n'


def is_in_effect(service: RuntimeService, runtimes: Sequence[Runtime]) -> bool:
    """Return whether the generated file has the runtimes."""
    generated = toml_file.parsed(service["text"], service["config"])
    return all(containerd.has_program(generated, each) for each in runtimes) and not _lacks_default(generated, runtimes)


def _lacks_default(generated: toml_file.Table, runtimes: Sequence[Runtime]) -> bool:
    """They take as their default only a runtime that they found by themselves, as they do NVIDIA's."""
    return containerd.DEFAULT in containerd.missing(generated, [each for each in runtimes if each.name == "nvidia"])


def files(service: RuntimeService, runtimes: Sequence[Runtime]) -> Files:
    generated = toml_file.parsed(service["text"], service["config"])
    wanted: Files = {}
    if _lacks_default(generated, runtimes):
        wanted[f"/etc/rancher/{service['name']}/config.yaml.d/50-accel-fleet.yaml"] = "default-runtime: nvidia\n"
    for runtime in runtimes:
        if runtime.name != "nvidia" and not containerd.has_program(generated, runtime):
            wanted.update(_template(service, generated, runtime))
    return {path: text for path, text in wanted.items() if text != service["templates"].get(path)}


def _template(service: RuntimeService, generated: toml_file.Table, runtime: Runtime) -> Files:
    """Return the template with the runtime's tables at its end. It is Go's text, which tomlkit cannot read."""
    version = containerd.version_of(generated)
    path = service["config"].removesuffix(".toml") + (".toml.tmpl" if version < 3 else "-v3.toml.tmpl")
    template = service["templates"].get(path) or _BASE
    if containerd.has_table(generated, runtime):
        raise FleetError(f"{path} has a runtime {runtime.name} that does not run {runtime.program}. Correct it first.")
    if re.search(rf"(?m)^[ \t]*\[.*\.runtimes\.[\"']?{runtime.name}[\"']?[].]", template):
        return {}  # it only waits for a restart
    keys = containerd.missing(generated, [runtime._replace(is_default=False)])
    tables = toml_file.edited("", {containerd.cri_path(version) + key: value for key, value in keys.items()}, path)
    toml_file.parsed(f"{service['text']}\n{tables}", f"With {runtime.name}, what {path} gives")
    return {path: f"{template}\n{tables}"}
