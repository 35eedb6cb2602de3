"""PyTorch turns off all its other layers for what a mode calls. A kernel's own calls need some of them as usual."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import torch

_Key = torch._C.DispatchKey
_CONJUGATE, _NEGATIVE, _ZERO = _Key.Conjugate, _Key.Negative, _Key.ZeroTensor
_AUTOCASTS = _Key.AutocastCPU, _Key.AutocastCUDA
_TRACING_MODES = tuple(torch._C._TorchDispatchModeKey.__members__.values())
# What is set so lasts until the operation returns.
_set_excluded = torch._C._dispatch_tls_set_dispatch_key_excluded
_has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
_enclosing = threading.local()


def is_tracing() -> bool:
    """Whether one of the modes that trace a graph is on. They have tensors of their own."""
    return any(torch._C._get_dispatch_mode(key) is not None for key in _TRACING_MODES)


def keep_lazy_signs() -> None:
    """Otherwise the `conj` that a kernel takes of its operand would have no effect."""
    _set_excluded(_CONJUGATE, False)
    _set_excluded(_NEGATIVE, False)


def keep_views_and_versions(function: Any) -> None:
    """Some operators leave it to those that they call to track views and to count writes."""
    keep_lazy_signs()
    _set_excluded(_ZERO, False)
    if not _has_kernel(function.name(), _Key.ADInplaceOrView):
        _set_excluded(_Key.ADInplaceOrView, False)


@contextlib.contextmanager
def keeping_autocast(function: Any) -> Iterator[None]:
    """Autocast goes on within an operator, unless it has dealt with that one or with one that encloses it."""
    outer = getattr(_enclosing, "autocasts", None)
    if outer is None:
        with torch.overrides.enable_reentrant_dispatch():
            keys = [key for key in _AUTOCASTS if not torch._C._dispatch_tls_is_dispatch_key_excluded(key)]
    else:
        keys = outer
    _enclosing.autocasts = keys = [key for key in keys if not _has_kernel(function.name(), key)]
    try:
        for key in _AUTOCASTS:
            _set_excluded(key, key not in keys)
        yield
    finally:
        for key in _AUTOCASTS:
            _set_excluded(key, True)
        _enclosing.autocasts = outer
