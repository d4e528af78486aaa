"""Local package repositories: a mirror of some of Debian's real packages, and signed ones of stand-ins."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import pytest

from . import tools
from .paths import BUILD, MissingTool

COMPONENTS = ("main", "contrib", "non-free", "non-free-firmware")


class Package(NamedTuple):
    """A stand-in. A file whose text starts with #! is a program."""

    name: str
    version: str
    files: dict = {}  # noqa: RUF012
    needs: tuple = ()  # (name, version or None)
    conflicts: str = ""  # a name that it also provides, so that only one such is installed
    script: str = ""  # runs after it is unpacked


def _output(*command, **how):
    return subprocess.run([str(word) for word in command], capture_output=True, check=True, **how).stdout


def _lay_out(folder, files):
    for name, text in files.items():
        path = folder / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755 if text.startswith("#!") else 0o644)


def build_deb(folder, package):
    needs = ", ".join(name + f" (= {version})" * bool(version) for name, version in package.needs)
    fields = {"Package": package.name, "Version": package.version, "Architecture": "all", "Depends": needs}
    fields.update(dict.fromkeys(("Provides", "Conflicts", "Replaces"), package.conflicts))
    fields.update(Maintainer="Stand-in", Description="A stand-in")
    control = {"DEBIAN/control": "".join(f"{key}: {value}\n" for key, value in fields.items() if value)}
    control.update({"DEBIAN/postinst": f"#!/bin/sh\n{package.script}\n"} if package.script else {})
    path = folder / f"{package.name}_{package.version}_all.deb"
    with tempfile.TemporaryDirectory() as tree:
        Path(tree).chmod(0o755)
        _lay_out(Path(tree), {**package.files, **control})
        _output(tools.system("dpkg-deb", "dpkg"), "-Znone", "--build", tree, path)
    return path


def _entry(path, top):
    content = path.read_bytes()
    where = f"Filename: {path.relative_to(top)}\nSize: {len(content)}\nSHA256: {hashlib.sha256(content).hexdigest()}\n"
    return _output("dpkg-deb", "--field", path).decode() + where


def _release(folder, indexes, head=""):
    sums = ""
    for name, entries in indexes.items():
        _lay_out(folder, {name: "\n".join(entries)})
        content = (folder / name).read_bytes()
        sums += f" {hashlib.sha256(content).hexdigest()} {len(content)} {name}\n"
    (folder / "Release").write_text(f"{head}Date: Mon, 01 Jan 2024 00:00:00 UTC\nSHA256:\n{sums}")


def signed_apt_repository(folder, packages):
    """A flat one, with its key as `gpgkey` and in a keyring package, as NVIDIA has them."""
    folder.mkdir(parents=True)
    _release(folder, {"Packages": [_entry(build_deb(folder, package), folder) for package in packages]})
    with tempfile.TemporaryDirectory() as home:
        gpg = [tools.system("gpg", "gnupg"), f"--homedir={home}", "--batch"]
        try:
            _output(*gpg, "--passphrase=", "--quick-generate-key", "Stand-in", "ed25519", "sign", "never")
            _output(*gpg, f"--output={folder}/InRelease", "--clearsign", folder / "Release")
            (folder / "gpgkey").write_bytes(_output(*gpg, "--armor", "--export"))
        finally:
            _output("gpgconf", f"--homedir={home}", "--kill", "all")
    keyring = {"usr/share/keyrings/cuda-archive-keyring.gpg": (folder / "gpgkey").read_text()}
    build_deb(folder, Package("cuda-keyring", "1.1-1", keyring))
    return folder


def plain_apt_repository(folder, packages, suite=None):
    folder.mkdir(parents=True)
    entries = [_entry(build_deb(folder, package), folder) for package in packages]
    if suite:
        head = f"Codename: {suite}\nArchitectures: amd64\nComponents: main\n"
        _release(folder / "dists" / suite, {"main/binary-amd64/Packages": entries}, head)
    else:
        _release(folder, {"Packages": entries})
    return folder


def debian_mirror(name, *packages):
    """These, and all that they need and this machine lacks, from the archive that this machine uses."""
    # Each worker has its own, or one would index it anew while the host of another reads it.
    folder = BUILD / "mirrors" / os.environ.get("PYTEST_XDIST_WORKER", "alone") / name
    if "VERSION_CODENAME=bookworm" not in Path("/etc/os-release").read_text():
        pytest.skip("Debian 12's packages need a Debian 12 machine")
    with tools.locked("mirrors"):
        shutil.rmtree(folder / "dists", ignore_errors=True)
        (folder / "pool/partial").mkdir(parents=True, exist_ok=True)
        download = ("install", "--yes", "--download-only", "--no-install-recommends", "--reinstall", *packages)
        _output("apt-get", *_own_lists(), "-o", f"Dir::Cache::archives={folder}/pool", *download)
        indexes = defaultdict(list, {f"{each}/binary-amd64/Packages": [] for each in COMPONENTS})
        for path in sorted(folder.glob("pool/*.deb")):
            entry = _entry(path.rename(path.with_name(path.name.replace("%3a", "."))), folder)
            component = entry.partition("\nSection: ")[2].partition("\n")[0].rpartition("/")[0] or "main"
            indexes[f"{component}/binary-amd64/Packages"].append(entry)
        head = f"Origin: Debian\nCodename: bookworm\nArchitectures: amd64\nComponents: {' '.join(COMPONENTS)}\n"
        _release(folder / "dists/bookworm", indexes, head)
    return folder


def _own_lists():
    """apt's options for lists that have all components. This machine's own stay as they are."""
    home = BUILD / "mirrors/apt"
    (home / "lists/partial").mkdir(parents=True, exist_ok=True)
    targets = _output("apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE)", "Origin: Debian").decode()
    if not targets.strip():
        raise MissingTool("apt has no lists of Debian's archive; run apt-get update")
    lines = sorted({f"deb {line} {' '.join(COMPONENTS)}\n" for line in targets.splitlines()})
    (home / "sources.list").write_text("".join(lines))
    settings = {"Etc::sourcelist": home / "sources.list", "Etc::sourceparts": "-", "State::lists": home / "lists"}
    options = [word for key, value in settings.items() for word in ("-o", f"Dir::{key}={value}")]
    options += ["-o", "Dir::Cache::pkgcache=", "-o", "Dir::Cache::srcpkgcache=", "-o", "Debug::NoLocking=true"]
    _output("apt-get", *options, "update")
    return options


def rpm_repository(folder, packages, streams):
    """Unsigned. `streams` has the packages of each stream of the module nvidia-driver."""
    rpmbuild, createrepo = tools.system("rpmbuild", "rpm"), tools.system("createrepo_c", "createrepo-c")
    folder.mkdir(parents=True)
    for package in packages:
        with tempfile.TemporaryDirectory() as top:
            _lay_out(Path(top), {"spec": _spec(package, top), **{f"files/{k}": v for k, v in package.files.items()}})
            _output(rpmbuild, "-bb", f"--define=_topdir {top}", f"--define=_rpmdir {folder}", f"{top}/spec")
    modules = ""
    for stream, members in streams.items():
        rpms = ", ".join(f"'{each.name}-0:{each.version}.noarch'" for each in members)
        modules += (
            f"---\ndocument: modulemd\nversion: 2\ndata: {{name: nvidia-driver, stream: {stream}, version: 1, "
            "context: c0ffee, arch: noarch, summary: s, description: d, license: {module: [MIT]}, "
            f"artifacts: {{rpms: [{rpms}]}}}}\n...\n"
        )
    (folder / "modules.yaml").write_text(modules)
    _output(createrepo, folder)
    return folder


def _spec(package, top):
    version, _dash, release = package.version.partition("-")
    lines = [f"Name: {package.name}", f"Version: {version}", f"Release: {release}", "BuildArch: noarch", "AutoReq: no"]
    lines += [f"Requires: {name}" + f" = {version}" * bool(version) for name, version in package.needs]
    lines += [f"{key}: {package.conflicts}" for key in ("Provides", "Conflicts") if package.conflicts]
    lines += ["License: MIT", "Summary: A stand-in", "%description", "%install", "mkdir -p %{buildroot}"]
    lines += [f"cp -a {top}/files/. %{{buildroot}}"] * bool(package.files)
    return "\n".join([*lines, "%files", *package.files, ""])
