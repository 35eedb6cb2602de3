"""A checksum of a function's code and of all that it refers to, which is the same in another process."""

from __future__ import annotations

import functools
import hashlib
import sys
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from ._errors import InputError

# What these define is known by its name and their version.
_LIBRARIES = (
    frozenset({"cupy", "cupyx", "jax", "numba", "numexpr", "numpy", "scipy", "torch"}) | sys.stdlib_module_names
)
_PLAIN = (types.NoneType, types.EllipsisType, bool, int, float, complex, str, bytes)
_CODE = ("co_code", "co_consts", "co_names", "co_varnames", "co_freevars", "co_argcount", "co_kwonlyargcount")


def fingerprint(function: object) -> str:
    try:
        return _Walk().digest(function).hex()
    except Exception as error:  # Objects refuse to be taken apart in many ways.
        raise InputError(
            f"a checkpoint could not tell this rule from another ({error}); "
            "give key= a text that changes whenever the rule or its parameters do"
        ) from error


def _library_of(module: object) -> str | None:
    """With its version, or None if the module may be the user's own."""
    package = str(module).partition(".")[0]
    return f"{package} {getattr(sys.modules.get(package), '__version__', '')}" if package in _LIBRARIES else None


def _names_in(code: types.CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(one) for one in code.co_consts if isinstance(one, types.CodeType)))


class _Walk:
    def __init__(self) -> None:
        self._seen: dict[int, tuple[object, bytes]] = {}  # Holding an object keeps its id from being used again.
        self._names: set[str] = set()  # That any code so far has.
        self._modules: dict[str, types.ModuleType] = {}

    def digest(self, function: object) -> bytes:
        """Of the user's modules, only what some code names counts. That may be more code, with more names."""
        whole = self._of(function)
        done: set[tuple[str, str]] = set()
        while (
            left := {(key, name) for key, one in self._modules.items() for name in self._names & vars(one).keys()}
            - done
        ):
            done |= left
            whole += self._of([(key, name, vars(self._modules[key])[name]) for key, name in sorted(left)])
        return hashlib.blake2b(whole, digest_size=12).digest()

    def _of(self, value: Any) -> bytes:
        if type(value) in _PLAIN:
            return hashlib.blake2b(repr(value).encode()).digest()
        if id(value) not in self._seen:
            self._seen[id(value)] = value, b"itself"
            checksum = hashlib.blake2b(type(value).__qualname__.encode())
            for part in self._parts(value):
                checksum.update(self._of(part))
            self._seen[id(value)] = value, checksum.digest()
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> Iterator[object]:
        if type(value) in (tuple, list):
            yield from value
        elif type(value) in (dict, types.MappingProxyType):
            yield from value.items()
        elif type(value) in (set, frozenset):
            yield from sorted(map(self._of, value))
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject and not np.ma.isMaskedArray(value):
            yield value.shape, str(value.dtype), hashlib.blake2b(np.ravel(value).view(np.uint8).data).digest()
        elif isinstance(value, types.CodeType):
            self._names.update(value.co_names)
            yield from (getattr(value, name) for name in _CODE)
        elif isinstance(value, types.ModuleType):
            yield value.__name__, _library_of(value.__name__)
            if not _library_of(value.__name__):
                self._modules[value.__name__] = value
        else:
            yield from self._parts_of_object(value)

    def _parts_of_object(self, value: Any) -> Iterator[object]:
        if isinstance(value, types.FunctionType):
            yield value.__defaults__, value.__kwdefaults__, [cell.cell_contents for cell in value.__closure__ or ()]
            if library := _library_of(value.__globals__.get("__name__")):
                yield library, value.__qualname__
            else:
                yield value.__code__, vars(value)
                yield [
                    (name, value.__globals__[name])
                    for name in sorted(_names_in(value.__code__) & value.__globals__.keys())
                ]
        elif isinstance(value, type):
            yield value.__qualname__, _library_of(value.__module__)
            if not _library_of(value.__module__):
                yield value.__bases__, {name: one for name, one in vars(value).items() if _bears_on_class(name, one)}
        elif isinstance(value, types.MethodType):
            yield value.__func__, value.__self__
        elif isinstance(value, property | functools.cached_property):
            yield value.fget if isinstance(value, property) else value.func
        elif hasattr(value, "__wrapped__") and _library_of(type(value).__module__):  # As Numba's functions have.
            yield _library_of(type(value).__module__), value.__wrapped__, getattr(value, "targetoptions", None)
        elif hasattr(value, "kernel_ir") and _library_of(type(value).__module__):  # A stencil of Numba's.
            yield value.kernel_ir.func_id.func, value.options
        else:
            recipe = value.__name__ if isinstance(value, np.ufunc) else value.__reduce_ex__(4)
            yield from (
                [recipe]
                if isinstance(recipe, str)
                else (list(one) if isinstance(one, Iterator) else one for one in recipe)
            )


def _bears_on_class(name: str, member: object) -> bool:
    """Python keeps records of its own in a class, some of which differ between processes."""
    if isinstance(member, types.MemberDescriptorType | types.GetSetDescriptorType) or name == "_abc_impl":
        return False
    return (
        not name.startswith("__")
        or name in ("__call__", "__init__", "__getitem__", "__getattr__")
        or (
            isinstance(member, types.FunctionType)
            and member.__code__.co_filename != "<string>"
            and not hasattr(member, "__wrapped__")
        )
    )
