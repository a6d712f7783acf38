"""Runs a sample under both libraries, and says how ours did."""

import dis
import functools
import re
import traceback
import warnings
from pathlib import Path

import numpy as np
import torch
from torch.utils._pytree import keystr, tree_leaves_with_path

import tinygrad_cnn as tg
from tests.pytorch.allowed import undefined

SAME, REFUSED, DIFFERENT, CRASHED = "same", "refused", "silent difference", "crash"
TOLERANCES = {"float16": (4e-3, 1e-3), "float32": (1.3e-6, 1e-5), "float64": (1e-7, 1e-7)}
WRONG_CALL = re.compile(r"unexpected keyword|positional argument|multiple values for")


def is_parameter(x):
    return isinstance(x, torch.nn.Parameter | tg.nn.Parameter)


def observe(library, sample, backward=True):
    """The results, the arguments afterwards, and the gradients, by name."""

    def named(prefix, tree):
        leaves = tree_leaves_with_path(tree, is_leaf=lambda x: isinstance(x, slice))
        return {prefix + keystr(path): x for path, x in leaves}

    args, kwargs = sample.arguments(library)
    library.manual_seed(0)
    result = sample.function(library, *args, **kwargs)
    results = named("result", tuple(result) if isinstance(result, tuple | list) else result)
    given = named("args", args) | named("kwargs", kwargs)
    seen = results | {key: x for key, x in given.items() if library.is_tensor(x)}
    tracked = {key: x for key, x in seen.items() if library.is_tensor(x) and x.requires_grad}
    for key, x in tracked.items():
        if backward and key in results and not is_parameter(x):
            upstream = np.cos(np.arange(x.numel())).astype("f2").reshape(tuple(x.shape))
            x.backward(library.tensor(upstream, dtype=x.dtype), retain_graph=True)
    leaves = {key: x for key, x in tracked.items() if key in given or is_parameter(x)}
    return seen | {f"{key}.grad": x.grad for key, x in leaves.items()}


def facts(x):
    if torch.is_tensor(x) or tg.is_tensor(x):
        return f"{x.dtype} {tuple(x.shape)}{' with a gradient' if x.requires_grad else ''}"
    return f"{type(x).__name__} {x!r}"


def tolerances(sample, key, expected):
    """PyTorch's own, and more for a sum, whose terms may be as large as the largest result."""
    is_gradient = key.endswith(".grad")
    rtol, atol = TOLERANCES[expected.dtype.name]
    if not sample.elementwise or (is_gradient and len(sample.tensors) > 1):
        atol += 4 * rtol * float(np.abs(expected[np.abs(expected) < 1e4]).max(initial=1))
    return (4 * rtol if is_gradient else rtol), atol


@np.errstate(invalid="ignore")  # `empty` may hold a signalling NaN, which a cast reports
def mismatches(sample, key, got, expected, precise):
    """Where `got` is wrong. It is no fault to be nearer than PyTorch to its own float64 result."""
    if expected.dtype.kind != "f":
        return got != expected
    close = functools.partial(np.isclose, got.astype(float), equal_nan=True)
    allowed = tolerances(sample, key, expected)
    wrong = ~close(expected.astype(float), *allowed)
    if wrong.any() and key in precise():
        with np.errstate(over="ignore"):  # what float16 cannot hold is rightly infinite
            wrong &= ~close(precise()[key].numpy(force=True).astype(expected.dtype), *allowed)
    return wrong


def difference(sample, ours, theirs, backward):
    """The first difference in words, or None."""

    @functools.cache
    def precise():
        found, _ = pytorchs_answer(sample.in_float64(), [backward])
        return {} if isinstance(found, Exception) else found

    for key, expected in theirs.items():
        got = ours.get(key)
        if facts(got) != facts(expected):
            return f"{key} is {facts(got)}, not {facts(expected)}"
        if torch.is_tensor(expected):
            got, expected = got.numpy(force=True), expected.numpy(force=True)
            wrong = mismatches(sample, key, got, expected, precise)
            if wrong.any() and (wrong := wrong & np.logical_not(undefined(sample, key))).any():
                where = tuple(np.argwhere(wrong)[0].tolist())
                return f"{key} at {where} is {got[where]}, not {expected[where]}"
    extra = sorted(ours.keys() - theirs.keys())
    return f"PyTorch has no {extra[0]}" if extra else None


def is_clear(error):
    """Whether the package raised this itself, or Python says that the call fits no signature."""
    if isinstance(error, TypeError) and WRONG_CALL.search(str(error)):
        return True
    last = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    code = last.tb_frame.f_code
    return (
        isinstance(error, RuntimeError | ValueError | IndexError | TypeError)
        and Path(code.co_filename).is_relative_to(Path(tg.__file__).parent)
        and dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    )


def pytorchs_answer(sample, attempts=(True, False)):
    """What PyTorch gives or raises, and whether it can also differentiate it."""
    for backward in attempts:
        try:
            with warnings.catch_warnings(action="ignore"):
                return observe(torch, sample, backward), backward
        except Exception as error:
            refusal = error
    return refusal, False


def judge(sample):
    """A verdict and its details."""
    theirs, backward = pytorchs_answer(sample)
    try:
        ours = observe(tg, sample, backward)
    except Exception as error:
        said = f"{type(error).__name__}: {error}"
        if not is_clear(error):
            place = traceback.extract_tb(error.__traceback__)[-1]
            also = f"; PyTorch: {str(theirs)[:100]}" if isinstance(theirs, Exception) else ""
            return CRASHED, f"{said} ({Path(place.filename).name}, {place.name}){also}"
        return (SAME if isinstance(theirs, Exception) else REFUSED), said
    if isinstance(theirs, Exception):
        return DIFFERENT, f"gives a result where PyTorch says: {str(theirs)[:200]}"
    found = difference(sample, ours, theirs, backward)
    return (DIFFERENT, found) if found else (SAME, "")
