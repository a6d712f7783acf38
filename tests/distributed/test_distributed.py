import sys
from pathlib import Path

import pytest

import tinygrad_cnn.distributed as dist
from tests.distributed.support import launch
from tinygrad_cnn.errors import InputError

PROGRAMS = Path(__file__).with_name("programs.py")
ON_ANY_NUMBER = [
    "collectives",
    "any_strides",
    "a_second_group",
    "halves_equal_the_whole",
    "unused_parameters",
    "accumulation",
]
ON_SEVERAL = [
    "refusals",
    "disagreements",
    "cores_are_shared",
    "buffers_follow_rank_0",
    "one_all_reduce_a_backward",
    "one_rank_may_work_alone",
]


@pytest.mark.parametrize("ranks", [None, 2, 3])
def test_programs(ranks):
    names, size = ON_ANY_NUMBER + (ON_SEVERAL if ranks else []), ranks or 1
    status, output = launch(ranks, PROGRAMS, *names)
    assert status == 0, output
    for name in names:
        assert all(f"{name} passed on {rank} of {size}" in output for rank in range(size))


def failed(ranks):
    return [f"Rank {rank} of {ranks} failed" for rank in range(ranks)]


@pytest.mark.parametrize(
    ("ranks", "name", "messages"),
    [
        (2, "raises", ["Rank 1 of 2 failed", "ZeroDivisionError"]),
        (2, "exits", ["no data on this rank", "rank 1: has ended"]),
        (3, "has_fewer_batches", ["rank 1: has ended", "same number of batches", *failed(3)]),
        (2, "leaves_and_lives_on", ["rank 1: has ended, or called destroy_", *failed(2)]),
        (2, "reaches_the_barrier_early", ["rank 0: barrier", "rank 1: all_reduce", *failed(2)]),
        (2, "skips_a_broadcast", ["rank 1: has ended"]),
    ],
)
def test_trouble_on_one_rank_ends_the_job(ranks, name, messages):
    status, output = launch(ranks, PROGRAMS, name, seconds=60)
    assert status != 0
    assert all(message in output for message in messages), output


def test_an_exception_before_a_rank_has_joined_ends_the_job():
    program = (
        "import os, tinygrad_cnn.distributed as dist; "
        "1 / (int(os.environ.get('PMI_RANK') or os.environ['OMPI_COMM_WORLD_RANK']) - 1); "
        "dist.init_process_group()"
    )
    status, output = launch(2, "-c", program, seconds=60)
    assert status != 0 and "ZeroDivisionError" in output


def test_a_rank_may_end_without_leaving_the_group():
    program = (
        "import tinygrad_cnn.distributed as dist; dist.init_process_group(); "
        "dist.get_rank() or dist.destroy_process_group()"
    )
    assert launch(2, "-c", program, seconds=60) == (0, "")


def test_a_foreign_launcher_is_refused():
    status, output = launch(None, PROGRAMS, WORLD_SIZE="2")
    assert status != 0 and "2 processes were started, but MPI finds one" in output


def test_without_the_extra_the_message_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[mpi\]"'):
        dist.init_process_group()
    assert not dist.is_initialized()


def test_there_is_no_rank_before_the_group():
    with pytest.raises(InputError, match="init_process_group"):
        dist.get_rank()
