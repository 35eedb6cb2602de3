"""Replaces a function for as long as a handle is open."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any


def replace(undo: contextlib.ExitStack, owner: Any, name: str, value: Any) -> None:
    if name in vars(owner):
        undo.callback(setattr, owner, name, vars(owner)[name])
    else:
        undo.callback(delattr, owner, name)
    setattr(owner, name, value)


def wrap(undo: contextlib.ExitStack, owner: Any, name: str, around: Callable[..., Any], bind: Any = None) -> None:
    """`around` is given the original, and then the arguments."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        return around(original, *arguments, **keywords)

    replace(undo, owner, name, bind(wrapper) if bind else wrapper)
