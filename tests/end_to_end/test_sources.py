"""The shape of the source tree."""

import graphlib
import re
from collections import defaultdict

from conftest import ROOT

# A room imports only from the lines above its own.
ROOMS = """
    engine/core
    engine/system
    engine/memory
    engine/ranks
    engine/device
    engine/schedule
    engine/estimate engine/offload
    engine/tiles
    engine/expression engine/grid engine/nn
    engine/assimilation
    datasets/io
    datasets/labels
    datasets/formats
    datasets/catalog
    datasets/loader
    apps/models
    apps/jobs
    apps/api apps/cli
    apps/examples
"""
LEVELS = {room: level for level, line in enumerate(ROOMS.splitlines()) for room in line.split()}
SOURCES = {
    str(path.relative_to(ROOT)): path.read_text()
    for top in ("engine", "datasets", "apps")
    for path in (ROOT / top).rglob("*")
    if path.suffix in (".h", ".hpp", ".cpp", ".cu", ".cuh")
}


def room_of(path):
    return "/".join(path.split("/")[:2])


def includes_of(text):
    return re.findall(r'#include "((?:engine|datasets|apps)/[^"]+)"', text)


def test_a_room_imports_only_from_those_above_it():
    pairs = {(room_of(path), room_of(used)) for path, text in SOURCES.items() for used in includes_of(text)}
    assert ("apps/jobs", "engine/nn") in pairs
    assert [(room, used) for room, used in pairs if room != used and LEVELS[used] >= LEVELS[room]] == []


def test_folders_depend_one_way_only():
    uses = defaultdict(set)
    for path, text in SOURCES.items():
        folder = path.rpartition("/")[0]
        uses[folder] |= {used.rpartition("/")[0] for used in includes_of(text)} - {folder}
    assert "engine/core" in graphlib.TopologicalSorter(uses).static_order()  # Raises an error that names any cycle.


def test_the_engine_and_the_datasets_name_no_flag():
    flag = re.compile(r"""(?:"|//).*(?<![\w-])--[a-z]{2}""")
    assert flag.search('fail("raise --ram")')
    assert [path for path, text in SOURCES.items() if not path.startswith("apps") and flag.search(text)] == []
