import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tinygrad_cnn.kernels import elementwise, options
from tinygrad_cnn.kernels.fused.runtime import threads
from tinygrad_cnn.kernels.fused.runtime.native import fetch_add, give_way, read
from tinygrad_cnn.kernels.fused.runtime.threads import parallel


@parallel
def visit(task, visits, company, failing):
    """Count a visit, then wait (not for ever) until `company` tasks have begun."""
    fetch_add(visits, task + 1, 1)
    fetch_add(visits, 0, 1)
    for _ in range(20_000_000):
        if read(visits, 0) >= company:
            break
        give_way()
    if task == failing or read(visits, 0) < company:
        raise ValueError


def each_runs_once(count, company=0, failing=-1):
    visits = np.zeros(count + 1, np.int64)
    visit(count, visits, company, failing)
    return visits.tolist() == [count] + [1] * count


def helpers():
    return [thread for thread in threading.enumerate() if thread.name == "tinygrad_cnn"]


@pytest.fixture(autouse=True)
def default_threads(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(options.settings, "threads", None)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_the_threads_that_were_asked_for_share_the_tasks(count):
    options.set_num_threads(count)
    assert all(each_runs_once(tasks) for tasks in [0, 1, 2, 3, 7, 1000] * 50)
    assert len(helpers()) == count - 1
    assert each_runs_once(count, company=count)


def test_idle_helpers_go_to_sleep_and_wake_again():
    options.set_num_threads(2)
    assert each_runs_once(2, company=2)
    deadline = time.monotonic() + 60
    while threads._pool.board[threads.AWAKE]:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert each_runs_once(2, company=2)


@pytest.mark.parametrize(("count", "failing"), [(1, 0), (50, 0), (50, 49)])
def test_a_failing_task_raises_and_leaves_the_pool_working(count, failing):
    with pytest.raises(MemoryError, match="a task of a fused kernel failed"):
        each_runs_once(count, failing=failing)
    assert each_runs_once(count)


def test_several_python_threads_get_their_own_results():
    def work(seed):
        x = np.random.default_rng(seed).standard_normal(40_000, np.float32)
        expected = np.maximum(x, 0)
        for turn in range(200):
            if turn % 50 == seed:
                options.set_num_threads(1 + seed)
            assert np.array_equal(elementwise.relu(x), expected)
            assert each_runs_once(9)

    with ThreadPoolExecutor(4) as executor:
        list(executor.map(work, range(4)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_parent_and_child_both_have_helpers_after_a_fork():
    options.set_num_threads(2)
    assert each_runs_once(2, company=2)
    child = os.fork()
    if child == 0:
        worked = False
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            worked = each_runs_once(2, company=2)
        finally:
            os._exit(0 if worked else 1)
    assert each_runs_once(2, company=2)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no affinity")
def test_the_pool_follows_the_affinity():
    cpus = os.sched_getaffinity(0)
    try:
        for allowed in cpus, {min(cpus)}, cpus:
            os.sched_setaffinity(0, allowed)
            assert all(each_runs_once(4) for _ in range(threads.RECHECK + 1))
            masks = [os.sched_getaffinity(helper.native_id) for helper in helpers()]
            assert masks == [allowed] * (options.get_num_threads() - 1)
    finally:
        os.sched_setaffinity(0, cpus)


def test_ctrl_c_stops_a_loop_of_kernels_and_leaves_the_pool_working():
    options.set_num_threads(2)
    assert each_runs_once(2)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    deadline = time.monotonic() + 60
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.02, signal.raise_signal, [signal.SIGINT]).start()
            # In Python 3.13, Ctrl-C at the end of a `while` loop gets past the enclosing blocks.
            for _ in iter(lambda: time.monotonic() < deadline, False):
                each_runs_once(100)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert each_runs_once(2, company=2)
