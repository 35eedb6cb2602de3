"""Any PyTorch program within a budget. The other modules of this package import torch, and so are imported late."""

import atexit
import contextlib
import json
import os
from typing import Any

from .._errors import Error
from .._jobs import make_options, with_configured
from .._library import check, library

_OPTIONS = ("ram", "vram", "scratch", "trace", "force")
_open: list["Offload"] = []


class Offload:
    """What `offload` returns. It works until it is closed, which the end of the program does too."""

    def __init__(self, options: dict[str, object]) -> None:
        try:
            import torch
        except ImportError as error:
            raise Error(f"offload needs PyTorch ({error}); install torch 2.4 or later") from None
        if torch.__version__ < "2.4":
            raise Error(f"offload needs torch 2.4 or later, and this is {torch.__version__}; upgrade it")
        from .hooks import install_hooks
        from .mode import mode_of

        example = torch.UntypedStorage(12345)
        check(library().spillway_offload_open(make_options(options), example._cdata, example.data_ptr(), len(example)))
        self._last_summary: dict[str, Any] | None = None
        self._mode = mode_of(os.getpid())
        self._mode.turn_on(json.loads(library().spillway_offload_summary())["ram_budget"], "vram" in options)
        self._undo = contextlib.ExitStack()
        _open.append(self)
        install_hooks(self._mode, self._undo)
        self._undo.enter_context(self._mode.on_this_thread())

    def summary(self) -> dict[str, Any]:
        """Sizes are in bytes: `ram_budget`, `ram_peak`, `ram_least`, `live_peak`, `scratch_peak`, `disk_read` and
        `disk_written`. `largest_operation` is what needs `ram_least`, and `stall_seconds` the wait for the disk.
        """
        if self._last_summary is not None:
            return dict(self._last_summary)
        own = {"ram_least": self._mode.least, "largest_operation": self._mode.largest}
        return dict(json.loads(library().spillway_offload_summary())) | own

    def close(self) -> None:
        """Every tensor stays valid. One that is on the disk is read from there as it is used."""
        if self not in _open:
            return
        with self._mode.lock:
            self._stop()
            status = library().spillway_offload_close()
        check(status)

    def _stop(self) -> None:
        _open.remove(self)
        self._mode.is_off = True
        self._last_summary = self.summary()
        self._undo.close()

    def __enter__(self) -> "Offload":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def offload(
    ram: str | int | None = None,
    vram: str | int | None = None,
    scratch: str | os.PathLike[str] | None = None,
    *,
    trace: str | os.PathLike[str] | None = None,
    force: bool = False,
) -> Offload:
    """Keeps PyTorch's tensors within `ram` from now on, and spills the rest to `scratch`. Call it before the model is
    made. `trace` names a timeline for Perfetto, which replaces a file only with `force`. It ends an earlier call.
    """
    given = with_configured({"ram": ram, "vram": vram, "scratch": scratch, "trace": trace, "force": force})
    options = {name: value for name, value in given.items() if name in _OPTIONS and value is not None}
    check(library().spillway_offload_check(make_options(options)))
    _close_open()
    return Offload(options)


@atexit.register
def _close_open() -> None:
    for handle in list(_open):
        handle.close()


def _leave_child_alone() -> None:
    for handle in list(_open):
        handle._stop()


os.register_at_fork(after_in_child=_leave_child_alone)
