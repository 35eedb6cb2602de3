"""PyTorch turns off all its other layers for what a mode calls. A kernel's own calls need some of them as usual."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import torch

_Key = torch._C.DispatchKey
_CONJUGATE, _NEGATIVE, _ZERO = _Key.Conjugate, _Key.Negative, _Key.ZeroTensor
# What is set so lasts until the operation returns.
_set_excluded = torch._C._dispatch_tls_set_dispatch_key_excluded
_has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
_enclosing = threading.local()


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
            is_on = not torch._C._dispatch_tls_is_dispatch_key_excluded(_Key.AutocastCPU)
    else:
        is_on = outer
    is_on = is_on and not _has_kernel(function.name(), _Key.AutocastCPU)
    _enclosing.autocasts = is_on
    try:
        _set_excluded(_Key.AutocastCPU, not is_on)
        yield
    finally:
        _set_excluded(_Key.AutocastCPU, True)
        _enclosing.autocasts = outer
