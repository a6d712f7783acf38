import numpy as np
import pytest

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.geometry import Window


def test_one_number_stands_for_both_axes():
    assert Window.of(3, [2], (0, 1), np.int64(1)) == Window((3, 3), (2, 2), (0, 1), (1, 1))


@pytest.mark.parametrize(
    ("window", "size", "positions", "padded"),
    [
        (Window.of(5), (7, 9), (3, 5), (7, 9)),
        (Window.of((2, 3), (1, 2)), (4, 6), (3, 2), (4, 6)),
        (Window.of(3, 2, (1, 0), (1, 2)), (6, 9), (3, 3), (7, 9)),
        (Window.of(2, 2, ceil_mode=True), (5, 4), (3, 2), (6, 4)),
        (Window.of(2, 2, 1, ceil_mode=True), (5, 5), (3, 3), (6, 6)),
    ],
)
def test_sizes(window, size, positions, padded):
    assert window.output_size(*size) == positions
    assert window.padded_size(*size) == padded


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kernel": 0}, "kernel_size must be at least 1, got 0"),
        ({"stride": (1, 0)}, r"stride must be at least 1, got \(1, 0\)"),
        ({"padding": -1}, "padding must be at least 0, got -1"),
        ({"dilation": 0}, "dilation must be at least 1, got 0"),
        ({"stride": 1.5}, "stride must be an int .* got 1.5"),
        ({"stride": None}, "stride must be an int .* got None"),
        ({"padding": "no"}, "padding must be an int .* got 'no'"),
        ({"kernel": (3, 3, 3)}, r"kernel_size must be an int .* got \(3, 3, 3\)"),
    ],
)
def test_impossible_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        Window.of(**{"kernel": 3} | settings)


@pytest.mark.parametrize("window", [Window.of(5), Window.of(3, dilation=2), Window.of((1, 9))])
def test_a_kernel_larger_than_the_input(window):
    with pytest.raises(InputError, match=r"kernel_size .* input of size \(4, 8\)"):
        window.output_size(4, 8)
