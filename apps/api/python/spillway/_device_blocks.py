"""Blocks on a GPU, which go to a rule and come back through the CUDA array interface."""

from __future__ import annotations

from collections.abc import Mapping
from ctypes import c_void_p
from typing import Any, NoReturn

import numpy as np

from ._errors import Error, InputError
from ._library import check, library

_DEFAULT_STREAM = 1


class DeviceBlock:
    """An input of one call, in the job's memory on the card. It is ready for any stream."""

    def __init__(self, block: int, index: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self.shape, self.dtype, self.ndim = shape, dtype, len(shape)
        self._address = c_void_p()
        check(library().spillway_block_read(block, index, self._address))

    def expire(self) -> None:
        self._address = c_void_p()

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if not self._address:
            raise InputError("a block on a GPU lasts only until the rule returns; keep a copy of it")
        data = self._address.value, False
        return {"shape": self.shape, "typestr": self.dtype.str, "data": data, "strides": None, "version": 3}

    def __getitem__(self, *_arguments: object, **_settings: object) -> NoReturn:
        raise InputError(
            "this block is on a GPU; import cupy, give the block to Numba's or PyTorch's CUDA, or use device='cpu'"
        )

    __array__ = __neg__ = __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __getitem__


def wait_for(interface: Mapping[str, Any]) -> None:
    """Until the kernels that make an array have finished. PyTorch names no stream, and uses the default one."""
    stream = c_void_p(interface.get("stream") or _DEFAULT_STREAM)
    if status := library().cudaStreamSynchronize(stream):  # That of the runtime which the library has loaded.
        raise Error(f"the rule's work on the GPU failed with CUDA's error {status}; check its kernels")
