"""A check for users' own tests, under PyTorch's name."""

from collections.abc import Callable, Mapping
from typing import Any

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError

# (rtol, atol) for each floating-point dtype. The others must be equal.
_TOLERANCES = {T.float16: (1e-3, 1e-5), T.float32: (1.3e-6, 1e-5), T.float64: (1e-7, 1e-7)}


def assert_close(
    actual: Any,
    expected: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raise an `AssertionError` unless |actual − expected| ≤ atol + rtol · |expected| everywhere.

    It takes tensors, arrays and numbers, and lists and dicts of those. The default tolerances
    depend on the dtype.
    """
    if (rtol is None) != (atol is None):
        raise InputError("assert_close takes both rtol and atol, or neither")

    def fail(problem: str, where: str) -> None:
        text = problem + (f"\n\nThe failure occurred for item {where}" if where else "")
        raise AssertionError(msg(text) if callable(msg) else msg or text)

    def compare(a: Any, b: Any, where: str) -> None:
        if isinstance(a, list | tuple) and isinstance(b, list | tuple):
            a, b = dict(enumerate(a)), dict(enumerate(b))
        if isinstance(a, Mapping) and isinstance(b, Mapping):
            if a.keys() != b.keys():
                fail(f"Only one side has the items {a.keys() ^ b.keys()}", where)
            for key in a:
                compare(a[key], b[key], f"{where}[{key!r}]")
        elif a is not None or b is not None:
            dtype = T.float64 if {type(a), type(b)} in ({float}, {int, float}) else None
            a, b = (T.as_tensor(x, dtype).detach() for x in (a, b))
            for fact, checked in ("shape", True), ("dtype", check_dtype), ("device", check_device):
                if checked and (ours := getattr(a, fact)) != (theirs := getattr(b, fact)):
                    fail(f"The values for attribute {fact!r} differ: {ours} != {theirs}", where)
            loosest = max(_TOLERANCES.get(x.dtype, (0, 0)) for x in (a, b))
            limits = loosest if rtol is None or atol is None else (rtol, atol)
            if problem := _mismatch(a.cpu(), b.cpu(), *limits, equal_nan):
                fail(problem, where)

    compare(actual, expected, "")


def _mismatch(a: T.Tensor, b: T.Tensor, rtol: float, atol: float, equal_nan: bool) -> str | None:
    common = T.promote_types(a.dtype, b.dtype)
    exact = not (common.is_floating_point or rtol or atol)  # `isclose` rounds large integers
    wrong = a != b if exact else ~a.to(common).isclose(b.to(common), rtol, atol, equal_nan)
    if not wrong.any():
        return None
    errors = (a.double() - b.double()).abs()[wrong]
    index = tuple(wrong.nonzero()[errors.argmax()].tolist())
    return (
        f"Tensor-likes are not close!\n\nMismatched elements: {len(errors)} / {a.numel()}\n"
        f"Greatest absolute difference: {errors.max().item():g} at index {index} "
        f"(rtol={rtol:g}, atol={atol:g})"
    )
