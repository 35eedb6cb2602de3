"""The reductions of lazy arrays, and of their groups, windows and weights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from numpy.lib.mixins import NDArrayOperatorsMixin

if TYPE_CHECKING:
    from ._array import Array

Axes = int | str | Sequence[int | str] | None


def _reduction(name: str, doc: str | None = None) -> Any:
    def reduce(self: Reductions, axis: Axes = None, **settings: object) -> Array:
        return self._apply(name, axis=axis, **settings)

    reduce.__name__, reduce.__doc__ = name, doc
    return reduce


class Reductions:
    """Each takes axes by number or by name, also as `dim=`, and the settings `keepdims`, `skipna`, `ddof` and
    `min_count` where they apply. NaN spreads, unless the name begins with "nan" or `skipna` is true.
    """

    def _apply(self, function: str, /, *others: Any, **settings: object) -> Array:
        raise NotImplementedError

    sum, nansum = _reduction("sum"), _reduction("nansum")
    mean, nanmean = _reduction("mean"), _reduction("nanmean")
    var, nanvar = _reduction("var"), _reduction("nanvar")
    std, nanstd = _reduction("std"), _reduction("nanstd")
    min, nanmin = _reduction("min"), _reduction("nanmin")
    max, nanmax = _reduction("max"), _reduction("nanmax")
    median, nanmedian = _reduction("median"), _reduction("nanmedian")
    any, all = _reduction("any"), _reduction("all")
    count = _reduction("count", "Of the values that are not NaN.")

    def quantile(self, q: Any, axis: Axes = None, **settings: object) -> Array:
        """Exact, with NumPy's linear method. Several `q` make an axis called "quantile"."""
        return self._apply("quantile", q=q, axis=axis, **settings)

    def nanquantile(self, q: Any, axis: Axes = None, **settings: object) -> Array:
        return self._apply("nanquantile", q=q, axis=axis, **settings)


class Grouped(Reductions, NDArrayOperatorsMixin):
    """What `groupby`, `resample`, `rolling` and `weighted` give. A reduction makes an array of it, and so does
    arithmetic between groups and such a result.
    """

    def __init__(self, waiting: Array) -> None:
        self._waiting = waiting

    def _apply(self, function: str, /, *others: Any, **settings: object) -> Array:
        return self._waiting._apply(function, *others, **settings)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        arrays = [one._waiting if isinstance(one, Grouped) else one for one in inputs]
        keywords.pop("out", None)  # `groups -= mean` makes a new array.
        return self._waiting.__array_ufunc__(ufunc, method, *arrays, **keywords)


class DateParts:
    """What `a.time.dt` gives."""

    def __init__(self, array: Array, dates: str) -> None:
        self._array, self._dates = array, dates

    @property
    def season(self) -> Seasons:
        return Seasons(self._array, self._dates)

    def __getattr__(self, part: str) -> Array:
        if part.startswith("_"):
            raise AttributeError(part)
        return self._array[f"{self._dates}.{part}"]


class Seasons:
    """What `a.time.dt.season` gives. It is compared with "DJF", "MAM", "JJA" or "SON"."""

    def __init__(self, array: Array, dates: str) -> None:
        self._array, self._dates = array, dates

    def isin(self, seasons: str | Sequence[str]) -> Array:
        return self._array._apply("in_season", dates=self._dates, seasons=seasons)

    def __array__(self, *_: object, **__: object) -> Any:
        raise TypeError("a season is a text, which no lazy array holds; use its ==, != or isin")

    def __eq__(self, season: Any) -> Any:
        return self.isin([season])

    def __ne__(self, season: Any) -> Any:
        return ~self.isin([season])


class Fit:
    """What `polyfit` gives: the slope and the intercept, along an axis called "degree"."""

    def __init__(self, coefficients: Array) -> None:
        self.polyfit_coefficients = coefficients

    def __getitem__(self, name: str) -> Array:
        return {"polyfit_coefficients": self.polyfit_coefficients}[name]
