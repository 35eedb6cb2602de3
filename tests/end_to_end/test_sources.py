"""The shape of the source tree."""

import graphlib
import re
from collections import defaultdict

from conftest import ROOT


def test_folders_depend_one_way_only():
    uses = defaultdict(set)
    for path in (path for top in ("engine", "datasets", "apps") for path in (ROOT / top).rglob("*")):
        if path.suffix in (".h", ".hpp", ".cpp", ".cu", ".cuh"):
            folder = str(path.parent.relative_to(ROOT))
            uses[folder] |= set(re.findall(r'#include "(.+)/[^/]+"', path.read_text())) - {folder}
    assert "engine/core" in graphlib.TopologicalSorter(uses).static_order()  # Raises an error that names any cycle.
    for folder, used in uses.items():
        forbidden = {"engine": ("datasets", "apps"), "datasets": ("apps",), "apps": ()}[folder.split("/")[0]]
        assert [name for name in used if name.startswith(forbidden)] == [], folder
