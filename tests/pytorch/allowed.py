"""All that may differ from PyTorch in its own samples, and why.

A row names some of PyTorch's sample sets, and has a pattern for the call and our error,
as a failure prints them.
"""

import re

import numpy as np

# Calls that PyTorch takes, and that get a clear error here.
REFUSALS = [
    ("Layers take floating-point input; integers are usually raw pixels",
     "avg_pool1d avg_pool2d conv1d conv2d conv_transpose2d linear hardtanh relu6 "
     "local_response_norm",
     r"^[\w.]+\(<int64"),
    ("A negative power of an integer is a fraction, which PyTorch truncates",
     "pow __rpow__", r"<int64.*negative"),
    ("A batch norm needs a channel axis", "batch_norm", r"^[\w.]+\(<\w+ shape \(0,\)>"),
    ("A loss needs at least one class", "nn.NLLLoss", r"shape \(0, 0\)"),
    ("A uint8 tensor is no index", "gather", "<uint8"),
    ("An expanded tensor cannot be written to", "fill", "expanded"),
    ("No scale factors", "addmm addmm.decomposed", "alpha=|beta="),
    ("Only images, and no bicubic mode", "grid_sample", r"bicubic|<\w+ shape \((\d+, ){4}"),
    ("PyTorch has deprecated this option; use scatter_add", "scatter", "reduce="),
    ("A hint for speed on a GPU", "repeat_interleave", "output_size="),
    ("Every tensor is dense", "normal.number_mean", "layout="),
    ("Of the matrix norms, only Frobenius's", "norm.nuc", "'nuc'"),
    ("Of the matrix norms, only Frobenius's",
     "linalg.norm linalg.norm.subgradients_at_zero", r"\(\d+, \d.*>, (ord=)?('nuc'|-?(1|2|inf)\b)"),
]  # fmt: skip

# Calls with another result here, or with a result where PyTorch raises. See docs/differences.md.
DELIBERATE = [
    ("A parameter that is listed twice in one group is stepped once",
     "optim.SGD optim.Adam optim.AdamW optim.Adagrad optim.Adadelta optim.RMSprop optim.LBFGS",
     r"\(\[(<[^>]*>), \1\]"),
    ("The count of non-zero elements has a gradient of zeros, where PyTorch leaves None",
     "norm linalg.norm linalg.norm.subgradients_at_zero linalg.vector_norm",
     r"(>, |ord=)0[,)].*grad is torch.*not NoneType"),
    ("`foreach` has no effect, so no setting conflicts with it",
     "optim.Adam optim.AdamW", r"\[\], .*<.*foreach=True"),
    ("PyTorch has no float16 kernel for this on the CPU",
     "nn.LocalResponseNorm", r"<float16 shape \(\d+, \d+, \d+, \d+"),
]  # fmt: skip


def patterns(table, source):
    """The patterns of the rows that name this sample set."""
    name = source.removeprefix("nn.functional.")
    return [re.compile(pattern) for _, sources, pattern in table if name in sources.split()]


def undefined(sample, key):
    """Whether, or where, any value is right. Shapes and dtypes are compared all the same."""
    name, first = sample.name.rpartition(".")[2], sample.args[0]
    if name in ("empty", "empty_like", "new_empty"):
        return True
    if name in ("dropout", "dropout2d"):  # the masks are not PyTorch's
        return sample.kwargs.get("training", True) and 0 < sample.kwargs.get("p", 0.5) < 1
    if re.fullmatch(r"randn?(_like)?|normal_?|uniform_|Lazy\w+", name):  # nor are float16 draws
        return "torch.float16" in map(str, sample.dtypes)
    if name in ("sort", "argsort", "topk") and key != "result[0]":  # the order of ties
        return not sample.kwargs.get("stable") and first.unique().numel() < first.numel()
    if name.rstrip("_") in ("elu", "selu", "hardtanh", "relu6") and key.endswith(".grad"):
        return np.isnan(first.numpy(force=True))  # PyTorch's slope at NaN depends on the length
    return False
