"""Several processes that train one model, on MPI: `mpiexec -n 4 python train.py`.

Each process is a rank. `all_reduce`, `broadcast` and `barrier` are collectives: every rank must
call them, in the same order. When ranks disagree, plain MPI waits for ever or delivers garbage. So
here they first compare their calls (`_Job.agree`), and an uncaught exception ends the whole job.
"""

import atexit
import enum
import importlib.util
import io
import os
import signal
import sys
import time
from contextlib import redirect_stderr
from typing import Any

import numpy as np

from tinygrad_cnn.compat import rpc as rpc
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels import options
from tinygrad_cnn.kernels.arrays import Array, array_module
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.tensors.arguments import checked_tensor
from tinygrad_cnn.tensors.devices import on_host

INSTALL = (
    'Training on MPI needs the extra `mpi`: in the project folder, run pip install ".[mpi]". '
    "If the machine has no MPI of its own, also run pip install mpich (on Windows: impi-rt)."
)
# Where MPICH's mpiexec, Open MPI's and torchrun tell a process how many were started.
LAUNCHED = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "WORLD_SIZE")


class ReduceOp(enum.Enum):
    """How `all_reduce` combines the ranks' values."""

    SUM, AVG, PRODUCT, MIN, MAX = "SUM", "AVG", "PROD", "MIN", "MAX"


class _Job:
    """This rank's connection to the others. It lasts until the process ends."""

    def __init__(self) -> None:
        try:
            from mpi4py import MPI
            from threadpoolctl import ThreadpoolController
        except (ImportError, RuntimeError) as error:  # RuntimeError: mpi4py finds no MPI library
            raise ImportError(INSTALL) from error
        self.mpi = MPI
        self.world = MPI.COMM_WORLD.Dup()  # our own channel, apart from the user's messages
        self.rank, self.size = self.world.rank, self.world.size
        self.in_group = False  # whether the other ranks expect this one
        if self.size == 1:
            if _launched() > 1:  # each would train alone, and believe itself rank 0
                raise RuntimeError(
                    f"{_launched()} processes were started, but MPI finds one. Start the job with "
                    "the mpiexec of the MPI library that mpi4py loads"
                )
            return

        atexit.register(self._end)
        sys.excepthook = _end_job
        share = self._share_of_cores()  # a collective, so every rank asks
        if options.settings.threads is None:
            options.set_num_threads(min(options.get_num_threads(), share))
        for blas in ThreadpoolController().select(user_api="blas").lib_controllers:
            blas.set_num_threads(min(blas.num_threads, options.get_num_threads()))

    def _share_of_cores(self) -> int:
        """This rank's cores, divided among the ranks on this machine that may also use them."""
        cores = options.usable_cpus()
        machine = self.world.Split_type(self.mpi.COMM_TYPE_SHARED)
        sharers = sum(not cores.isdisjoint(theirs) for theirs in machine.allgather(cores))
        return max(1, len(cores) // sharers)

    def agree(self, call: str) -> None:
        """Tell every rank what this one is about to do. If they differ, each of them raises."""
        ranks: dict[str, list[int]] = {}
        for rank, theirs in enumerate(self.world.allgather(call)):
            ranks.setdefault(theirs, []).append(rank)
        if len(ranks) > 1:
            lines = "".join(f"  rank {', '.join(map(str, r))}: {c}\n" for c, r in ranks.items())
            raise InputError(
                f"the ranks disagree about what comes next:\n{lines}Every rank must make the same "
                "all_reduce, broadcast, barrier and backward() calls, on the same shapes and "
                "dtypes. Give each the same number of batches, as DistributedSampler does"
            )

    def leave(self) -> None:
        """Leave the group, once. Ranks may do so by `destroy_process_group` or just by ending."""
        if self.in_group:
            self.in_group = False
            self.agree("has ended, or called destroy_process_group")

    def _end(self) -> None:
        try:
            if not self.mpi.Is_finalized():
                self.leave()
                self.agree("is ending")  # another rank may have joined a new group
        except InputError:
            _end_job(*sys.exc_info())


def _launched() -> int:
    """How many processes the launcher says that it started."""
    return max(int(os.environ.get(name) or 1) for name in LAUNCHED)


def _end_job(*exception: Any) -> None:
    """Show an uncaught exception, and take the other ranks down with this one."""
    try:
        with redirect_stderr(io.StringIO()) as report:
            if _job:
                print(f"Rank {_job.rank} of {_job.size} failed:", file=report)
            _show_exception(*exception)
        sys.stderr.write(report.getvalue())  # in one piece, or the ranks' lines would mix
        sys.stderr.flush()
        sys.stdout.flush()
        time.sleep(1)  # mpiexec drops what output it has not passed on by the time of an abort
    finally:
        if _job:
            _job.mpi.COMM_WORLD.Abort(1)
        # The others are waiting for this rank to join. mpiexec heeds a signal, not an exit status.
        signal.raise_signal(signal.SIGTERM)


_job: _Job | None = None
_initialized = False
_show_exception = sys.excepthook
if _launched() > 1:  # already now, since a rank may fail before it joins
    sys.excepthook = _end_job


def _joined() -> _Job:
    if _job is None or not _initialized:
        raise InputError("there is no process group; call distributed.init_process_group() first")
    return _job


def is_available() -> bool:
    """Whether mpi4py is installed."""
    return importlib.util.find_spec("mpi4py") is not None


def is_initialized() -> bool:
    """Whether this process is in the group."""
    return _initialized


def init_process_group(backend: str | None = None) -> None:
    """Join the ranks that `mpiexec` started. Without `mpiexec`, this is rank 0 of 1.

    Ranks on one machine divide its cores, unless `set_num_threads` has already been called.
    """
    global _job, _initialized
    if backend not in (None, "mpi"):
        raise InputError(f'the only backend is "mpi", not {backend!r}; start the job with mpiexec')
    if _initialized:
        raise InputError("init_process_group has already been called")
    _job = _job or _Job()
    _job.leave()  # if an exception kept `destroy_process_group` from doing so
    _job.in_group = _initialized = True


def destroy_process_group() -> None:
    """Leave the group, together with the other ranks. It is safe in a `finally` block."""
    global _initialized
    job, _initialized = _joined(), False
    if sys.exception() is None:  # else waiting for the others would delay the traceback
        job.leave()


def get_rank() -> int:
    """This process's number, from 0 to `get_world_size() - 1`."""
    return _joined().rank


def get_world_size() -> int:
    """The number of ranks."""
    return _joined().size


def all_reduce(tensor: Tensor, op: ReduceOp = ReduceOp.SUM) -> None:
    """Replace `tensor`, on every rank, by the ranks' sum (or other `op`). It is not recorded."""
    job, array = _joined(), checked_tensor("all_reduce", tensor).writable_array()
    if not isinstance(op, ReduceOp):
        raise InputError(f"all_reduce takes an op such as ReduceOp.SUM; got {op!r}")
    if op is ReduceOp.AVG and not tensor.is_floating_point():
        raise InputError(f"ReduceOp.AVG needs floating point but got {tensor.dtype}; use .float()")
    # MPI has no arithmetic on these two types.
    dtype = {"bool": np.int32, "float16": np.float32}.get(array.dtype.name, array.dtype)
    values = np.asarray(on_host(array), dtype, order="C")
    combine = job.mpi.SUM if op is ReduceOp.AVG else getattr(job.mpi, op.value)
    job.agree(f"all_reduce with {op.name} of {array.dtype} {array.shape}")
    job.world.Allreduce(job.mpi.IN_PLACE, values, combine)
    if op is ReduceOp.AVG:
        values /= job.size
    _write_back(array, values)


def broadcast(tensor: Tensor, src: int = 0) -> None:
    """Replace `tensor`, on every rank, by rank `src`'s. It is not recorded."""
    job, array = _joined(), checked_tensor("broadcast", tensor).writable_array()
    if src not in range(job.size):
        raise InputError(f"broadcast's src must be a rank from 0 to {job.size - 1}; got {src!r}")
    values = np.asarray(on_host(array), order="C")
    job.agree(f"broadcast from rank {int(src)} of {array.dtype} {array.shape}")
    job.world.Bcast(values.reshape(-1).view(np.uint8), int(src))
    _write_back(array, values)


def barrier() -> None:
    """Wait until every rank has come this far."""
    _joined().agree("barrier")  # which returns only when it has heard from every rank


def _write_back(array: Array, values: Array) -> None:
    """MPI worked on a copy if the array is strided or on a GPU."""
    if values is not array:
        array[...] = array_module(array).asarray(values)
