"""What a handle has measured, what bounds the program's steps, and what would help."""

import contextlib
import json
import time
from typing import Any, NamedTuple

from torch.optim.optimizer import register_optimizer_step_post_hook

from .._library import library
from .card import size_option
from .mode import OffloadMode

_BEARABLE = 0.1  # Of the time, spent in waiting.


class _Totals(NamedTuple):
    seconds: float = 0
    disk_stall: float = 0
    link_stall: float = 0
    copied: float = 0
    copied_activations: float = 0


class Summary:
    """Loading a model and the first step are unlike the rest, so it judges what comes after them, if anything does."""

    def __init__(self, mode: OffloadMode, undo: contextlib.ExitStack) -> None:
        self._mode, self._began = mode, time.monotonic()
        self._steps = 0
        self._after_first_step = _Totals()
        undo.callback(register_optimizer_step_post_hook(self._note_step).remove)

    def _note_step(self, *arguments: object) -> None:
        self._steps += 1
        if self._steps == 1:
            self._after_first_step = self._measure()[1]

    def _measure(self) -> tuple[dict[str, Any], _Totals]:
        mode = self._mode
        figures = json.loads(library().spillway_offload_summary())
        figures |= {"ram_least": mode.ram.least, "largest_operation": mode.ram.largest}
        if not mode.tier.is_open:
            return figures, _Totals(time.monotonic() - self._began, figures["stall_seconds"])
        with mode.lock:
            lanes = mode.tier.orders.lanes
            seconds = lanes.elapsed()
            figures["vram_peak"] = max(figures["vram_peak"], mode.tier.card.measure()[1])
        figures["stall_seconds"] += lanes.seconds["disk"]
        figures |= {"uploaded": lanes.bytes["upload"], "downloaded": lanes.bytes["download"]}
        figures["link_stall_seconds"] = lanes.seconds["link"]
        copied = figures["uploaded"] + figures["downloaded"]
        return figures, _Totals(
            seconds, figures["stall_seconds"], lanes.seconds["link"], copied, lanes.activation_bytes
        )

    def now(self) -> dict[str, Any]:
        figures, totals = self._measure()
        first = self._after_first_step if self._steps > 1 else _Totals()
        spent = _Totals(*(after - before for before, after in zip(first, totals, strict=True)))
        bound, advice = self._judge(spent, figures["live_peak"])
        return figures | {"bound_by": bound, "advice": advice}

    def _judge(self, spent: _Totals, live: int) -> tuple[str, str]:
        if spent.disk_stall + spent.link_stall <= _BEARABLE * spent.seconds:
            return "compute", "The moves cost little time, so more memory would not help much."
        if not spent.copied:
            change = "a larger batch with gradient checkpointing would do more work for each byte that moves"
        elif spent.copied_activations <= spent.copied / 2:
            change = "a larger batch would do more work for each move of the weights"
        elif self._mode.tier.checkpoints:
            change = "a smaller batch with gradient accumulation would leave fewer activations to move"
        else:
            change = "gradient checkpointing would leave fewer activations to move"
        if spent.link_stall > spent.disk_stall:
            return "link", f"The card waits for copies over its link, so {change}."
        enough = size_option("ram", live + live // 3)
        return "disk", f"The program waits for the disk. More RAM would help, up to {enough}, or else {change}."
