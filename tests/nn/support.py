"""Run one piece of source under this package and under PyTorch, and compare all that comes out."""

import warnings
from collections import Counter

import numpy as np
import pytest

import tinygrad_cnn as tg

DTYPES = ["float32", "float64"]
TOLERANCE = {"float32": 2e-5, "float64": 1e-10}


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


def chances(*shape):
    return np.random.default_rng([1, *shape]).uniform(0.02, 0.98, shape)


def labels(count, *shape):
    return np.asarray(np.random.default_rng(shape).integers(0, count, shape))


def evaluate(lib, source, **names):
    """`source` as written by a user who has imported `torch`, `F` and all of `nn`."""
    return eval(source, {**vars(lib.nn), "torch": lib, "F": lib.nn.functional, **names})


def as_tensor(lib, array, dtype="float32"):
    if array.dtype.kind != "f":
        return lib.tensor(array)
    return lib.tensor(array.astype(dtype), requires_grad=True)


def snapshot(tensor):
    return None if tensor is None else tensor.numpy(force=True).copy()


def observe(lib, function, arrays, dtype):
    """The outputs of `function`, and its inputs' gradients for a fixed upstream gradient."""
    leaves = [as_tensor(lib, array, dtype) for array in arrays]
    inputs = [leaf.clone() for leaf in leaves]  # not leaves, so in-place layers may edit them
    outputs = function(*inputs)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    if outputs[0].requires_grad:
        outputs[0].backward(lib.tensor(normal(*outputs[0].shape), dtype=outputs[0].dtype))
    return {
        **{f"output {i}": snapshot(output) for i, output in enumerate(outputs)},
        **{f"input {i} afterwards": snapshot(x) for i, x in enumerate(inputs)},
        **{f"gradient {i}": snapshot(leaf.grad) for i, leaf in enumerate(leaves)},
    }


def observe_layer(lib, source, arrays, dtype):
    """Build a layer from a seed, train it for a pass, and evaluate it."""
    lib.manual_seed(0)
    layer = evaluate(lib, source).to(getattr(lib, dtype))
    seen = {}
    for phase in ("train", "eval"):
        layer.train(phase == "train").zero_grad()
        found = observe(lib, layer, arrays, dtype)
        found |= {key: snapshot(value) for key, value in layer.state_dict().items()}
        found |= {f"{key}.grad": snapshot(p.grad) for key, p in layer.named_parameters()}
        seen |= {f"{phase}: {key}": value for key, value in found.items()}
    return seen


def assert_same(ours, theirs, tolerance):
    """Equal keys, dtypes and shapes, and values within `tolerance` of the array's own scale."""
    assert list(ours) == list(theirs)
    for key, expected in theirs.items():
        if expected is None:
            assert ours[key] is None, key
            continue
        scale = max(1, np.abs(expected[np.isfinite(expected)]).max(initial=0))
        np.testing.assert_allclose(
            ours[key], expected, rtol=0, atol=tolerance * scale, err_msg=key, strict=True
        )


def compare(torch, run, tolerance, may_refuse=False):
    """`run(lib)` gives the same under both libraries, or, if that is allowed, both refuse."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            theirs = run(torch)
    except (RuntimeError, ValueError):
        if not may_refuse:
            raise
        with pytest.raises(tg.errors.InputError):
            run(tg)
    else:
        assert_same(run(tg), theirs, tolerance)


def layer_case(source, arrays, dtype, slack=1):
    """What to run under each library, and the tolerance."""
    # Seeded float32 draws may differ in the last bit, also after a cast to float64.
    tolerance = max(TOLERANCE[dtype], 1e-6) * slack
    return lambda lib: observe_layer(lib, source, arrays, dtype), tolerance


def function_case(source, arrays, dtype, slack=1):
    """The same for an expression in x, y, z and w, which stand for `arrays`."""

    def run(lib):
        function = evaluate(lib, f"lambda {', '.join('xyzw'[: len(arrays)])}: {source}")
        return observe(lib, function, arrays, dtype)

    return run, TOLERANCE[dtype] * slack


def compare_layer(torch, source, *arrays, dtype="float32", slack=1, may_refuse=False):
    compare(torch, *layer_case(source, arrays, dtype, slack), may_refuse)


def compare_function(torch, source, *arrays, dtype="float32", slack=1, may_refuse=False):
    compare(torch, *function_case(source, arrays, dtype, slack), may_refuse)


def compare_recorded(like_pytorch, run, tolerance):
    """`compare`, for a test that must also run without PyTorch."""
    # A fingerprint's tolerance is absolute, and these arrays' scale is up to about ten.
    like_pytorch(run, lambda ours, theirs: assert_same(ours, theirs, tolerance), 10 * tolerance)


def table(rows):
    """Parametrize a test by `source` and `arrays`, from rows of (source, *arrays)."""
    cases, seen = [], Counter()
    for source, *arrays in rows:
        seen[source] += 1
        name = source if seen[source] == 1 else f"{source} #{seen[source]}"
        cases.append(pytest.param(source, arrays, id=name))
    return pytest.mark.parametrize(("source", "arrays"), cases)
