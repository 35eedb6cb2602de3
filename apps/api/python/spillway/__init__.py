"""Spillway runs jobs that do not fit in memory: arrays, training and simulation."""

from ._array import Array, asarray, concat, open, save
from ._commands import Prediction, assimilate, doctor, export, predict, render, simulate, train
from ._equations import evolve, map_blocks
from ._errors import Error, InputError, Suspended
from ._jobs import Result, configure
from ._library import version
from ._loader import Loader
from ._offload import Offload, offload

__all__ = [
    "Array",
    "Error",
    "InputError",
    "Loader",
    "Offload",
    "Prediction",
    "Result",
    "Suspended",
    "asarray",
    "assimilate",
    "concat",
    "configure",
    "doctor",
    "evolve",
    "export",
    "map_blocks",
    "offload",
    "open",
    "predict",
    "render",
    "save",
    "simulate",
    "train",
    "version",
]
