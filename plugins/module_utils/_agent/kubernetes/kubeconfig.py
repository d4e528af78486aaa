"""What the agent takes from a kubeconfig. No message here shows a value, since any may be a secret."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from ..._errors import FleetError

_CLUSTER_KEYS = (
    "server",
    "tls-server-name",
    "proxy-url",
    "insecure-skip-tls-verify",
    "certificate-authority",
    "certificate-authority-data",
)
_USER_KEYS = ("token", "tokenFile", "client-certificate", "client-certificate-data", "client-key", "client-key-data")
KEYS = (*_CLUSTER_KEYS, *_USER_KEYS)
PROXY_PORTS = {"http": 80, "https": 443, "socks5": 1080}
_PAIR = re.compile(
    r"""(?<![\w-]) ["']? ([\w-]+) ["']? [ \t]* : [ \t]*
        (?: "([^"\n]*)" | '([^'\n]*)' | ([^\s,{}\[\]]\S*?) (?= [,}\]]* (?:\s|$)) )""",
    re.X,
)


def read_kubeconfig(text: str) -> dict[str, str]:
    """Return the server and the credentials, from the controller's JSON or from a file that was already on the node."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return _checked(_from_yaml(text))
    return from_document(document)


def from_document(document: object) -> dict[str, str]:
    """Return the server and the credentials of the current context, or of the only cluster and user."""
    if not isinstance(document, Mapping):
        raise FleetError("The kubeconfig is not a dictionary. Give a kubeconfig's text, and not its path or Base64.")
    if "clusters" in document:
        context = _chosen(document, "context", document.get("current-context"))
        cluster, user = (_chosen(document, kind, context.get(kind)) for kind in ("cluster", "user"))
    else:
        cluster = user = document
    values = {key: part.get(key) for part, keys in ((cluster, _CLUSTER_KEYS), (user, _USER_KEYS)) for key in keys}
    for key, value in values.items():
        if isinstance(value, (Mapping, list)):
            raise FleetError(f"The kubeconfig's {key} is not text. Check the file.")
    return _checked({key: "true" if value is True else str(value) for key, value in values.items() if value})


def as_json(settings: Mapping[str, str]) -> str:
    """Return a kubeconfig that has only these settings. Other users' credentials so never reach the node."""
    cluster: dict[str, object] = {key: settings[key] for key in _CLUSTER_KEYS if key in settings}
    if "insecure-skip-tls-verify" in cluster:
        cluster["insecure-skip-tls-verify"] = settings["insecure-skip-tls-verify"] == "true"
    document = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "agent", "cluster": cluster}],
        "users": [{"name": "agent", "user": {key: settings[key] for key in _USER_KEYS if key in settings}}],
        "contexts": [{"name": "agent", "context": {"cluster": "agent", "user": "agent"}}],
        "current-context": "agent",
    }
    return json.dumps(document, indent=1) + "\n"


def _chosen(document: Mapping[str, object], kind: str, name: object) -> Mapping[str, object]:
    listed = document.get(f"{kind}s") or []
    if not (isinstance(listed, list) and all(isinstance(entry, Mapping) for entry in listed)):
        raise FleetError(f"The kubeconfig's {kind}s are not a list of entries. Check the file.")
    fitting = listed if len(listed) < 2 else [entry for entry in listed if name and entry.get("name") == name]
    if listed and len(fitting) != 1 and kind != "context":
        raise FleetError(f"The kubeconfig has more than one {kind}, and chooses none. Set its current-context.")
    body = fitting[0].get(kind) if len(fitting) == 1 else None
    return body if isinstance(body, Mapping) else {}


def _from_yaml(text: str) -> dict[str, str]:
    """Find the keys by their names, since nodes have no YAML parser. That takes one cluster and one user."""
    found: dict[str, str] = {}
    for key, *value in _PAIR.findall(re.sub(r"(?m)^\s*#.*", "", text)):
        if key in KEYS and found.setdefault(key, "".join(value)) != "".join(value):
            raise FleetError(
                f"The kubeconfig has more than one {key}. Give one that has one cluster and one user, or give its "
                "text in kubeconfig_content."
            )
    return {key: value for key, value in found.items() if value not in ("", "null", "~")}


def _checked(found: dict[str, str]) -> dict[str, str]:
    if _scheme(found.get("server", "")) != "https":
        raise FleetError("The kubeconfig names no https server. Check the file.")
    if not found.keys() & {"token", "tokenFile", "client-certificate", "client-certificate-data"}:
        raise FleetError("The kubeconfig has neither a token nor a client certificate. The agent runs no plugins.")
    if "proxy-url" in found and _scheme(found["proxy-url"]) not in PROXY_PORTS:
        raise FleetError("The kubeconfig's proxy-url is no http, https or socks5 address. Correct it.")
    return found


def _scheme(url: str) -> str | None:
    """Return the scheme of a URL that has a host, and no invalid port."""
    try:
        parts = urlsplit(url)
        return parts.scheme if parts.hostname and parts.port != 0 else None
    except ValueError:
        return None
