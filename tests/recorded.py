"""PyTorch's recorded answers, which let a test compare with PyTorch where it is not installed.

    def test_lerp(like_pytorch):
        like_pytorch(lambda torch: torch.lerp(torch.zeros(2), torch.ones(2), 0.25))

The function gets either library. It returns tensors, arrays or plain values, nested in any way.
Each test file has its answers in `tests/answers/`, under the names of its tests. Where PyTorch is
installed they are checked against it, and `./run test --record` writes the new and changed ones.
To drop the answers of tests that are gone, delete the folder first.
"""

import functools
import gzip
import json
import warnings
import zlib
from pathlib import Path

import numpy as np

import tinygrad_cnn as tg

TESTS = Path(__file__).parent
TOLERANCES = {"float16": 1e-2, "float32": 1e-4, "float64": 1e-9}  # room for other processors
KEPT = 4  # numbers for each array
RECORD = "with PyTorch installed, run `./run test --record`"


def fingerprint(array):
    """A text for all that must be exact, and a few weighted sums that every number moves."""
    values = array.ravel()
    if array.dtype.kind != "f":
        exact = values.tolist() if array.size <= KEPT else zlib.crc32(values.astype("<i8"))
        return [f"{array.dtype} {array.shape} {exact}"]
    finite = np.isfinite(values)
    kinds = np.isnan(values) + 2 * np.isposinf(values) + 3 * np.isneginf(values)
    text = f"{array.dtype} {array.shape}"
    if not finite.all():
        text += f" with NaN or infinity {zlib.crc32(kinds.astype('u1'))}"
    # arcsinh is like a logarithm for large numbers, so they cannot drown the small ones.
    values = np.arcsinh(np.where(finite, values, 0).astype(float))
    if array.size > KEPT:
        weights = np.random.RandomState(0).standard_normal((KEPT, array.size))  # a frozen stream
        values = weights @ values / np.sqrt(array.size)
    return [text, *values.round(11 if array.dtype == np.float64 else 6).tolist()]


def summary(value, path="result"):
    """A fingerprint for each part of `value`, by its path."""
    if isinstance(value, dict | list | tuple) and len(value):
        parts = value.items() if isinstance(value, dict) else enumerate(value)
        return {k: v for key, part in parts for k, v in summary(part, f"{path}[{key!r}]").items()}
    if hasattr(value, "requires_grad"):
        text, *sums = fingerprint(value.numpy(force=True))
        return {path: [f"{text} tensor, requires_grad={value.requires_grad}", *sums]}
    if isinstance(value, np.ndarray | np.generic | float):
        return {path: fingerprint(np.asarray(value))}
    return {path: [repr(value)]}


def differences(found, recorded, tolerance=0):
    """How two summaries differ, as lines of text."""
    if found.keys() != recorded.keys():
        return [f"only one of the two has {sorted(found.keys() ^ recorded.keys())}"]

    def agree(a, b):
        allowed = max(tolerance, TOLERANCES.get(b[0].partition(" ")[0], 0))
        return a[0] == b[0] and np.allclose(a[1:], b[1:], rtol=0, atol=allowed)

    return [f"{k} is {found[k]}, not {v}" for k, v in recorded.items() if not agree(found[k], v)]


def file_of(test_file):
    name = ".".join(Path(test_file).relative_to(TESTS).with_suffix("").parts)
    return TESTS / "answers" / f"{name}.json.gz"


@functools.cache
def answers_in(file):
    return json.loads(gzip.decompress(file.read_bytes())) if file.exists() else {}


def save(file, new):
    text = json.dumps(answers_in(file) | new, sort_keys=True)
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(gzip.compress(text.encode(), mtime=0))


class Comparison:
    """What the `like_pytorch` fixture gives a test."""

    def __init__(self, test, torch, recording):
        self.test, self.torch, self.recording = test, torch, recording
        self.calls = 0

    def __call__(self, run, compare=None, tolerance=0):
        """Assert that `run(tinygrad_cnn)` gives what `run(torch)` gave.

        With PyTorch installed, `compare(ours, theirs)` may check the whole results more strictly.
        `tolerance` counts where it is above that of an array's dtype.
        """
        self.calls += 1
        file, key = file_of(self.test.path), f"{self.test.name} {self.calls}"
        recorded = answers_in(file).get(key)
        if self.torch:
            with warnings.catch_warnings(action="ignore"):
                theirs = run(self.torch)
            if recorded is None or differences(summary(theirs), recorded, tolerance):
                assert self.recording, f"the recorded answer is missing or outdated; {RECORD}"
                recorded = summary(theirs)
                self.test.user_properties.append(("answer", (str(file), key, recorded)))
        assert recorded is not None, f"no answer is recorded; {RECORD}"
        ours = run(tg)
        if self.torch and compare:
            compare(ours, theirs)
        found = differences(summary(ours), recorded, tolerance)
        assert not found, "\n".join(["not PyTorch's recorded answer:", *found])
