"""The refusals that all parts of the package share."""

import math

import pytest

from tinygrad_cnn.errors import InputError, one_of, positive, within


def test_a_value_that_fits_is_returned():
    assert (within("p", 0, 0, 1), within("p", 1, 0, 1), within("k", 7, 1)) == (0, 1, 7)
    assert (positive("steps", 3), one_of("mode", "max", ("min", "max"))) == (3, "max")


@pytest.mark.parametrize(
    ("check", "arguments", "message"),
    [
        (within, ("p", 1.5, 0, 1), "p must be between 0 and 1; got 1.5"),
        (within, ("k", 0, 1), "k must be at least 1; got 0"),
        (within, ("lr", math.nan, 0), "lr must be at least 0; got nan"),
        (positive, ("steps", 0), "steps must be positive; got 0"),
        (positive, ("steps", None), "steps must be positive; got None"),
        (one_of, ("mode", "up", ("min", "max")), "mode must be one of 'min', 'max'; got 'up'"),
    ],
)
def test_a_refusal_names_the_setting_its_range_and_its_value(check, arguments, message):
    with pytest.raises(InputError) as refusal:
        check(*arguments)
    assert str(refusal.value) == message
