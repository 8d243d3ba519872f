"""Importing one module as soon as the user has imported another, which may be slow to import or not installed."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def import_after(awaited: str, follower: str) -> None:
    """Import `follower` now if `awaited` has been imported, or else at the end of that import."""
    if sys.modules.get(awaited):
        import_module(follower)
    else:
        sys.meta_path.insert(0, _Finder(awaited, follower))


@dataclass(eq=False)
class _Finder:
    awaited: str
    follower: str

    def find_spec(self, name: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name == self.awaited:
            for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
                if spec := finder.find_spec(name, path, target):
                    spec.loader = _Loader(spec.loader, self.follower)  # type: ignore[assignment]
                    return spec
        return None


class _Loader:
    """A module's own loader, with one more import after it."""

    def __init__(self, loader: Any, follower: str) -> None:
        self._loader, self._follower = loader, follower

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        import_module(self._follower)
