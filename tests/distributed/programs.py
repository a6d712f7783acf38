"""What the ranks run: `python programs.py NAME...`. Each function asserts for itself."""

import copy
import os
import sys
import time
from unittest import mock

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import tinygrad_cnn as tg
import tinygrad_cnn.distributed as dist
import tinygrad_cnn.nn.functional as F
from tinygrad_cnn import nn
from tinygrad_cnn.errors import GradientError, InputError
from tinygrad_cnn.kernels.options import usable_cpus
from tinygrad_cnn.nn.parallel import DistributedDataParallel
from tinygrad_cnn.utils.data import DataLoader, DistributedSampler, TensorDataset


def close(ours, expected):
    pairs = zip(ours, expected, strict=True)
    return all(tg.allclose(a, b, rtol=0, atol=1e-12) for a, b in pairs)


def same_everywhere(tensor):
    first = tensor.detach().clone()
    dist.broadcast(first, 0)
    return tg.equal(first, tensor)


def collectives():
    for op, combine in {"SUM": "sum", "PRODUCT": "prod", "MIN": "amin", "MAX": "amax"}.items():
        for dtype in (tg.float16, tg.float32, tg.float64, tg.int64, tg.uint8, tg.bool):
            every = tg.arange(SIZE * 6).view(SIZE, 2, 3).remainder(5).to(dtype)
            own = every[RANK].clone()
            dist.all_reduce(own, dist.ReduceOp[op])
            assert tg.equal(own, getattr(every, combine)(0).to(dtype)), (op, dtype)
    mean = tg.tensor(float(RANK))
    dist.all_reduce(mean, dist.ReduceOp.AVG)
    assert mean == (SIZE - 1) / 2

    grid = tg.full((2, 3), RANK + 1)
    dist.all_reduce(grid[:, 0])
    dist.broadcast(grid[:, 1], SIZE - 1)
    assert grid.tolist() == [[SIZE * (SIZE + 1) // 2, SIZE, RANK + 1]] * 2
    dist.barrier()


def any_strides():
    values = np.arange(24.0).reshape(2, 3, 4)
    memories = [np.empty((2, 3, 4)), np.empty((4, 3, 2)).T, np.empty((2, 6, 4))[::-1, ::2, ::-1]]
    for turn in range(3):  # the ranks' strides differ from each other too
        memory = memories[(RANK + turn) % 3]
        memory[...] = values + RANK
        dist.all_reduce(tg.wrap(memory), dist.ReduceOp.MAX)
        assert (memory == values + SIZE - 1).all()
        memory[...] = values * (RANK + 1)
        dist.broadcast(tg.wrap(memory), 0)
        assert (memory == values).all()

    layer = nn.Linear(3, 2, bias=False)
    start = tg.arange(6.0).view(2, 3) + RANK
    layer.weight = nn.Parameter(start.t().contiguous().t() if RANK else start)
    DistributedDataParallel(layer)(tg.arange(3.0) * (2 * RANK + 1)).sum().backward()
    assert layer.weight.tolist() == [[0, 1, 2], [3, 4, 5]]
    assert layer.weight.grad.tolist() == [[0, SIZE, 2 * SIZE]] * 2


def disagreements():
    """Each raises on every rank, before any data moves, so the job can go on."""
    x, ops = tg.ones(4), [dist.ReduceOp.SUM, dist.ReduceOp.MAX]
    odd = int(RANK == 1)
    for call, words in [
        (lambda: dist.all_reduce(x[odd:]), r"rank 1: all_reduce with SUM of float64 \(3,\)"),
        (lambda: dist.all_reduce(x.view(2, 2) if odd else x), r"rank 1: .*\(2, 2\)"),
        (lambda: dist.all_reduce(x.long() if odd else x), "rank 1: .*int64"),
        (lambda: dist.all_reduce(x.half() if odd else x.float()), "rank 1: .*float16"),
        (lambda: dist.all_reduce(x, ops[odd]), "rank 1: all_reduce with MAX"),
        (lambda: dist.broadcast(x, odd), "rank 1: broadcast from rank 1"),
        (lambda: dist.broadcast(x[odd:], 0), r"rank 1: broadcast .*\(3,\)"),
        (lambda: (dist.broadcast if odd else dist.all_reduce)(x), "rank 1: broadcast"),
        (dist.barrier if odd else lambda: dist.all_reduce(x), "rank 1: barrier"),
    ]:
        with pytest.raises(InputError, match=f"(?s)ranks disagree.*{words}"):
            call()
        assert x.tolist() == [1] * 4


def a_second_group():
    dist.destroy_process_group()
    dist.init_process_group()
    assert same_everywhere(tg.tensor(SIZE))


def refusals():
    for call, message in [
        (dist.init_process_group, "already"),
        (lambda: dist.init_process_group("nccl"), 'only backend is "mpi"'),
        (lambda: dist.broadcast(tg.ones(1), SIZE), "src"),
        (lambda: dist.all_reduce(tg.arange(2), dist.ReduceOp.AVG), "floating point"),
        (lambda: dist.all_reduce(tg.ones(1), "sum"), "ReduceOp.SUM"),
        (lambda: DistributedDataParallel(nn.LazyLinear(2)), "no weights yet"),
        (lambda: DistributedDataParallel(nn.Linear(2, 2 + RANK)), "models differ"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    with pytest.raises(GradientError, match="autograd.grad"):
        (DistributedDataParallel(nn.Linear(1, 1))(tg.ones(1)) ** 2).backward(create_graph=True)


def cores_are_shared():
    share = max(1, len(usable_cpus()) // SIZE)
    assert tg.get_num_threads() <= share
    assert all(pool["num_threads"] <= share for pool in threadpool_info())


def halves_equal_the_whole():
    layers = [nn.Conv2d(1, 3, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(18, 4)]
    model = DistributedDataParallel(nn.Sequential(*layers))
    alone = copy.deepcopy(model.module)
    optimizers = [tg.optim.SGD(m.parameters(), 0.1, momentum=0.9) for m in (model, alone)]
    start = alone[0].weight.clone()

    tg.manual_seed(0)
    data = TensorDataset(tg.randn(24 * SIZE, 1, 6, 8), tg.randint(4, (24 * SIZE,)))
    samplers = DistributedSampler(data), DistributedSampler(data, 1, 0)
    loaders = (
        DataLoader(data, 6, sampler=samplers[0]),
        DataLoader(data, 6 * SIZE, sampler=samplers[1]),
    )
    for epoch in range(5):  # of four steps each
        for sampler in samplers:
            sampler.set_epoch(epoch)
        for batches in zip(*loaders, strict=True):
            for net, optimizer, (x, y) in zip((model, alone), optimizers, batches, strict=True):
                optimizer.zero_grad()
                F.cross_entropy(net(x), y).backward()
                optimizer.step()
            assert close((p.grad for p in model.parameters()), (p.grad for p in alone.parameters()))
    assert close(model.parameters(), alone.parameters())
    assert all(map(same_everywhere, model.parameters()))
    assert not tg.allclose(alone[0].weight, start, atol=1e-2)


def buffers_follow_rank_0():
    norm = nn.BatchNorm1d(2)
    norm.running_mean += RANK + 1
    norm.num_batches_tracked += 2**60 + RANK
    model = DistributedDataParallel(norm)
    assert norm.running_mean.tolist() == [1, 1] and norm.num_batches_tracked == 2**60
    model(tg.randn(4, 2)).sum().backward()
    assert same_everywhere(norm.running_var) and (norm.running_var != 1).all()


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.weights = nn.ParameterList(nn.Parameter(tg.ones(())) for _ in range(SIZE + 1))

    def forward(self, x):
        self.on_the_side = self.weights[RANK] * x

    def gradients(self):
        return [None if w.grad is None else w.grad.item() for w in self.weights]


def unused_parameters():
    branches = Branches()
    DistributedDataParallel(branches)(tg.tensor(SIZE * (RANK + 1.0)))
    branches.on_the_side.backward()
    assert branches.gradients() == [*range(1, SIZE + 1), None]


def one_all_reduce_a_backward():
    model = DistributedDataParallel(nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1)))
    with mock.patch.object(dist, "all_reduce", wraps=dist.all_reduce) as all_reduce:
        (model(tg.randn(1)) + model(tg.randn(1))).backward()
    assert all_reduce.call_count == 1


def accumulation():
    model = DistributedDataParallel(nn.Linear(1, 1, bias=False))
    weight, x, mean = model.module.weight, tg.tensor([RANK * 2.0]), SIZE - 1
    with model.no_sync():
        model(x).backward()
    assert weight.grad == RANK * 2
    first, second = model(x), model(x)
    first.backward()
    assert weight.grad == 2 * mean
    second.backward()
    assert weight.grad == 3 * mean


def one_rank_may_work_alone():
    model = DistributedDataParallel(nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))).eval()
    if RANK == 0:
        with tg.no_grad():
            model(tg.ones(1, 2))
        tg.autograd.grad(model(tg.ones(1, 2)).sum(), model.parameters())
        model.module(tg.ones(1, 2)).sum().backward()
    dist.barrier()  # an error, if rank 0 has begun any other collective


def fail(how):
    model = DistributedDataParallel(nn.Linear(1, 1))
    if RANK == 1:
        how()
    model(tg.ones(1)).backward()


def raises():
    fail(lambda: 1 / 0)


def exits():
    fail(lambda: sys.exit("no data on this rank"))


def has_fewer_batches():
    fail(sys.exit)


def leaves_and_lives_on():
    fail(lambda: (dist.destroy_process_group(), time.sleep(600)))


def reaches_the_barrier_early():
    model = DistributedDataParallel(nn.Linear(784, 128))
    for _ in range(3 + RANK):
        model(tg.ones(1, 784)).sum().backward()
    dist.barrier()


def skips_a_broadcast():
    if RANK != 1:
        dist.broadcast(tg.ones(1), 0)


if __name__ == "__main__":
    if os.environ.get("PMI_RANK") == "2":  # a choice that one rank makes alone must not hang
        tg.set_num_threads(1)
    dist.init_process_group()
    RANK, SIZE = dist.get_rank(), dist.get_world_size()
    tg.set_default_dtype(tg.float64)
    try:
        for name in sys.argv[1:]:
            tg.manual_seed(RANK)
            globals()[name]()
            sys.stdout.write(f"{name} passed on {RANK} of {SIZE}\n")
            sys.stdout.flush()
    finally:
        dist.destroy_process_group()
