import sys

import numpy as np
import pytest

import tinygrad_cnn as tg
import tinygrad_cnn.nn.functional as F
from tests.kernels.layers import assert_close, make_case
from tinygrad_cnn import nn
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels import columns
from tinygrad_cnn.kernels.geometry import Window
from tinygrad_cnn.ops.convolution import conv2d

ones = tg.ones


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"input": ones(2, 3, 8, 8).byte()}, r"uint8.*\.float\(\) / 255"),
        ({"input": ones(2, 3, 8, 8).double()}, "float64 input but float32 weight"),
        ({"input": ones(2, 8, 8, 3)}, r"3 input channels but got 8 .*x.permute\(0, 3, 1, 2\)"),
        ({"input": ones(8, 8, 3)}, r"3 input channels but got 8 .*x.permute\(2, 0, 1\)"),
        ({"input": ones(2, 5, 8, 8)}, "3 input channels but got 5 .*in_channels=5"),
        ({"input": ones(8, 8)}, r"\(batch, channels, height, width\) .* got \(8, 8\)"),
        ({"input": ones(2, 3, 2, 8)}, r"does not fit an input of size \(2, 8\)"),
        ({"input": ones(2, 3, 0, 8), "padding": 2}, r"does not fit an input of size \(0, 8\)"),
        ({"weight": ones(4, 3, 3)}, r"a weight with 4 axes.* got \(4, 3, 3\)"),
        ({"weight": ones(0, 3, 3, 3)}, r"none empty; got \(0, 3, 3, 3\)"),
        ({"bias": ones(3)}, r"a bias of shape \(4,\); got \(3,\)"),
        ({"bias": ones(4).double()}, "float32 input but float64 bias"),
        ({"groups": 0}, "groups must be .* got 0"),
        ({"groups": 3}, "divisor of the 4 filters, got 3"),
    ],
)
def test_bad_input_is_named_with_its_cure(change, message):
    with pytest.raises(InputError, match=message):
        F.conv2d(**{"input": ones(2, 3, 8, 8), "weight": ones(4, 3, 3, 3)} | change)


@pytest.mark.parametrize(
    ("layer", "shape", "cure"),
    [
        (nn.Conv2d(1, 2, 3), (64, 28, 28), "unsqueeze(1)"),
        (nn.Conv2d(1, 2, 3, padding=1, padding_mode="reflect"), (64, 28, 28), "unsqueeze(1)"),
        (nn.ConvTranspose2d(1, 2, 3), (64, 28, 28), "unsqueeze(1)"),
        (nn.Conv1d(1, 2, 3), (64, 100), "unsqueeze(1)"),
        (nn.Conv1d(3, 2, 3), (64, 100, 3), "permute(0, 2, 1)"),
        (nn.ConvTranspose2d(3, 2, 3), (4, 8, 8, 3), "permute(0, 3, 1, 2)"),
    ],
)
def test_the_cure_for_misplaced_channels_works(layer, shape, cure):
    with pytest.raises(InputError) as refusal:
        layer(ones(shape))
    assert str(refusal.value).endswith(f"x.{cure}")
    assert layer(eval(f"x.{cure}", {"x": ones(shape)})).shape[:2] == (shape[0], 2)


def test_the_other_functions_check_their_input():
    with pytest.raises(InputError, match=r"a bias of shape \(6,\); got \(4,\)"):
        F.conv_transpose2d(ones(2, 4, 6, 6), ones(4, 3, 3, 3), ones(4), groups=2)
    with pytest.raises(InputError, match=r"columns of shape \(72, 27\) .* got \(27, 72\)"):
        tg.col2im(np.ones((27, 72)), (2, 3, 8, 8), 3, 3)
    with pytest.raises(InputError, match="im2col expects images"):
        tg.im2col(np.ones((8, 8)), 3, 3)


@pytest.mark.parametrize("convert", [np.asarray, tg.tensor])
def test_raw_pixels_are_moved_but_never_overflow(convert):
    x = convert(np.full((1, 1, 4, 4), 200, np.uint8))
    assert tg.col2im(tg.im2col(x, 2, 2, 2), x.shape, 2, 2, 2).tolist() == x.tolist()
    with pytest.raises(InputError, match="windows that overlap"):
        tg.col2im(tg.im2col(x, 2, 2), x.shape, 2, 2)


def test_arrays_come_back_in_c_order():
    x = np.arange(2 * 3 * 4 * 5).reshape(2, 3, 4, 5)
    rows = tg.im2col(x, 2, 3, pad=1)
    assert rows.flags.c_contiguous and tg.col2im(rows, x.shape, 2, 3, pad=1).flags.c_contiguous


@pytest.mark.parametrize(
    "layer",
    [
        nn.Conv2d(1, 2, 3),
        *(nn.Pool2d(2, mode=mode) for mode in ("max", "avg", "min")),
        lambda x: tg.im2col(x, 2, 2),
    ],
)
def test_small_inputs_run_im2col_forwards_and_col2im_backwards(layer):
    def calls(step):
        called, previous = set(), sys.getprofile()
        sys.setprofile(lambda frame, *_: called.add(frame.f_code))
        try:
            return step(), called
        finally:
            sys.setprofile(previous)

    out, forwards = calls(lambda: layer(tg.randn(1, 1, 6, 6, requires_grad=True)))
    _, backwards = calls(out.sum().backward)
    assert columns.im2col.__code__ in forwards and columns.col2im.__code__ in backwards


@pytest.mark.parametrize(("kind", "shape"), [(nn.Conv1d, (1, 1, 3)), (nn.Conv2d, (1, 1, 1, 3))])
def test_conv_forward_can_be_overridden_and_called(kind, shape):
    class Masked(kind):
        def _conv_forward(self, input, weight, bias):
            return super()._conv_forward(input, weight * tg.tensor([1.0, 1, 0]), bias)

    layer = Masked(1, 1, shape[2:], padding="same", padding_mode="circular", bias=False)
    nn.init.ones_(layer.weight)
    x = tg.tensor([1.0, 10, 100]).view(shape)
    out = layer(x)
    out.sum().backward()
    assert out.flatten().tolist() == [101, 11, 110]
    assert layer.weight.grad.flatten().tolist() == [111, 111, 0]
    assert kind._conv_forward(layer, x, 2 * layer.weight, ones(1)).flatten().tolist() == [223] * 3


def test_output_padding_can_be_overridden():
    class Wider(nn.ConvTranspose2d):
        def _output_padding(self, *args, **kwargs):
            return [super()._output_padding(*args, **kwargs)[0], 1]

    layer, x = Wider(1, 1, 2, stride=2), ones(1, 1, 3, 3)
    assert (layer(x).shape, layer(x, (7, 6)).shape) == ((1, 1, 6, 7), (1, 1, 7, 7))


def test_same_padding_puts_the_odd_pixel_at_the_far_end():
    x = tg.tensor([[[[1.0, 2], [4, 8]]]])
    assert F.conv2d(x, ones(1, 1, 2, 2), padding="same").tolist() == [[[[15, 10], [12, 8]]]]
    assert F.conv1d(x[0, :, 0], ones(1, 1, 2), padding="same").tolist() == [[3, 2]]


@pytest.mark.parametrize(
    "layer",
    [
        ((3, 4, 7, 9), 6, Window.of((2, 3), (2, 1), (1, 2), (1, 2)), 2),
        ((33, 24, 12, 13), 20, Window.of(3, padding=1)),
        ((0, 2, 5, 5), 3, Window.of(3)),
    ],
)
def test_values_and_gradients_equal_pytorchs(torch, layer):
    *arrays, g, window, groups = make_case(*layer)
    ours = [tg.tensor(array, requires_grad=True) for array in arrays]
    theirs = [torch.tensor(array, requires_grad=True) for array in arrays]
    out, expected = conv2d(*ours, window, groups), torch.conv2d(*theirs, *window[1:4], groups)
    out.backward(tg.tensor(g))
    expected.backward(torch.tensor(g))
    assert_close(out.detach().numpy(), expected.detach().numpy(), 3e-6)
    for mine, other in zip(ours, theirs, strict=True):
        assert_close(mine.grad.numpy(), other.grad.numpy(), 3e-6)
