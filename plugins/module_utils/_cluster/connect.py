"""Choosing the route to the cluster."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

from .._errors import FleetError
from . import api_route, kubectl_route
from .nodes import Nodes
from .transport import Access, Transport


def has_credentials(options: Mapping[str, Any]) -> bool:
    named = any(options[name] for name in ("kubeconfig", "kubeconfig_content", "host", "context"))
    return (
        named
        or Access.from_options(options).in_pod
        or bool(os.environ.get("KUBECONFIG"))
        or os.path.exists(os.path.expanduser("~/.kube/config"))
    )


@contextmanager
def connect(options: Mapping[str, Any]) -> Iterator[Nodes]:
    """Yield the cluster's Nodes, given the options of the `cluster` documentation fragment."""
    if not 0 <= options["max_retries"] <= 20:
        raise FleetError(f"max_retries is {options['max_retries']}. Give a number from 0 to 20.")
    with closing(_route(options["apply_with"], Access.from_options(options))) as transport:
        yield Nodes(transport, options["max_retries"])


def _route(wanted: str, access: Access) -> Transport:
    if wanted != "kubectl" and api_route.is_installed():
        return api_route.ApiRoute(access)
    program = kubectl_route.find()
    if wanted != "api" and program:
        return kubectl_route.KubectlRoute(access, program)
    client = f"the Python package kubernetes (`{sys.executable} -m pip install kubernetes`)"
    needed = {"api": client, "kubectl": "kubectl on PATH", "auto": f"{client} or kubectl on PATH"}[wanted]
    raise FleetError(
        f"apply_with: {wanted} needs {needed}. Install it on the host that applies, or apply from another host."
    )
