"""Given float16, a function computes in float32 and rounds once, forwards and backwards."""

import pytest

import tinygrad_cnn as tg
from tests.nn.support import evaluate, normal
from tinygrad_cnn import nn
from tinygrad_cnn.nn import functional as F

SOURCES = [
    *(f"F.{name}(x, y)" for name in ("mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss")),
    *(f"F.{name}(x)" for name in ("mish", "selu", "normalize", "instance_norm")),
    "F.mse_loss(input=x, target=y, reduction='none')",
    "F.binary_cross_entropy(p, q, weight=y)",
    "F.binary_cross_entropy_with_logits(x, p, pos_weight=q)",
    "F.kl_div(x, p, reduction='batchmean')",
    "F.cross_entropy(x, p, label_smoothing=0.1)",
    "F.cross_entropy(x, labels)",
    "F.nll_loss(x, labels)",
    "F.triplet_margin_loss(x, y, p)",
    "F.pairwise_distance(x, y)",
    "F.cosine_similarity(x, y)",
    "F.batch_norm(x, None, None, training=True)",
    "F.layer_norm(x, (30,), p[0, 0], q[0, 0])",
    "F.group_norm(x, 2, p[0, :, 0], q[0, :, 0])",
    "F.local_response_norm(x, 3)",
    "F.gelu(x, 'tanh')",
    "F.softplus(x, 0.3)",
    "F.interpolate(x[None], (9, 17), mode='bicubic')",
]


@pytest.mark.parametrize("scale", [1, 300])  # the square of 300 is too large for float16
@pytest.mark.parametrize("source", SOURCES)
def test_the_result_is_float32s_rounded(source, scale):
    def run(dtype):
        x, y, p, q = tg.tensor(normal(4, 5, 4, 30)).float()
        inputs = {"x": x * scale, "y": y * scale, "p": p.sigmoid(), "q": q.sigmoid()}
        inputs = {name: t.half().to(dtype).requires_grad_() for name, t in inputs.items()}
        result = evaluate(tg, source, labels=tg.arange(150).view(5, 30) % 4, **inputs)
        result.backward(tg.ones_like(result))
        return [result, *(t.grad for t in inputs.values() if t.grad is not None)]

    for half, single in zip(run(tg.float16), run(tg.float32), strict=True):
        assert half.dtype == tg.float16 and tg.equal(half, single.half())


def test_the_mean_of_more_errors_than_float16_can_count():
    assert F.mse_loss(tg.ones(70_000).half(), tg.zeros(70_000).half()).item() == 1


@pytest.mark.parametrize("make", [nn.BatchNorm1d, nn.InstanceNorm1d])
def test_running_statistics_follow_a_variance_that_float16_cannot_hold(make):
    layer = make(1, momentum=0.125, track_running_stats=True).half()
    assert layer(tg.tensor([[[-292, 308]]]).half()).tolist() == [[[-1, 1]]]
    assert (layer.running_mean.item(), layer.running_var.item()) == (1, 22_496)


def test_an_inplace_activation_still_writes():
    x = tg.tensor([1.0]).half()
    assert F.selu(x, inplace=True) is x and x.item() == pytest.approx(1.0507, abs=5e-4)


def test_clipping_a_gradient_whose_norm_float16_cannot_hold():
    weight = nn.Parameter(tg.zeros(4).half())
    weight.grad = tg.full((4,), 32_768).half()
    assert nn.utils.clip_grad_norm_(weight, 1024).dtype == tg.float16
    assert weight.grad.tolist() == [512] * 4
