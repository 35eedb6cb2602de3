"""Grids with one very long axis stay within the budget that a refusal names."""

import re

import pytest
from test_budgets import ALLOWANCE, peak_mib


@pytest.mark.parametrize(
    ("case", "grid"),
    [
        ("heat", "2x2x1000000"),
        ("heat", "1000000x1x2"),
        ("rest", "2x300000"),
        ("rest", "1000000x2"),
        ("williamson2", "4x300000"),
    ],
)
def test_the_tables_of_an_axis_are_within_the_budget(spillway, case, grid):
    job = ["simulate", case, "--grid", grid, "--steps", 1, "--device", "cpu", "--out", "out.nc", "--ram"]
    least = re.search(r"at least --ram (\d+)MiB", spillway.run(*job, "1MiB").stderr)[1]
    assert peak_mib(spillway.binary, *job, f"{least}MiB") <= int(least) + ALLOWANCE
