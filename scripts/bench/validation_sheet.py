"""Runs simulations for the validation cases, and prints each figure beside its limits as a Markdown table."""

import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import xarray as xr


@dataclass
class Sheet:
    command: list[str]
    folder: Path
    quick: bool
    case: str = ""
    failures: list[str] = field(default_factory=list)

    def simulate(self, case: str, *options: object) -> tuple[xr.Dataset, dict[str, Any]]:
        """The frames, with time in seconds, and the summary's result."""
        out = self.folder / "frames.nc"
        command = [*self.command, case, *map(str, options), "--out", str(out), "--force", "--json", "--quiet"]
        result = json.loads(subprocess.check_output(command))["result"]
        return xr.load_dataset(out, decode_times=False), result

    def beside(self, series: str) -> xr.Dataset:
        """Another file of the last run."""
        return xr.load_dataset(self.folder / f"frames-{series}.nc", decode_times=False)

    def between(self, name: str, value: Any, low: float, high: float) -> None:
        self._row(name, float(value), f"{low:.5g} to {high:.5g}", low <= float(value) <= high)

    def near(self, name: str, value: Any, reference: float, margin: float) -> None:
        self._row(name, float(value), f"{reference:.6g} ± {margin:g}", abs(float(value) - reference) <= margin)

    def within_percent(self, name: str, value: Any, reference: float, percent: float) -> None:
        self._row(
            name, float(value), f"{reference:g} ± {percent:g}%", 100 * abs(float(value) / reference - 1) <= percent
        )

    def below(self, name: str, value: Any, limit: float) -> None:
        self._row(name, float(value), f"under {limit:g}", float(value) < limit)

    def above(self, name: str, value: Any, limit: float) -> None:
        self._row(name, float(value), f"over {limit:g}", float(value) > limit)

    def _row(self, name: str, value: float, accepted: str, passed: bool) -> None:
        shown = f"{value:.1e}" if 0 < abs(value) < 5e-3 else f"{value:.5g}"
        print(f"| {self.case} | {name} | {shown}{'' if passed else ' FAILED'} | {accepted} |", flush=True)
        self.case = ""
        if not passed:
            self.failures.append(name)
