"""Options, and waiting for a job."""

import ctypes
import json
import numbers
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._errors import InputError
from ._library import (
    POLL_SECONDS,
    SUSPENDED,
    WAITING,
    Handle,
    c_text,
    check,
    library,
    message,
    rule_failures,
    rule_threads,
    text_of,
)
from ._progress import Progress

_configured: dict[str, object] = {}
_SETTINGS = ("device", "ram", "vram", "gpu_memory", "scratch", "threads", "quiet")
# How a sequence is written, where that is not with commas.
_SEPARATORS = {"grid": "x"}
# For these, each item of a sequence is as if the option were given again.
_RECURRING = ("bubble", "tracer", "slice", "ensemble")


def configure(**options: object) -> None:
    """Sets `device`, `ram`, `vram`, `gpu_memory`, `scratch`, `threads` or `quiet` for all later jobs. None unsets."""
    for name in options:
        if name not in _SETTINGS:
            raise InputError(f"configure has no option '{name}'; it has {', '.join(_SETTINGS)}")
    _configured.update(options)


def with_configured(options: Mapping[str, object]) -> dict[str, object]:
    return _configured | {name: value for name, value in options.items() if value is not None}


class Result(dict[str, Any]):
    """The `result` of a job's JSON summary, with the rest of that as attributes."""

    def __init__(self, summary: Mapping[str, Any]) -> None:
        super().__init__(summary["result"])
        self.device: str = summary["device"]
        self.seconds: float = summary["seconds"]
        self.memory: dict[str, float] = summary["memory"]


def _as_text(name: str, value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, numbers.Real):
        return str(int(float(value))) if isinstance(value, float) and value.is_integer() else str(value)
    if name in ("class_weights", "bubble") and isinstance(value, Mapping):
        return ",".join(f"{_as_text(name, label)}={_as_text(name, weight)}" for label, weight in value.items())
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1):
        return _SEPARATORS.get(name, ",").join(_as_text(name, item) for item in value)
    raise InputError(f"'{name}' cannot be a {type(value).__name__}; give a number, text or a path")


def make_options(options: Mapping[str, object]) -> Handle:
    """A value that is a Handle is an array."""
    made = Handle("options", library().spillway_options_create, needs=list(options.values()))
    for name, value in options.items():
        if isinstance(value, Handle):
            check(library().spillway_options_set_array(made, c_text(name), value))
        elif value is not None:
            for one in value if name in _RECURRING and isinstance(value, list | tuple) else [value]:
                check(library().spillway_options_set(made, c_text(name), c_text(_as_text(name, one))))
    return made


def _stop(job: Handle) -> int:
    """Returns how it ended. That waits for a rule to return, so another Ctrl-C is passed on to the rules."""
    job.call("stop")
    while True:
        try:
            if (status := job.call("wait", POLL_SECONDS)) != WAITING:
                rule_failures.pop(library().spillway_rule_failure(), None)
                return int(status)
        except KeyboardInterrupt:
            for thread in list(rule_threads):
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt))


def run_job(starter: Any, *arguments: object, shows_notes: bool = True) -> dict[str, Any]:
    """Returns its summary. Whatever interrupts the wait stops the job, which saves a checkpoint if it keeps any."""
    progress = Progress()

    def notes() -> str:
        return text_of(job.call("notes")) if shows_notes else ""

    job = Handle("job", starter, *arguments, needs=arguments)
    try:
        while (status := job.call("wait", POLL_SECONDS)) == WAITING:
            progress.show(notes(), text_of(job.call("progress")))
    except BaseException:
        is_saved = _stop(job) == SUSPENDED
        progress.show(notes() + (message() + "\n" if is_saved else ""))
        raise
    else:
        progress.show(notes())
        check(status)
        summary: dict[str, Any] = json.loads(job.call("summary"))
        if (answers := job.call("answers")) >= 0:  # They are mapped, since they may be larger than memory.
            summary["answers"] = np.asarray(np.load(f"/proc/self/fd/{answers}", mmap_mode="c"))
        return summary
    finally:
        job.close()
