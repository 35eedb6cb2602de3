from __future__ import annotations

import ctypes
import glob
import json
import os
from collections.abc import Iterator, Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._array import Array, asarray, open
from ._errors import Error, InputError
from ._jobs import make_options, with_configured
from ._library import OK, POLL_SECONDS, WAITING, Handle, c_text, check, library, pointers_to
from ._progress import Progress


def _names_files(text: str) -> bool:
    """Otherwise it names columns."""
    return any(os.path.exists(path) or glob.glob(path) for path in (text, text.rpartition(":")[0]))


def _names_images(path: str | os.PathLike[str]) -> bool:
    """A folder does, unless it is a Zarr store."""
    documents = (os.path.join(path, name) for name in ("zarr.json", ".zarray", ".zgroup"))
    return os.path.isdir(path) and not any(map(os.path.isfile, documents))


class _Batch:
    """Gives its memory back once the last array that views it has gone."""

    def __init__(self, pointer: ctypes.c_void_p) -> None:
        self._pointer = pointer
        self._free = library().spillway_batch_free

    def __del__(self) -> None:
        self._free(self._pointer)


class _View:
    def __init__(self, batch: _Batch, address: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self._batch = batch
        self.__array_interface__ = {"version": 3, "data": (address, False), "shape": shape, "typestr": dtype.str}


class Loader:
    """Shuffled batches of arrays that have equally many rows, for a training loop of one's own.

    Each `for` goes through one epoch, and yields a tuple with a NumPy array of each input, in its stored type. Those
    are the reader's own memory, which `torch.from_numpy` and `jax.dlpack.from_dlpack` share. They stay valid for as
    long as anything refers to them. The other options are `shuffle_window`, `ram`, `scratch` and `threads`.

    In place of arrays it takes `x` and `y` as `train` does: a folder of images, or columns of a table, which may hold
    text. `classes` then names the labels and `columns` the inputs. With `like`, a loader for validation uses the
    classes, categories, sizes and scaling of another.
    """

    def __init__(
        self,
        *arrays: str | os.PathLike[str] | Array | ArrayLike,
        batch_size: int = 128,
        shuffle: bool = True,
        drop_last: bool = False,
        seed: int = 0,
        like: Loader | None = None,
        **options: object,
    ) -> None:
        if len(arrays) == 1 and isinstance(arrays[0], str | os.PathLike) and _names_images(arrays[0]):
            options, arrays = options | {"x": arrays[0]}, ()
        if not arrays and not isinstance(options.get("x", ""), str | os.PathLike):
            arrays = tuple(cast(ArrayLike, options.pop(name)) for name in ("x", "y") if name in options)
        for name in ("x", "y"):  # The files are opened again when reading begins, perhaps from another folder.
            path = options.get(name)
            if isinstance(path, str | os.PathLike) and (name == "x" or _names_files(os.fspath(path))):
                options[name] = os.path.join(os.getcwd(), path)
        if like is not None:
            if not like._preparation:
                raise InputError("like= names a loader of plain arrays; name one that was given x=")
            options["like"] = like._preparation
        self._arrays = [open(array) if isinstance(array, str | os.PathLike) else asarray(array) for array in arrays]
        self._arrays = [array * 1 if array._stored_type == "bfloat16" else array for array in self._arrays]
        order = shuffle if isinstance(shuffle, str) else "blocks" if shuffle else "none"
        own = {"batch_size": batch_size, "shuffle": order, "drop_last": drop_last, "seed": seed}
        given = make_options(own | with_configured(options) | {"quiet": None})
        handles = [array._handle for array in self._arrays]
        create = library().spillway_loader_create
        self._handle = Handle("loader", create, len(handles), pointers_to(handles), given, needs=[given, *handles])
        description = json.loads(self._handle.call("description"))
        Progress().show(
            "" if with_configured(options).get("quiet") else "".join(f"{note}\n" for note in description["notes"])
        )
        self.classes: list[str] = description.get("classes", [])
        self.columns: list[str] = description.get("columns", [])
        self._preparation: str = description.get("preparation", "")
        self._rows = [(array.shape[1:], array.dtype) for array in self._arrays] or [
            (tuple(array["shape"][1:]), np.dtype(array["type"])) for array in description["arrays"]
        ]
        self._iteration: object = None  # The one that is under way.
        self._iterated_epoch = 0
        self._is_restored = False

    def __len__(self) -> int:
        """Batches in an epoch."""
        return int(self._handle.call("batches"))

    @property
    def epoch(self) -> int:
        """That of the position, counted from 0. It moves on with an epoch's last batch."""
        return int(self._handle.call("epoch"))

    def set_epoch(self, epoch: int) -> None:
        """The next `for` goes through this epoch from its start, unless a position in it has just been restored."""
        if self._is_restored and epoch == self.epoch:
            return
        check(self._handle.call("start_epoch", epoch))
        self._iteration = None

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch, in types that JSON has."""
        position = ctypes.c_char_p()
        check(self._handle.call("save", ctypes.byref(position)))
        state: dict[str, Any] = json.loads(position.value or b"")
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """The next `for` goes through what was left of that epoch."""
        check(self._handle.call("restore", c_text(json.dumps(state))))
        self._is_restored = True
        self._iteration = None

    def __iter__(self) -> Iterator[tuple[NDArray[Any], ...]]:
        if self._iteration:  # It was left early.
            self.set_epoch(self._iterated_epoch + 1)
        self._iterated_epoch, self._is_restored = self.epoch, False
        self._iteration = mine = object()
        while self._iteration is mine and (batch := self._next()):
            yield batch
        if self._iteration is not mine:
            raise Error("another loop has moved this loader; give each loop a loader of its own")
        self._iteration = None

    def close(self) -> None:
        """Stops reading, and frees all but the batches that are still in use."""
        self._handle.close()

    def __enter__(self) -> Loader:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise TypeError("a loader cannot be pickled or copied; save its state_dict()")

    def _next(self) -> tuple[NDArray[Any], ...]:
        """Empty at the end of an epoch."""
        calls, pointer = library(), ctypes.c_void_p()
        while (status := self._handle.call("next", POLL_SECONDS, ctypes.byref(pointer))) == WAITING:
            pass
        if status != OK:
            self._iteration = None  # The next loop tries again from here.
            check(status)
        if not pointer:
            return ()
        batch, rows = _Batch(pointer), calls.spillway_batch_rows(pointer)
        arrays = [
            np.asarray(_View(batch, calls.spillway_batch_values(pointer, index), (rows, *shape), dtype))
            for index, (shape, dtype) in enumerate(self._rows)
        ]
        if self.classes:
            arrays[1] = arrays[1].reshape(rows).astype(np.int64)
        return tuple(arrays)
