"""Reading this node and its pods from the Kubernetes API, with the standard library."""

from __future__ import annotations

import base64
import http.client
import json
import os
import re
import ssl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from ..._errors import FleetError
from .connection import Connection
from .kubeconfig import read_kubeconfig

_MOST_BYTES = 64 << 20
_FILES = ("certificate-authority", "client-certificate", "client-key")


@contextmanager
def _as_file(content: bytes) -> Iterator[str]:
    """Yield the path of a file in memory, as the ssl module reads keys only from files."""
    with os.fdopen(os.memfd_create("credential"), "wb", buffering=0) as stream:
        stream.write(content)
        yield f"/proc/self/fd/{stream.fileno()}"


class Api:
    """The kubeconfig and its files are read for every poll, so that rotated credentials are picked up."""

    def __init__(self, kubeconfig: str, node_name: str) -> None:
        self._kubeconfig, self._node_name = Path(kubeconfig), node_name
        self._tls: tuple[tuple[bytes, bytes, bytes, bool], ssl.SSLContext] | None = None

    def poll(self) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        """Fetch the Node's metadata and its pods. `resourceVersion=0` lets the server answer from its cache."""
        try:
            settings = read_kubeconfig(self._kubeconfig.read_text("utf-8-sig"))
            server, headers = urlsplit(settings["server"]), {}
            token = self._path(settings["tokenFile"]).read_text() if "tokenFile" in settings else settings.get("token")
            if token:
                if re.search(r"[^!-~]", token.strip()):  # http.client would show it in its error
                    raise FleetError("The token is not one word of ASCII. Check its file.")
                headers["Authorization"] = f"Bearer {token.strip()}"
            connection = Connection(settings, self._context(settings))
            with ExitStack() as stack:
                stack.callback(connection.close)
                base, metadata_only = (
                    f"{server.path.rstrip('/')}/api/v1",
                    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
                )
                node = _get(
                    connection,
                    f"{base}/nodes/{quote(self._node_name)}?resourceVersion=0",
                    {**headers, "Accept": metadata_only},
                )
                query = urlencode({"fieldSelector": f"spec.nodeName={self._node_name}", "resourceVersion": 0})
                return node["metadata"], _get(connection, f"{base}/pods?{query}", headers)["items"] or []
        except (OSError, ValueError, KeyError, TypeError, http.client.HTTPException) as error:
            raise FleetError(f"The API server cannot be read: {error}") from error

    def _path(self, name: str) -> Path:
        return self._kubeconfig.parent / name

    def _context(self, settings: dict[str, str]) -> ssl.SSLContext:
        def content(name: str) -> bytes:
            return (
                self._path(settings[name]).read_bytes()
                if name in settings
                else base64.b64decode(settings.get(f"{name}-data", ""))
            )

        authority, certificate, key = map(content, _FILES)
        material = (authority, certificate, key, settings.get("insecure-skip-tls-verify") == "true")
        if not self._tls or self._tls[0] != material:
            context = ssl.create_default_context(cadata=authority.decode() or None)
            if material[-1]:
                context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            if certificate:
                with _as_file(certificate + b"\n" + key) as path:
                    context.load_cert_chain(path)
            self._tls = material, context
        return self._tls[1]


def _get(connection: http.client.HTTPSConnection, path: str, headers: dict[str, str]) -> Any:
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    body = response.read(_MOST_BYTES)
    if response.status != 200:
        remedy = {
            401: "Renew the credentials.",
            403: "Grant deploy/agent-rbac.yml.",
            404: "Set node_name to the Node's name.",
        }
        raise FleetError(
            f"The API server answers {response.status} for {path.partition('?')[0]}. {remedy.get(response.status, '')}"
        )
    return json.loads(body)
