"""The C interface, through ctypes."""

import atexit
import ctypes
import functools
import os
import threading
import weakref
from ctypes import POINTER, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from ._errors import Error, InputError, Suspended

OK, BAD_INPUT, WAITING, STOPPED, SUSPENDED = 0, 2, 3, 4, 75
# Python runs its signal handlers only between calls, so no wait is longer than this.
POLL_SECONDS = 0.1


class Subscript(ctypes.Structure):
    INDEX, SLICE, NEW_AXIS, ELLIPSIS = range(4)
    OPEN_END = -(2**63)
    _fields_ = (("kind", c_int), ("start", c_int64), ("stop", c_int64), ("step", c_int64))


class Place(ctypes.Structure):
    _fields_ = (("first_plane", c_int64), ("planes", c_int64), ("step", c_int64), ("on_gpu", c_int))


class RuleFunctions(ctypes.Structure):
    APPLY = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p, POINTER(Place))
    DESCRIBE = ctypes.CFUNCTYPE(c_int, c_void_p, POINTER(c_char_p))
    LEAVE = ctypes.CFUNCTYPE(None, c_void_p)
    _fields_ = (("apply", APPLY), ("describe", DESCRIBE), ("leave", LEAVE), ("context", c_void_p))


# What rules have raised on the threads of jobs, by the codes that they returned.
rule_failures: dict[int, BaseException] = {}
# The threads that are within a rule now.
rule_threads: set[int] = set()

_OUT = POINTER(c_void_p)
# What each returns, and then what it takes.
_SIGNATURES: dict[str, list[Any]] = {
    "version": [c_char_p],
    "message": [c_char_p],
    "options_create": [c_int, _OUT],
    "options_set": [c_int, c_void_p, c_char_p, c_char_p],
    "options_set_array": [c_int, c_void_p, c_char_p, c_void_p],
    "options_free": [None, c_void_p],
    "array_open": [c_int, c_char_p, c_void_p, _OUT],
    "array_borrow": [c_int, c_void_p, c_char_p, c_int, POINTER(c_int64), _OUT],
    "array_compute": [c_int, c_char_p, c_int, c_void_p, c_void_p, _OUT],
    "array_number": [c_int, c_double, _OUT],
    "array_call": [c_int, c_char_p, c_int, POINTER(c_void_p), c_void_p, _OUT],
    "array_index": [c_int, c_void_p, c_int, POINTER(Subscript), _OUT],
    "array_select": [c_int, c_void_p, c_int, POINTER(c_char_p), c_int, _OUT],
    "array_label": [c_int, c_void_p, c_char_p, _OUT],
    "array_labels": [c_int, c_void_p, c_int, POINTER(c_char_p)],
    "array_evolve": [c_int, POINTER(RuleFunctions), c_int, c_int, POINTER(c_void_p), c_void_p, _OUT],
    "array_map_blocks": [c_int, POINTER(RuleFunctions), c_int, POINTER(c_void_p), c_char_p, c_void_p, _OUT],
    "block_read": [c_int, c_void_p, c_int, _OUT],
    "block_write": [c_int, c_void_p, c_int, c_void_p, POINTER(c_int64)],
    "rule_failure": [c_int],
    "function_inputs": [c_int, c_char_p, POINTER(c_int)],
    "array_is_boolean": [c_int, c_void_p],
    "array_rank": [c_int, c_void_p],
    "array_shape": [POINTER(c_int64), c_void_p],
    "array_type": [c_char_p, c_void_p],
    "array_free": [None, c_void_p],
    "start": [c_int, c_char_p, c_void_p, _OUT],
    "start_read": [c_int, c_void_p, c_void_p, c_size_t, c_char_p, c_void_p, _OUT],
    "start_save": [c_int, c_void_p, c_char_p, c_void_p, _OUT],
    "job_wait": [c_int, c_void_p, c_double],
    "job_stop": [None, c_void_p],
    "job_notes": [c_char_p, c_void_p],
    "job_progress": [c_char_p, c_void_p],
    "job_summary": [c_char_p, c_void_p],
    "job_answers": [c_int, c_void_p],
    "job_free": [None, c_void_p],
    "loader_create": [c_int, c_int, POINTER(c_void_p), c_void_p, _OUT],
    "loader_batches": [c_int64, c_void_p],
    "loader_description": [c_char_p, c_void_p],
    "loader_next": [c_int, c_void_p, c_double, _OUT],
    "loader_epoch": [c_int64, c_void_p],
    "loader_start_epoch": [c_int, c_void_p, c_int64],
    "loader_save": [c_int, c_void_p, POINTER(c_char_p)],
    "loader_restore": [c_int, c_void_p, c_char_p],
    "loader_free": [None, c_void_p],
    "batch_rows": [c_int64, c_void_p],
    "batch_values": [c_void_p, c_void_p, c_int],
    "batch_free": [None, c_void_p],
    "offload_check": [c_int, c_void_p],
    "offload_open": [c_int, c_void_p, c_void_p, c_size_t, c_size_t],
    "offload_close": [c_int],
    "offload_begin": [c_int64, c_char_p, c_size_t],
    "offload_end": [c_int, c_char_p, c_size_t],
    "offload_halt": [None, c_void_p],
    "offload_release": [None, c_void_p, ctypes.py_object],
    "offload_summary": [c_char_p],
    "card_open": [c_int64, c_void_p, c_size_t, c_size_t, c_size_t, c_size_t],
    "card_close": [None],
    "card_begin": [c_int, c_char_p, c_size_t],
    "card_begin_to_leave": [c_int, c_size_t],
    "card_advance": [c_int64, c_char_p, _OUT],
    "card_end": [c_int, c_char_p, c_size_t],
    "card_release": [None, c_int64, ctypes.py_object],
    "card_claim": [None, c_void_p, c_size_t],
    "card_record": [c_int, c_int, c_double, c_double, c_size_t],
}


@functools.cache
def library() -> ctypes.CDLL:
    """Its symbols stay local, so that its HDF5 and oneDNN never meet those of other packages."""
    path = os.environ.get("SPILLWAY_LIBRARY") or Path(__file__).parent / "lib/libspillway.so.0"
    # The wheel's own OpenMP spins briefly, as in the command. One that other packages may share is left as it is.
    has_own_openmp = Path(__file__).parent.with_suffix(".libs").is_dir()
    sets_spins = has_own_openmp and not {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & os.environ.keys()
    if sets_spins:
        os.environ["GOMP_SPINCOUNT"] = "4000"
    try:
        loaded = ctypes.CDLL(str(path), os.RTLD_LOCAL)
    except OSError as error:
        advice = "install the package again, or set SPILLWAY_LIBRARY"
        if "libstdc++" in str(error):
            advice = "it needs a newer C++ library, so use conda-forge's python with its libstdcxx package"
        raise Error(f"cannot load {path} ({error}); {advice}") from None
    finally:
        if sets_spins:
            del os.environ["GOMP_SPINCOUNT"]
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(loaded, "spillway_" + name)
        function.restype, function.argtypes = result, arguments
    return loaded


def text_of(encoded: bytes) -> str:
    return encoded.decode(errors="replace")


def c_text(text: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise InputError(f"{text!r} holds a null character; leave it out")
    return encoded


def version() -> str:
    return text_of(library().spillway_version())


def message() -> str:
    return text_of(library().spillway_message())


def check(status: int) -> None:
    if status == OK:
        return
    if (code := library().spillway_rule_failure()) in rule_failures:
        raise rule_failures.pop(code)
    raise {BAD_INPUT: InputError, SUSPENDED: Suspended}.get(status, Error)(message())


class Handle:
    """Owns what a function of the library makes, and keeps `needs` alive until that is freed."""

    def __init__(self, kind: str, maker: Any, *arguments: object, needs: object = None) -> None:
        self._as_parameter_ = c_void_p()
        self._kind, self._needs = kind, needs
        self._free = getattr(library(), f"spillway_{kind}_free")
        self._process, self._this_process = os.getpid(), os.getpid
        self._lock = threading.Lock()
        self._is_closed = False
        check(maker(*arguments, ctypes.byref(self._as_parameter_)))
        if kind in ("job", "loader"):
            _with_threads.add(self)

    def call(self, name: str, *arguments: object) -> Any:
        """Calls a function of its kind, in such a way that no other thread can close it meanwhile."""
        if self._process != self._this_process():
            raise InputError(
                f"the {self._kind} was made in another process; it has threads of its own, so use no workers"
            )
        with self._lock:
            if self._is_closed:
                raise InputError(f"the {self._kind} is closed; make a new one")
            return getattr(library(), f"spillway_{self._kind}_{name}")(self._as_parameter_, *arguments)

    def close(self) -> None:
        if self._process != self._this_process():  # After a fork, the threads that it would wait for are gone.
            return
        self._is_closed = True  # Before the lock, which a waiting thread would otherwise take again and again.
        with self._lock:
            pointer, self._as_parameter_ = self._as_parameter_, type(self._as_parameter_)()
            self._free(pointer)

    __del__ = close


_with_threads: "weakref.WeakSet[Handle]" = weakref.WeakSet()


@atexit.register
def _end_threads() -> None:
    for handle in list(_with_threads):
        handle.close()


def pointers_to(handles: list[Handle]) -> Any:
    return (c_void_p * len(handles))(*(handle._as_parameter_ for handle in handles))
