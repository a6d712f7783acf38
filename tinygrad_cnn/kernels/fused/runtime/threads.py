"""The one thread pool. `@parallel` spreads a kernel's tasks over it.

A training step launches dozens of kernels that take tens of microseconds each, which is also what
waking a thread costs. So the caller (the leader) pins its job on a board of atomic counters, and
helpers that have just had work watch that board for a moment, in compiled code, before they sleep.

The leader works too, and never waits for a helper that has not taken a task: with helpers asleep,
crowded out by another process or busy with another Python thread's job, it does everything itself.
"""

from __future__ import annotations

import atexit
import itertools
import math
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from numba import types

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.fused.runtime.compiler import compiled, inlined, shared
from tinygrad_cnn.kernels.fused.runtime.native import binder, call, fetch_add, give_way, pause, read
from tinygrad_cnn.kernels.loading import uninterrupted
from tinygrad_cnn.kernels.options import get_num_threads, settings, usable_cpus

# Places on the board. Counters that different threads write lie on different cache lines.
LINE = 16
THREADS, AWAKE, STOP = 0, 1, 2  # the pool
LEADERS = LINE  # callers that want the board; the first one has it
JOB, ENTRY, ARGUMENTS, COUNT, FAILURES = range(2 * LINE, 2 * LINE + 5)  # JOB is odd while open
INSIDE = 3 * LINE  # helpers that may be reading the job
TAKEN = 4 * LINE  # then a line for each thread: the tasks taken from its share

PATIENCE = 2**15  # looks at an empty board before a helper sleeps: up to about a millisecond
COURTESY = 2**10  # looks between offers of the processor to other threads
RECHECK = 100  # jobs between looks at the CPU affinity, while no helper needs waking
TASK_ELEMENTS = 8192  # floats that a task should touch, for taking it to cost next to nothing
STRIPE = 4096  # floats in a row that let the processor fetch ahead ...
SHORTEST_HALVED = 2048  # ... though a plane of so many is still worth cutting in two
MOST_TASKS = 64


def parallel(body: Callable[..., None]) -> Callable[..., None]:
    """Turn `body(task, *args)` into `run(count, *args)`, which does tasks 0 to count - 1.

    Tasks run in any order and at once, so each must write only its own part of the output. Keep
    the order of every sum independent of the number of threads, and results repeat to the bit.
    """
    bind = binder(body)

    def launch(board: Array, count: int, *args: Any) -> None:
        entry, arguments = bind(args)
        _lead(board, entry, arguments, count)

    launch.__qualname__ = f"{body.__module__}.{body.__qualname__}"  # names its machine code
    compiled_launch = compiled(launch, source=body)

    def run(count: int, *args: Any) -> None:
        _pool.run(compiled_launch, count, args)

    return run


Record = Any  # one of these, in compiled code


def record(*fields: str) -> np.dtype[np.void]:
    """A record of whole numbers, such as a task, which compiled code reads by name."""
    return np.dtype([(field, np.intp) for field in fields], align=True)


def cut(items: int, elements_each: int = 1) -> tuple[int, int]:
    """Group `items` into tasks. Return the number of tasks, and of items in each but the last."""
    each = max(1, TASK_ELEMENTS // elements_each)
    return -(-items // each), each


@inlined
def own(task: int, each: int, items: int) -> range:
    """The items that `cut` gave to `task`."""
    return range(task * each, min((task + 1) * each, items))


def cuts(size: int, parts: int, unit: int = 1) -> list[tuple[int, int]]:
    """Cut range(size) into at most `parts` even ranges that start at multiples of `unit`."""
    units = math.ceil(size / unit)
    parts = max(1, min(parts, units))
    return list(itertools.pairwise(min(size, units * i // parts * unit) for i in range(parts + 1)))


@lru_cache(maxsize=1024)
def stripes(planes: int, items: int, elements_each: int = 1, repeats: int = 1) -> tuple[int, Array]:
    """Cut `planes` of `items` into tasks (stripe, first plane, end plane, first item, end item).

    A stripe is the same rows of every plane. The tasks go stripe by stripe, as a convolution's
    do, so a thread keeps its part of the images from one layer to the next. Where cores share no
    cache, reading what another has written takes several times as long. `repeats` is how
    many such arrays each task passes over.
    """
    length = items * elements_each
    wanted = min(MOST_TASKS, repeats * planes * length // TASK_ELEMENTS)
    count = min(wanted, max(2, length // STRIPE)) if length >= SHORTEST_HALVED else 1
    ranges = cuts(items, 2 ** int(math.log2(max(1, count))), math.ceil(LINE / elements_each))
    groups = cuts(planes, wanted // len(ranges))
    tasks = [(stripe, *group, *span) for stripe, span in enumerate(ranges) for group in groups]
    return len(tasks), np.array(tasks, np.intp)


def pool_size() -> int:
    """`get_num_threads()`, without asking the system again while the pool runs."""
    running = _pool.cpus and _pool.asked == settings.threads
    return len(_pool.helpers) + 1 if running else get_num_threads()


@inlined
def _wait(looks: int) -> int:
    """Let a moment pass, and count one more look. Most such moments need no call to the system."""
    if (looks + 1) % COURTESY:
        pause()
    else:
        give_way()
    return looks + 1


@inlined
def _work(board: Array, thread: int) -> None:
    """Do this thread's share of the tasks, then whatever is left of the others'.

    Shares are runs of neighbouring tasks, so a thread tends to read what it wrote a kernel ago.
    """
    threads, count = board[THREADS], board[COUNT]
    for turn in range(threads):
        share = (thread + turn) % threads
        first, end = count * share // threads, count * (share + 1) // threads
        while True:
            task = first + fetch_add(board, TAKEN + share * LINE, 1)
            if task >= end:
                break
            if call(board[ENTRY], task, board[ARGUMENTS]):
                fetch_add(board, FAILURES, 1)


@shared(types.int64[::1], types.int64, types.int64, types.int64)
def _lead(board: Array, entry: int, arguments: int, count: int) -> None:
    """Get `count` tasks done."""
    failures = looks = 0
    if fetch_add(board, LEADERS, 1) > 0 or count < 2:
        fetch_add(board, LEADERS, -1)
        for task in range(count):
            failures += call(entry, task, arguments)
    else:
        board[ENTRY], board[ARGUMENTS], board[COUNT], board[FAILURES] = entry, arguments, count, 0
        for share in range(board[THREADS]):
            board[TAKEN + share * LINE] = 0
        fetch_add(board, JOB, 1)
        _work(board, 0)
        fetch_add(board, JOB, 1)
        while read(board, INSIDE):
            looks = _wait(looks)
        failures = board[FAILURES]
        fetch_add(board, LEADERS, -1)
    if failures:
        raise MemoryError("a task of a fused kernel failed, most likely for want of memory")


@compiled
def _help(board: Array, thread: int) -> None:
    """Join each job that appears, until none has for a while."""
    fetch_add(board, AWAKE, 1)
    finished = idle = 0
    while idle < PATIENCE and not read(board, STOP):
        job = read(board, JOB)
        if job % 2 and job != finished:
            fetch_add(board, INSIDE, 1)
            if read(board, JOB) == job:  # Still open, so its leader will wait for this thread.
                _work(board, thread)
            fetch_add(board, INSIDE, -1)
            finished, idle = job, 0
        else:
            idle = _wait(idle)
    fetch_add(board, AWAKE, -1)


class Pool:
    """The helper threads and their board. They start with the first job of several tasks."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.helpers: list[tuple[threading.Thread, threading.Lock]] = []  # each with its alarm
        self.board = _new_board(1)
        self.asked = settings.threads  # what the helpers were started for: set_num_threads
        self.cpus: set[int] = set()  # and the affinity, which they inherit
        self.unchecked = 0  # counts down from RECHECK

    def run(self, launch: Callable[..., None], count: int, args: tuple[Any, ...]) -> None:
        """Wake helpers for `count` tasks, and lead the job."""
        self.unchecked -= 1
        if count > 1 and (
            self.unchecked < 0
            or self.asked != settings.threads
            or self.board.item(AWAKE) < min(count - 1, len(self.helpers))
        ):
            with self.lock:
                if (self.asked, self.cpus) != (settings.threads, usable_cpus()):
                    with uninterrupted():
                        self._start()
                self.unchecked = RECHECK
                for _, alarm in self.helpers[: count - 1]:
                    _ring(alarm)
        launch(self.board, count, *args)

    def stop(self) -> None:
        """End the helpers. A job in progress is finished by its leader."""
        with self.lock:
            self._stop()

    def _start(self) -> None:
        self._stop()
        _help(self.board, 0)  # It returns at once, but is compiled here, where a failure is caught.
        threads = get_num_threads()
        self.board = _new_board(threads)
        with suppress(RuntimeError):  # If the system allows no more threads, fewer will do.
            for index in range(1, threads):
                alarm = threading.Lock()
                helper = threading.Thread(
                    target=_serve, args=(self.board, index, alarm), name="tinygrad_cnn", daemon=True
                )
                helper.start()
                self.helpers.append((helper, alarm))
        self.asked, self.cpus = settings.threads, usable_cpus()

    def _stop(self) -> None:
        self.cpus, self.unchecked = set(), 0
        self.board[STOP] = 1
        while self.helpers:
            helper, alarm = self.helpers.pop()
            _ring(alarm)
            helper.join()


def _new_board(threads: int) -> Array:
    board = np.zeros(TAKEN + threads * LINE, np.int64)
    board[THREADS] = threads
    return board


def _serve(board: Array, thread: int, alarm: threading.Lock) -> None:
    while not board[STOP]:
        alarm.acquire()
        _help(board, thread)


def _ring(alarm: threading.Lock) -> None:
    with suppress(RuntimeError):  # It has been rung already.
        alarm.release()


_pool = Pool()
atexit.register(_pool.stop)
if hasattr(os, "register_at_fork"):
    # A child inherits no threads. Ending them first also spares it any lock that one might hold.
    os.register_at_fork(before=_pool.stop, after_in_child=_pool.__init__)  # type: ignore[misc]
