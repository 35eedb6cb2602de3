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
        from .card_hooks import install_card_hooks, install_refusals
        from .hooks import install_hooks
        from .mode import mode_of
        from .summary import Summary

        example = torch.UntypedStorage(12345)
        check(library().spillway_offload_open(make_options(options), example._cdata, example.data_ptr(), len(example)))
        self._options = options
        self._last_summary: dict[str, Any] | None = None
        self._mode = mode = mode_of(os.getpid())
        mode.turn_on(options, json.loads(library().spillway_offload_summary())["ram_budget"])
        self._undo = undo = contextlib.ExitStack()
        self._summary = Summary(mode, undo)
        _open.append(self)
        install_hooks(mode, undo)
        install_refusals(undo)
        undo.enter_context(mode.on_this_thread())
        mode.tier.on_opening = lambda: install_card_hooks(mode, undo)
        if mode.tier.is_open:
            install_card_hooks(mode, undo)

    def summary(self) -> dict[str, Any]:
        """Sizes are in bytes: `ram_budget`, `ram_peak`, `ram_least`, `live_peak`, `scratch_peak`, `disk_read` and
        `disk_written`. `largest_operation` is what needs `ram_least`, and `stall_seconds` the wait for the disk.
        `bound_by` is "compute", "link" or "disk", and `advice` says what would help.

        Once the program has used a card, there are also `vram_budget`, `vram_peak`, `vram_least`,
        `largest_card_operation`, `pinned_peak`, `uploaded`, `downloaded` and `link_stall_seconds`.
        """
        return self._summary.now() if self._last_summary is None else dict(self._last_summary)

    def close(self) -> None:
        """Every tensor stays valid. One that is on the disk is read from there as it is used. Those of a card go back
        there, and if it cannot hold them all, they are moved as before until the program ends.
        """
        if self not in _open:
            return
        with self._mode.lock:
            self._last_summary = self.summary()
            is_card_closed = False
            try:
                is_card_closed = self._mode.tier.close()
            finally:
                try:
                    self._end()
                finally:
                    if not is_card_closed:
                        self._serve_on()

    def _serve_on(self) -> None:
        Offload({name: value for name, value in self._options.items() if name != "trace"})

    def _end(self) -> None:
        with self._mode.lock:
            try:
                self._last_summary = self.summary()
            finally:
                self._stop()
                status = library().spillway_offload_close()
        check(status)

    def _stop(self) -> None:
        _open.remove(self)
        self._mode.ram.is_open = False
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
    """Keeps PyTorch's tensors within `ram` and `vram` from now on, and spills the rest to `scratch`. Call it before the
    model is made. `trace` names a timeline for Perfetto, which replaces a file only with `force`. It ends an earlier
    call.
    """
    given = with_configured({"ram": ram, "vram": vram, "scratch": scratch, "trace": trace, "force": force})
    options = {name: value for name, value in given.items() if name in _OPTIONS and value is not None}
    check(library().spillway_offload_check(make_options(options)))
    for handle in list(_open):
        handle._end()  # The card's tensors stay where they are, for the next to serve.
    return Offload(options)


@atexit.register
def _close_at_exit() -> None:
    """Other functions may yet run at exit, and use tensors that the card has no room for."""
    for handle in list(_open):
        if not handle._mode.tier.is_open:
            handle.close()
        elif "trace" in handle._options:
            handle._end()
            handle._serve_on()


def _leave_child_alone() -> None:
    for handle in list(_open):
        handle._mode.tier.is_open = False
        handle._stop()


os.register_at_fork(after_in_child=_leave_child_alone)
