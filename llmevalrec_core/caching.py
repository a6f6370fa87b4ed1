"""For the objects that all tasks of a process share."""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any


class locked_cached_property[T](cached_property[T]):
    """Threads that ask at once wait for the first. With a plain `cached_property`, each would compute its own."""

    def __init__(self, function: Callable[[Any], T]) -> None:
        super().__init__(function)
        self._lock = threading.RLock()

    if not TYPE_CHECKING:  # To a type checker, it is a `cached_property`.

        def __get__(self, instance, owner=None):
            with self._lock:
                return super().__get__(instance, owner)
