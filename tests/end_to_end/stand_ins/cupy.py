"""As much of CuPy as a simple rule needs, for the CUDA emulator, under which CuPy cannot run.

NumPy does the arithmetic. Operands are fetched on a stream that waits for no other, and a result is only queued for the
card on that stream, so the emulator finds a missing wait on either side of a rule.
"""

import ctypes
from ctypes import byref, c_size_t, c_void_p
from types import SimpleNamespace

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

_TO_CARD, _TO_HOST, _NON_BLOCKING = 1, 2, 1
_runtime = ctypes.CDLL("libcudart.so.13")
_stream = c_void_p()
_free, _taken = {}, []


def _call(name, *arguments):
    assert getattr(_runtime, "cuda" + name)(*arguments) == 0, name


class _Memory:
    """Some bytes of the card and of pinned memory, from a pool."""

    def __init__(self, size):
        self.size, self.pool = size, _free.setdefault(size, [])
        self.card, self.host = self.pool.pop() if self.pool else (c_void_p(), c_void_p())
        if not self.card:
            _call("Malloc", byref(self.card), c_size_t(size))
            _call("MallocHost", byref(self.host), c_size_t(size))
            _taken.append(size)

    def __del__(self):
        self.pool.append((self.card, self.host))


def _stream_when_idle():
    if not _stream:
        _call("StreamCreateWithFlags", byref(_stream), _NON_BLOCKING)
    _call("StreamSynchronize", _stream)
    return _stream


class ndarray(NDArrayOperatorsMixin):
    def __init__(self, owner, address, mirror, view=None):
        """`view` is to `mirror`, on the host, what this array is to the memory at `address`."""
        self.owner, self.address, self.mirror = owner, address, mirror
        self.view = mirror if view is None else view
        self.shape, self.dtype = self.view.shape, self.view.dtype

    @property
    def __cuda_array_interface__(self):
        first = self.address + self.view.ctypes.data - self.mirror.ctypes.data
        return self.view.__array_interface__ | {"data": (first, False), "stream": _stream.value}

    def get(self):
        size, stream = c_size_t(self.mirror.nbytes), _stream_when_idle()
        _call("MemcpyAsync", self.mirror.ctypes, c_void_p(self.address), size, _TO_HOST, stream)
        _stream_when_idle()
        return self.view.copy()

    def __getitem__(self, index):
        return ndarray(self.owner, self.address, self.mirror, self.view[index])

    def __array_ufunc__(self, ufunc, method, *inputs):
        return asarray(ufunc(*(one.get() if isinstance(one, ndarray) else one for one in inputs)))

    def astype(self, dtype):
        return asarray(self.get().astype(dtype))

    def reshape(self, shape):
        return ndarray(self.owner, self.address, self.mirror, self.view.reshape(shape))


def asarray(values):
    if interface := getattr(values, "__cuda_array_interface__", None):
        return ndarray(values, interface["data"][0], np.empty(interface["shape"], interface["typestr"]))
    values, stream = np.ascontiguousarray(values), _stream_when_idle()
    memory = _Memory(values.nbytes)
    ctypes.memmove(memory.host, values.ctypes.data, values.nbytes)
    _call("MemcpyAsync", memory.card, memory.host, c_size_t(values.nbytes), _TO_CARD, stream)
    return ndarray(memory, memory.card.value, np.empty_like(values))


def arange(*arguments):
    return asarray(np.arange(*arguments))


def get_default_memory_pool():
    return SimpleNamespace(total_bytes=lambda: sum(_taken))
