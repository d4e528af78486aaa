"""apt's sources, in both of their formats, and their keys. Pure."""

from __future__ import annotations

import base64
import binascii
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..._errors import FleetError


class Source(NamedTuple):
    url: str
    suite: str
    components: Sequence[str]
    options: str  # a second line for the same url must repeat them


def parse(name: str, text: str) -> Iterator[Source]:
    text = re.sub(r"(?m)(^|\s)#.*", "", re.sub(r"(?m)^#.*\n", "", text))
    for options, url, suite, rest in re.findall(r"(?m)^\s*deb\s+(?:\[([^]]*)\]\s*)?(\S+)[ \t]+(\S+)(.*)", text):
        if name.endswith(".list"):
            yield Source(_plain(url), suite, rest.split(), options.strip())
    for stanza in re.split(r"\n\s*\n", text) if name.endswith(".sources") else ():
        fields = {key.lower(): value.split() for key, value in re.findall(r"(?m)^([\w-]+):(.*)", stanza)}
        if "deb" in fields.get("types", ()) and fields.get("enabled") != ["no"]:
            options = " ".join(f"{key}={','.join(fields[key])}" for key in ("signed-by", "trusted") if fields.get(key))
            for url in fields.get("uris", ()):
                for suite in fields.get("suites", ()):
                    yield Source(_plain(url), suite, fields.get("components", ()), options)


def _plain(url: str) -> str:
    return url.replace("$(ARCH)", "{deb_arch}").rstrip("/")


def with_components(sources: Sequence[Source], codename: str, wanted: Sequence[str]) -> str:
    """Return the lines that add these components to the distribution's own sources, whichever mirror those name."""
    lines = []
    for source in sources:
        if "main" in source.components and source.suite in (codename, f"{codename}-updates", f"{codename}-security"):
            have = {each for other in sources if other[:2] == source[:2] for each in other.components}
            if missing := [each for each in wanted if each not in have]:
                options = f"[{source.options}] " if source.options else ""
                lines.append(f"deb {options}{source.url} {source.suite} {' '.join(missing)}\n")
    return "".join(dict.fromkeys(lines))


def binary_key(key: bytes) -> bytes:
    """Return the key in binary form. apt reads a key's form from its file's name, and nodes may lack gpg."""
    blocks = re.findall(rb"-----BEGIN PGP PUBLIC KEY BLOCK-----(.*?)-----END", key, re.S)
    bodies = (re.sub(rb"(?m)^(.*: .*|=\S{4}\s*)$", b"", block) for block in blocks)
    try:
        decoded = [base64.b64decode(body + b"===") for body in bodies]
    except binascii.Error:
        decoded = []
    if len(list(filter(None, decoded))) != key.count(b"-----BEGIN PGP"):
        raise FleetError("A repository's key is cut short, or is no public key. Check it in provision_repositories.")
    return b"".join(decoded) or key
