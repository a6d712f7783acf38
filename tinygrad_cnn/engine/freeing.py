"""Lets Pyodide, the Python that runs in a browser, free a long chain of objects.

Freeing a node frees its parent, which frees its own parent, one call inside another. Elsewhere
Python breaks off such a descent by itself. In a browser it cannot see the stack fill up.
"""

import sys
from collections import deque
from typing import Any, TypeVar

Class = TypeVar("Class", bound=type[Any])

_waiting: deque[list[Any]] = deque()  # the fields of objects that have gone


def freed_in_a_loop(cls: Class) -> Class:
    """Mark a class with `__slots__` whose objects form chains. Only Pyodide is affected."""
    if sys.platform == "emscripten":
        cls.__del__ = _hand_over_fields
    return cls


def _hand_over_fields(self: Any) -> None:
    """Put the fields in the queue. The first object of a chain then empties the queue."""
    first = not _waiting
    names = [name for name in self.__slots__ if name != "__weakref__" and hasattr(self, name)]
    _waiting.append([getattr(self, name) for name in names])
    try:
        for name in names:
            delattr(self, name)
        while first and _waiting:
            _waiting[0].clear()  # Objects that this frees come here, and only join the queue.
            _waiting.popleft()
    finally:
        if first:  # After Ctrl-C too, or no later object would count as the first.
            _waiting.clear()
