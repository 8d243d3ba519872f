"""Spare objects that take longer to build than a small call takes to run."""

from collections.abc import Hashable
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Spare = TypeVar("Spare")

_CAPACITY = 8


class Pool(Generic[Key, Spare]):
    """Keeps the few most recent. What a thread takes is that thread's alone."""

    def __init__(self) -> None:
        self._spares: dict[Key, Spare] = {}

    def take(self, key: Key) -> Spare | None:
        return self._spares.pop(key, None)

    def keep(self, key: Key, spare: Spare) -> None:
        self._spares[key] = spare
        if len(self._spares) > _CAPACITY:
            for old in list(self._spares)[:-_CAPACITY]:
                self._spares.pop(old, None)
