"""An input that nobody will read again is *spare*: a fused kernel may write its result over it.

That pass touches half as much memory as one that fills a new array. Definitions never do this.
"""

import threading
from collections.abc import Callable
from typing import Any

from tinygrad_cnn.kernels.arrays import Array

ONE_HOLDER = 2  # what `sys.getrefcount` says of an object that only one list or attribute holds


class Offer(threading.local):
    """The spare input of the call that this thread is making, if it has one."""

    array: Array | None = None


offer = Offer()


def offering(array: Array, function: Callable[..., Any], *args: Any) -> Any:
    """Call `function`, which passes `array` to one kernel and makes no other use of it."""
    offer.array = array
    try:
        return function(*args)
    finally:
        offer.array = None
