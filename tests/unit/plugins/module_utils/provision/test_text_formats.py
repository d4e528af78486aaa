"""TOML, apt's sources and keys, and the names of Huawei's packages."""

from __future__ import annotations

import base64
import json
import random

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._errors import FleetError
from ansible_collections.accel.fleet.plugins.module_utils._provision.packages import apt_sources
from ansible_collections.accel.fleet.plugins.module_utils._provision.runtimes import toml_text
from ansible_collections.accel.fleet.plugins.module_utils._provision.vendors import run_files
from ansible_collections.accel.fleet.tests.lab.damage import cuts, damaged, refusals
from ansible_collections.accel.fleet.tests.lab.toml import parsed


@pytest.mark.parametrize("seed", range(100))
def test_setting_a_key_changes_only_that_key(seed):
    chance = random.Random(seed)
    values = ['"a # [b]"', "'c = \"'", '"""\n[x]\nk = 1\n"""', "[\n 1, # ]\n [2]\n]", '{ k = "}" }', '"\\""', "true"]
    tables = [(), *chance.sample([("a",), ("a", "b.c"), ("d", "e"), ("f",)], chance.randrange(4))]
    text = ""
    for table in tables:
        if table:
            text += f"  [{'.'.join(map(json.dumps, table))}] # [other]\n"
        text += "".join(
            f"{key} = {chance.choice(values)} # it's\n" for key in chance.sample("jkl", chance.randrange(4))
        )
    path = (*chance.choice([(), ("a",), ("a", "b.c"), ("d",), ("g", "h")]), chance.choice("km"))
    expected = place = parsed(text)
    for name in path[:-1]:
        place = place.setdefault(name, {})
    place[path[-1]] = 7
    assert parsed(toml_text.with_value(text.rstrip("\n"), path, "7")) == expected
    cut = text[: chance.randrange(len(text) + 1)]
    assert toml_text.values(cut).keys() <= toml_text.values(text).keys() | {(*each, "k") for each in [*tables, ("x",)]}


def test_components_are_added_to_the_nodes_own_mirror():
    stanzas = (
        "Types: deb deb-src\r\n# a note\r\nURIs: http://mirror/debian/\r\nSuites: bookworm bookworm-backports\r\n"
        "Components: main contrib\r\nSigned-By: /key.gpg\r\n\r\n"
        "Types: deb\nEnabled: no\nURIs: http://off\nSuites: bookworm\nComponents: main\n"
    )
    lines = "# deb http://old bookworm main\ndeb [arch=amd64] http://safe bookworm-security main non-free # note\n"
    sources = [*apt_sources.parse("a.sources", stanzas), *apt_sources.parse("b.list", lines)]
    assert apt_sources.with_components(sources, "bookworm", ["contrib", "non-free"]).splitlines() == [
        "deb [signed-by=/key.gpg] http://mirror/debian bookworm non-free",
        "deb [arch=amd64] http://safe bookworm-security contrib",
    ]
    assert list(apt_sources.parse("b.list.save", lines)) == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.list", "deb [arch=amd64] http://mirror bookworm main # note\n"),
        ("a.sources", "Types: deb\nURIs: http://mirror\nSuites: bookworm\nComponents: main\n"),
    ],
)
def test_damaged_sources_give_whole_lines_or_none(name, text):
    chance = random.Random(1)
    added = {
        apt_sources.with_components(list(apt_sources.parse(name, damaged(text, chance))), "bookworm", ["contrib"])
        for _trial in range(300)
    }
    assert {each[-18:] for each in added} == {"", " bookworm contrib\n"}


def test_a_key_that_is_cut_short_is_refused():
    chance, key = random.Random(2), bytes(range(200))
    begin = "-----BEGIN PGP PUBLIC KEY BLOCK-----\n"
    text = f"{begin}Version: 1\n\n{base64.encodebytes(key).decode()}=abcd\n-----END"

    def read(each):
        return apt_sources.binary_key(each.encode())

    assert (read(text), read(text.replace("\n", "\r\n")), apt_sources.binary_key(key)) == (key, key, key)
    short = [begin + each for each in cuts(text.removeprefix(begin), chance)]
    assert refusals(read, short, FleetError) == len(short)
    assert 0 < refusals(read, [damaged(text, chance) for _trial in range(300)], FleetError) < 300


def test_damaged_names_of_run_files_are_read_or_refused():
    chance, name = random.Random(3), "/srv/Ascend-hdk-910b-npu-driver_25.2.0_linux-aarch64.run"

    def read(path):
        return run_files.described("files", [{"path": path, "sha256": "a" * 64}])

    assert read(name)[0]["family"] == "ascend-910b"
    assert refusals(read, cuts(name, chance), FleetError) == 25
    assert 0 < refusals(read, [damaged(name, chance) for _trial in range(300)], FleetError) < 300
