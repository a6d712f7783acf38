"""Results worked out by hand, so these run without PyTorch. Most are faults others have shipped."""

import math

import numpy as np
import pytest

import tinygrad_cnn as tg
from tinygrad_cnn import nn
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.dispatch import use_kernels
from tinygrad_cnn.nn import functional as F

NAN, INF = math.nan, math.inf


@pytest.fixture(params=["numpy", "fused"])
def both_kernels(request):
    with use_kernels(request.param):
        yield


def leaf(values):
    return tg.tensor(values, dtype=tg.float32, requires_grad=True)


def assert_close(tensor, expected, atol=1e-6):
    assert tensor.dtype == tg.float32
    assert tuple(tensor.shape) == np.shape(expected)
    np.testing.assert_allclose(tensor.detach().numpy(), expected, rtol=1e-6, atol=atol)


def test_linear_and_its_gradients():
    layer, x = nn.Linear(2, 1), leaf([[1, 2], [3, 4]])
    layer.load_state_dict({"weight": tg.tensor([[10.0, 1]]), "bias": tg.tensor([0.5])})
    y = layer(x)
    y.sum().backward()
    assert_close(y, [[12.5], [34.5]])
    assert_close(layer.weight.grad, [[4, 6]])
    assert_close(layer.bias.grad, [2])
    assert_close(x.grad, [[10, 1], [10, 1]])


def test_convolution_keeps_height_and_width_apart(both_kernels):
    y = F.conv2d(tg.arange(24.0).view(1, 1, 4, 6), tg.ones(1, 1, 2, 3), stride=(1, 2))
    assert_close(y[0, 0], [[24, 36], [60, 72], [96, 108]])


def test_transposed_convolution_stamps_the_kernel(both_kernels):
    y = F.conv_transpose2d(leaf([[[1, 10]]]), leaf([[[[1, 2, 3]]]]), stride=2)
    assert_close(y, [[[1, 2, 13, 20, 30]]])


@pytest.mark.parametrize(
    ("mode", "value", "gradient"),
    [("max", 4, [[0, 1], [0, 0]]), ("min", 1, [[1, 0], [0, 0]]), ("avg", 2.5, [[0.25] * 2] * 2)],
)
def test_pool2d_modes(both_kernels, mode, value, gradient):
    layer, x = nn.Pool2d(2, mode=mode), leaf([[[1, 4], [3, 2]]])
    y = layer(x)
    y.sum().backward()
    assert_close(y, [[[value]]])
    assert_close(x.grad, [gradient])
    assert repr(layer) == f"Pool2d(kernel_size=2, stride=2, padding=0, mode='{mode}')"
    assert not list(layer.parameters())


def test_pool2d_refuses_an_unknown_mode():
    with pytest.raises(InputError, match="'max', 'avg', 'min'; got 'mean'"):
        nn.Pool2d(2, mode="mean")


@pytest.mark.parametrize(("mode", "sign"), [("max", -1), ("min", 1)])
def test_padding_never_wins_a_pool(both_kernels, mode, sign):
    x = leaf(sign * np.array([[[1, 2], [3, 4]]]))
    y = nn.Pool2d(3, 1, 1, mode)(x)
    y.sum().backward()
    assert_close(y, np.full((1, 2, 2), sign))
    assert_close(x.grad, [[[4, 0], [0, 0]]])


def test_a_tie_goes_to_the_first_pixel(both_kernels):
    x = leaf(np.ones((1, 2, 2)))
    F.max_pool2d(x, 2).sum().backward()
    assert_close(x.grad, [[[1, 0], [0, 0]]])


def test_ceil_mode_leaves_the_overhang_out(both_kernels):
    assert F.max_pool2d(tg.ones(1, 5, 5), 2, 2, 1, ceil_mode=True).shape == (1, 3, 3)
    assert_close(F.avg_pool2d(tg.ones(1, 3, 3), 2, ceil_mode=True), np.ones((1, 2, 2)))


def test_a_window_of_padding_only_is_refused():
    with pytest.raises(InputError, match="padding only"):
        F.max_pool2d(tg.ones(1, 2, 2), 2, 1, 1, dilation=3)


@pytest.mark.parametrize(
    "layer",
    [nn.ReLU(), nn.ReLU6(), nn.LeakyReLU(), nn.ELU(), nn.Softplus(), nn.GELU(), nn.Dropout(0)]
    + [nn.Pool2d(2, mode=mode) for mode in ("max", "avg", "min")],
    ids=repr,
)
def test_nan_is_not_hidden(both_kernels, layer):
    assert layer(tg.tensor([[[1, NAN], [-INF, 2]]])).isnan().any()


@pytest.mark.parametrize(
    "layer",
    [nn.Sigmoid(), nn.Softmax(0), nn.LogSoftmax(0), nn.LogSigmoid(), nn.Softplus(), nn.ELU()]
    + [nn.SiLU(), nn.Mish(), nn.GELU(), nn.Dropout(1.0)],
    ids=repr,
)
def test_extremes_stay_finite_and_float32(layer):
    x = leaf([-1000, 0, 1000])
    y = layer(x)
    y.sum().backward()
    assert y.dtype == x.grad.dtype == tg.float32
    assert y.isfinite().all() and x.grad.isfinite().all()


def test_hardsigmoid_passes_a_gradient_only_along_its_slope(both_kernels):
    x = leaf([NAN, -INF, -3, 0, 3, INF])
    y = F.hardsigmoid(x)
    y.backward(tg.tensor([1, INF, 1, 6, 1, NAN]))
    assert_close(y, [NAN, 0, 0, 0.5, 1, 1])
    assert_close(x.grad, [0, 0, 0, 1, 0, 0])


def test_prelu_leaves_its_slope_out_above_zero():
    slope = leaf([0.5])
    F.prelu(tg.tensor([INF, -2]), slope).sum().backward()
    assert_close(slope.grad, [-2])
    assert_close(F.prelu(tg.tensor([1.0, -2]), tg.tensor([NAN])), [1, NAN])


def test_an_infinitely_wrong_logit_has_an_infinite_loss():
    logits, target = tg.tensor([INF, -INF]), tg.tensor([0.0, 1])
    assert_close(F.binary_cross_entropy_with_logits(logits, target, reduction="none"), [INF, INF])


@pytest.mark.parametrize(
    ("features", "shape", "cure"),
    [
        (400, (128, 200), r"; if a view or reshape made this input, change it to view\(-1, 400\)"),
        (400, (64, 16, 5, 5), r"; use x.flatten\(1\), or nn.Flatten\(\), before the layer$"),
        (400, (64, 16, 4, 4), r"; use x.flatten\(1\) and set in_features=256"),
        (400, (16, 25), r"; if this is one sample, use unsqueeze\(0\)"),
        (400, (64, 256), "; set in_features=256$"),
        (1, (64,), r"x.unsqueeze\(-1\)"),
    ],
)
def test_linear_advises_the_likely_cure(features, shape, cure):
    with pytest.raises(InputError, match=cure):
        nn.Linear(features, 2)(tg.zeros(shape))


def test_a_loss_suspects_a_view_when_the_batch_sizes_differ():
    for loss, target in (F.cross_entropy, tg.zeros(4).long()), (F.mse_loss, tg.zeros(4, 3)):
        with pytest.raises(InputError, match=r"view\(-1, ...\) changed the batch size"):
            loss(tg.zeros(8, 3), target)


@pytest.mark.parametrize(
    ("layer", "x", "words"),
    [
        (nn.BatchNorm1d(2, eps=0), tg.ones(3, 2), "positive eps"),
        (nn.BatchNorm1d(2, eps=-1).eval(), tg.ones(3, 2), "positive eps"),
        (nn.LocalResponseNorm(2), tg.ones(1, 2, 1).long(), "floating-point"),
        (nn.CircularPad2d(1), tg.ones(2, 3), "C, H, W"),
        (lambda x: F.prelu(x, tg.ones(2, 4)), tg.ones(2, 8), r"shape \(2, 4\)"),
    ],
)
def test_what_pytorch_refuses_is_refused(layer, x, words):
    with pytest.raises(InputError, match=words):
        layer(x)


def test_pytorchs_own_objects_are_named_as_such():
    foreign = type("Tensor", (), {"__module__": "torch"})()
    for use in nn.Linear(1, 1), nn.Parameter, nn.Sequential:
        with pytest.raises(TypeError, match="PyTorch's own Tensor"):
            use(foreign)


def test_an_inplace_activation_counts_when_its_result_is_ignored():
    x = leaf([-1, 2])
    y = x * 3
    nn.LeakyReLU(0.5, inplace=True)(y)
    y.sum().backward()
    assert_close(y, [-1.5, 6])
    assert_close(x.grad, [1.5, 3])


def test_cross_entropy_with_an_impossible_class():
    logits = leaf([[0, -INF, 0]])
    loss = F.cross_entropy(logits, tg.tensor([0]))
    loss.backward()
    assert_close(loss, math.log(2))
    assert_close(logits.grad, [[-0.5, 0, 0.5]])


def test_labels_edited_before_backward_do_not_change_the_gradient():
    logits, labels = leaf([[0, 0]]), np.array([0])
    loss = F.cross_entropy(logits, tg.from_numpy(labels))
    labels[0] = 1
    loss.backward()
    assert_close(logits.grad, [[-0.5, 0.5]])


def test_binary_cross_entropy_at_logit_zero():
    logit = leaf([0])
    loss = nn.BCEWithLogitsLoss()(logit, tg.zeros(1))
    loss.backward()
    assert_close(loss, math.log(2))
    assert_close(logit.grad, [0.5])


@pytest.mark.parametrize(("logit", "target"), [(20, 1), (-20, 0)])
def test_binary_cross_entropy_stays_accurate_when_nearly_certain(logit, target):
    loss = F.binary_cross_entropy_with_logits(leaf([logit]), leaf([target]))
    assert_close(loss, math.exp(-20), atol=0)


def test_mean_squared_error():
    x = leaf([1, 5])
    loss = nn.MSELoss()(x, tg.tensor([0.0, 2]))
    loss.backward()
    assert_close(loss, 5)
    assert_close(x.grad, [1, 3])


@pytest.mark.parametrize(
    ("loss", "target", "name"),
    [
        (nn.CrossEntropyLoss(label_smoothing=0.1), [1], "cross_entropy"),
        (nn.NLLLoss(), [1], "nll"),
        (nn.MSELoss(), [[0.0, 1]], "mse"),
    ],
)
def test_the_everyday_losses_are_one_step_on_the_tape(loss, target, name):
    x = leaf([[1, 2]])
    node = loss(x, tg.tensor(target)).node
    assert (node.name, node.parents[0]) == (name, x.node)


@pytest.mark.parametrize(
    "loss", [F.mse_loss, F.l1_loss, F.smooth_l1_loss, F.huber_loss, F.kl_div, nn.BCELoss()]
)
def test_a_loss_never_broadcasts(loss):
    with pytest.raises(InputError, match=r"\(3, 1\) and \(3,\); use target.view_as"):
        loss(tg.ones(3, 1), tg.ones(3))


def test_batch_norm_values_and_running_statistics(both_kernels):
    layer = nn.BatchNorm1d(1, eps=1e-12)
    assert_close(layer(tg.tensor([[1.0], [3]])), [[-1], [1]])
    assert_close(layer.running_mean, [0.2])
    assert_close(layer.running_var, [1.1])
    assert_close(layer.eval()(tg.tensor([[0.2]])), [[0]])
    assert layer.num_batches_tracked == 1


@pytest.mark.parametrize("shape", [(1, 3), (4, 2)])
def test_a_refused_batch_leaves_the_statistics_untouched(shape):
    layer = nn.BatchNorm1d(3)
    with pytest.raises(InputError):
        layer(tg.ones(shape))
    assert layer.running_mean.tolist() == [0] * 3 and layer.running_var.tolist() == [1] * 3
    assert layer.num_batches_tracked == 0


@pytest.mark.parametrize(
    "layer", [nn.BatchNorm2d(1), nn.LayerNorm(2), nn.GroupNorm(1, 1)], ids=repr
)
def test_normalization_does_not_cancel_near_ten_thousand(both_kernels, layer):
    signs = np.tile([-1.0, 1], (64, 1, 200, 1))
    assert_close(layer(leaf(10_000 + signs)), signs, atol=1e-4)


def test_a_layer_used_twice_before_backward_still_has_a_gradient():
    layer, x = nn.BatchNorm1d(1), leaf([[1], [3]])
    (layer(x) + layer(x)).sum().backward()
    assert_close(layer.bias.grad, [4])


def test_dropout_keeps_the_mean_and_reuses_its_mask(both_kernels):
    layer, x = nn.Dropout(0.25), leaf(np.ones(40_000))
    y = layer(x)
    y.sum().backward()
    assert_close(y.detach().unique(), [0, 4 / 3])
    assert abs(y.mean().item() - 1) < 0.01
    assert tg.equal(x.grad, y)
    assert not tg.equal(layer(x), y)
    assert layer.eval()(x) is x


@pytest.mark.parametrize(
    ("layer", "shape"), [(nn.Dropout2d(), (30, 20, 3, 2)), (nn.Dropout1d(), (30, 20, 6))]
)
def test_channel_dropout_drops_whole_channels(layer, shape):
    channels = layer(tg.ones(shape)).flatten(2).sum(2)
    assert channels.unique().tolist() == [0, 12]
    assert 0.4 < (channels == 0).float().mean() < 0.6
    assert not tg.equal(channels[0], channels[1])


def test_bilinear_upsampling():
    y = F.interpolate(leaf([[[[0, 4]]]]), (1, 4), mode="bilinear")
    assert_close(y, [[[[0, 1, 3, 4]]]])


def test_embedding_adds_up_repeats_and_skips_padding():
    layer = nn.Embedding.from_pretrained(tg.ones(3, 1), freeze=False, padding_idx=0)
    layer(tg.tensor([2, 0, 2, 1])).sum().backward()
    assert_close(layer.weight.grad, [[0], [1], [2]])


def test_numpy_numbers_serve_as_settings_and_keep_float32():
    two, half = np.int64(2), np.float64(0.5)
    net = nn.Sequential(
        *(nn.Conv2d(two, two, two, two), nn.BatchNorm2d(two, half, half), nn.LeakyReLU(half)),
        *(nn.MaxPool2d(two, two), nn.ELU(half), nn.Dropout(half), nn.Softplus(half)),
        *(nn.Flatten(), nn.LayerNorm(two), nn.Linear(two, two)),
    )
    loss = F.cross_entropy(net(tg.randn(3, 2, 4, 4)), tg.ones(3).long(), label_smoothing=half)
    assert loss.dtype == tg.float32 and loss.isfinite()


def test_an_unsupported_option_is_refused():
    with pytest.raises(NotImplementedError, match="max_norm"):
        nn.Embedding(3, 2, max_norm=1.0)


def test_the_embedding_of_a_single_label_is_a_copy_of_its_row():
    table = tg.arange(6.0).view(3, 2)
    row = F.embedding(tg.tensor(1), table).zero_()
    assert row.shape == (2,) and table[1].tolist() == [2, 3]
