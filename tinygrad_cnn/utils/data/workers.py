"""The threads behind `num_workers`. They change when work is done, and never its result.

A job is a function of this package that draws no random numbers, with its arguments. The thread
that wants a result runs the job itself if no worker has begun it, or if it failed. So errors are
raised where they would be without workers, and nothing depends on a worker ever starting.

A worker ends as soon as it finds nothing to do, so an epoch that is left half-way holds no thread.
"""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, TypeAlias

Call: TypeAlias = tuple[Any, ...]  # A function, then its arguments.

PIXELS_AHEAD = 2**26  # Decoded photos that wait for their turn; Pillow takes 4 bytes for a pixel.
LEAST_PIXELS = 128**2  # Smaller photos spend their time in Python, where threads only take turns.


class Job:
    """A call that is made once, by whichever thread comes first."""

    def __init__(self, call: Call) -> None:
        self.call: Call | None = call  # None once it is done.
        self.value: Any = None
        self.lock = threading.Lock()

    def result(self) -> Any:
        """Make the call, or wait for the thread that is making it."""
        with self.lock:
            if self.call:
                function, *arguments = self.call
                self.value, self.call = function(*arguments), None
        return self.value


class Workers:
    """Up to `count` threads for one epoch. They put this batch's jobs before later ones' photos."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.threads: set[threading.Thread] = set()
        self.urgent: deque[Job] = deque()
        self.ahead: deque[Job] = deque()  # The photos that no thread has begun.
        self.untaken: set[Job] = set()  # Those, and the ones that are begun or ready.
        self.current: dict[Call, Job] = {}  # The photos of the batch that is being made.
        self.largest = 0  # The pixels of the largest photo so far.

    def expect(self, calls: Iterable[Call]) -> dict[Call, Job]:
        """Start to decode the photos of one more batch, and return their jobs."""
        photos = {call: Job(call) for call in calls}
        self.untaken.update(photos.values())
        self.ahead.extend(photos.values())
        self._wake()
        return photos

    def serve(self, photos: dict[Call, Job], make_batch: Callable[[], Any]) -> Any:
        """Return `make_batch()`, during which `prefetched` and `started` use these workers."""
        self.current, outer = photos, _serving.get()
        try:
            _serving.set(self)
            return make_batch()
        except BaseException:  # A notebook keeps the traceback, and so the epoch, alive.
            self.stop()
            raise
        finally:
            _serving.set(outer)
            while photos:
                self._forget(photos.popitem()[1])

    def take(self, call: Call) -> Any:
        """Return the photo that `call` decodes. Each is handed out once, as it may be edited."""
        job = self.current.pop(call, None) or Job(call)
        self._forget(job)
        self._wake()
        return self._measured(job.result())

    def start(self, job: Job) -> None:
        """Have `job` done before any further photo is decoded."""
        self.urgent.append(job)
        self._wake()

    def are_useful(self) -> bool:
        """Whether threads can start, and the photos are large enough to gain from them."""
        return self.count > 0 and self.largest >= LEAST_PIXELS

    def stop(self) -> None:
        """Drop the jobs that have not begun, and wait for the others."""
        self.urgent.clear()
        self.ahead.clear()
        self.untaken.clear()
        for thread in self.threads.copy():
            if thread is not threading.current_thread():  # The garbage collector runs on any.
                thread.join()

    def _forget(self, job: Job) -> None:
        with contextlib.suppress(ValueError):
            self.ahead.remove(job)
        self.untaken.discard(job)

    def _measured(self, photo: Any) -> Any:
        self.largest = max(self.largest, photo.width * photo.height)
        return photo

    def _wake(self) -> None:
        while self.are_useful() and self._queue() and (alive := self._alive()) < self.count:
            thread = threading.Thread(target=self._work, name="DataLoader worker", daemon=True)
            try:
                thread.start()
                self.threads.add(thread)
            except RuntimeError:  # A browser has no threads.
                self.count = alive

    def _alive(self) -> int:
        return sum(thread.is_alive() for thread in self.threads.copy())

    def _queue(self) -> deque[Job]:
        begun = len(self.untaken) - len(self.ahead)
        return self.urgent if self.urgent or begun * self.largest > PIXELS_AHEAD else self.ahead

    def _work(self) -> None:
        # Freeing a Thread runs a callback, which on the main thread could swallow a Ctrl-C.
        self.threads -= {thread for thread in self.threads.copy() if not thread.is_alive()}
        while queue := self._queue():
            with contextlib.suppress(Exception):
                value = queue.popleft().result()
                if queue is self.ahead:
                    self._measured(value)


_serving: ContextVar[Workers | None] = ContextVar("workers", default=None)


def prefetched(decode: Callable[[Any], Any], path: Any) -> Any:
    """Return `decode(path)`, which a worker may have ready."""
    workers = _serving.get()
    return workers.take((decode, path)) if workers else decode(path)


def started(*call: Any) -> Job:
    """Hand a call to the workers or, if there are none, make it now."""
    job = Job(call)
    if (workers := _serving.get()) and workers.are_useful():
        workers.start(job)
    else:
        job.result()
    return job


def get_worker_info() -> None:
    """Return None, as PyTorch does in the main process: your own code never runs on a worker."""
