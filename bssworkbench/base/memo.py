"""Remembering what an immutable value has computed."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

R = TypeVar("R")


class remembered(Generic[R]):
    """`functools.cached_property` without the lock that, in Python 3.11, all instances share."""

    def __init__(self, function: Callable[[Any], R]) -> None:
        self.function = function
        self.__doc__ = function.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> R:
        value = instance.__dict__[self.function.__name__] = self.function(instance)
        return value
