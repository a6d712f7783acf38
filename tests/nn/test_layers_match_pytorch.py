"""Each layer against PyTorch's: seeded weights, values, dtypes, gradients, state and printing."""

import inspect
import operator
import warnings
from collections import OrderedDict

import numpy as np
import pytest

import tinygrad_cnn as tg
from tests.nn.support import (
    DTYPES,
    as_tensor,
    compare_recorded,
    evaluate,
    function_case,
    labels,
    layer_case,
    normal,
    table,
)

IMAGES, IMAGE, SEQUENCES, ROWS = normal(3, 4, 7, 6), normal(4, 7, 6), normal(3, 4, 9), normal(5, 4)
NO_IMAGES = normal(0, 4, 7, 6)
CORNERS = np.array([[-1000, -30, -6, -3, -1, -0.3, 0, 0.3, 1, 3, 6, 30, 1000]])

ACTIVATIONS = [
    *(f"{name}()" for name in ["GELU", "Sigmoid", "LogSigmoid", "Tanh", "Softplus", "PReLU"]),
    *(
        f"{name}(inplace={inplace})"
        for name in ["ReLU", "ReLU6", "LeakyReLU", "ELU", "SELU", "SiLU", "Mish", "Hardtanh"]
        + ["Hardswish", "Hardsigmoid"]
        for inplace in (False, True)
    ),
    "LeakyReLU(2.5)",
    "LeakyReLU(0.0)",
    "ELU(0.5)",
    "Hardtanh(-0.3, 3)",
    "GELU('tanh')",
    "Softplus(2, 1)",
    "Softmax(1)",
    "Softmax()",
    "LogSoftmax(-1)",
]

LAYERS = [
    *((source, x) for source in ACTIVATIONS for x in (IMAGE, CORNERS)),
    ("PReLU(4, 0.1)", IMAGES),
    *(("Linear(6, 3)", x) for x in (normal(5, 6), normal(6), IMAGES, normal(0, 6), NO_IMAGES)),
    ("Linear(4, 1, bias=False)", ROWS),
    ("Embedding(5, 3)", labels(5, 4, 6)),
    ("Embedding(5, 3)", labels(5)),
    ("Embedding(5, 3, padding_idx=-2)", labels(5, 20).astype("int32")),
    *(("Conv2d(4, 5, 3)", x) for x in (IMAGES, IMAGE, NO_IMAGES)),
    ("Conv2d(4, 6, (3, 2), (1, 2), (2, 1), (2, 1), 2, False)", IMAGES),
    ("Conv2d(4, 4, 3, padding=1, groups=4)", IMAGES),
    ("Conv2d(4, 2, 1, padding=2)", IMAGES),
    ("Conv2d(4, 2, [3, 5], padding='same')", IMAGES),
    ("Conv2d(4, 2, (2, 4), padding='same', dilation=(3, 1))", IMAGES),
    ("Conv2d(4, 2, 3, 2, 'valid')", IMAGES),
    ("Conv2d(4, 2, 3, padding=(1, 2), padding_mode='reflect')", IMAGES),
    ("Conv2d(4, 2, 3, padding=2, padding_mode='replicate')", IMAGE),
    ("Conv2d(4, 2, (2, 3), padding='same', padding_mode='circular')", IMAGES),
    *(("Conv1d(4, 6, 3, 2, 1, 2, 2)", x) for x in (SEQUENCES, normal(4, 9))),
    ("Conv1d(4, 2, 4, padding='same')", SEQUENCES),
    ("Conv1d(4, 2, 3, padding='same')", SEQUENCES),
    ("Conv1d(4, 2, (3,), padding=2, padding_mode='circular')", SEQUENCES),
    *(("ConvTranspose2d(4, 3, 4, 2, 1)", x) for x in (IMAGES, IMAGE, NO_IMAGES)),
    ("ConvTranspose2d(4, 6, (3, 2), (2, 3), (1, 0), (1, 2), 2, False, (1, 2))", IMAGES),
    ("ConvTranspose2d(4, 2, 2, output_padding=(2, 1), dilation=3)", IMAGES),
    *(("Unfold((2, 3), (2, 1), 1, (1, 2))", x) for x in (IMAGES, IMAGE, NO_IMAGES)),
    *(("Fold((4, 5), 2)", x) for x in (normal(2, 8, 12), normal(8, 12))),
    *(("MaxPool2d(2)", x) for x in (IMAGES, IMAGE, NO_IMAGES)),
    ("MaxPool2d((3, 2), (2, 1), 1, (1, 2), True, True)", IMAGES),
    *(("MaxPool1d(3, 2, 1, 2, True, True)", x) for x in (SEQUENCES, ROWS)),
    *(("AvgPool2d(2)", x) for x in (IMAGES, IMAGE, NO_IMAGES)),
    ("AvgPool2d((3, 2), 2, 1, True, False)", IMAGES),
    ("AvgPool2d(3, 2, 1, True, divisor_override=5)", IMAGES),
    ("AvgPool1d(3, 2, 1, True, False)", SEQUENCES),
    *(
        (f"Adaptive{kind}Pool2d({size})", x)
        for kind in ("Avg", "Max")
        for size in (1, (7, 3), (None, 4), (3, 4), (9, 13))
        for x in (IMAGES, IMAGE)
    ),
    ("AdaptiveMaxPool2d((3, 4), True)", IMAGES.round()),
    ("AdaptiveMaxPool2d((1, 2), True)", IMAGES.round()),
    *((f"AdaptiveAvgPool1d({size})", SEQUENCES) for size in (1, 3, 4)),
    ("AdaptiveMaxPool1d(4, True)", SEQUENCES),
    *(("BatchNorm2d(4)", x) for x in (IMAGES, IMAGES[:1])),
    ("BatchNorm2d(4, 0.01, None)", IMAGES),
    ("BatchNorm2d(4, momentum=0.3, affine=False)", IMAGES),
    ("BatchNorm2d(4, track_running_stats=False)", IMAGES),
    ("BatchNorm2d(4, bias=False)", IMAGES),
    *(("BatchNorm1d(4)", x) for x in (ROWS, SEQUENCES)),
    *(("InstanceNorm2d(4)", x) for x in (IMAGES, IMAGE)),
    ("InstanceNorm1d(4, affine=True, track_running_stats=True)", SEQUENCES),
    *(("LayerNorm(6)", x) for x in (IMAGES, normal(6), NO_IMAGES)),
    ("LayerNorm([4, 7, 6], 0.1, bias=False)", IMAGES),
    ("LayerNorm((7, 6), elementwise_affine=False)", IMAGES),
    *(("GroupNorm(2, 4)", x) for x in (IMAGES, SEQUENCES)),
    ("GroupNorm(1, 4, affine=False)", ROWS),
    ("LocalResponseNorm(3, 0.5)", IMAGES),
    ("LocalResponseNorm(2, 0.5, 0.6, 2)", SEQUENCES),
    *((f"{name}({p})", IMAGES) for name in ("Dropout", "Dropout2d") for p in (0, 1.0)),
    ("Dropout1d(1.0, True)", SEQUENCES),
    ("Dropout(1.0, True)", ROWS),
    ("Identity(3, unused=True)", ROWS),
    ("Flatten()", IMAGES),
    ("Flatten(0, 2)", IMAGES),
    ("Unflatten(1, (2, -1))", IMAGES),
    ("PixelShuffle(2)", IMAGES),
    ("PixelUnshuffle(2)", normal(3, 4, 6)),
    ("Upsample(scale_factor=2)", IMAGES),
    ("Upsample(scale_factor=(1.5, 0.7), mode='bilinear')", IMAGES),
    ("Upsample(scale_factor=1.5, mode='bicubic', recompute_scale_factor=True)", IMAGES),
    ("Upsample(5, mode='linear', align_corners=True)", SEQUENCES),
    ("Upsample((3, 9, 4), mode='trilinear')", IMAGES[None]),
    ("UpsamplingNearest2d((9, 4))", IMAGES),
    ("UpsamplingBilinear2d(scale_factor=2)", IMAGES),
    ("ZeroPad2d((1, 2, 0, -1))", IMAGES),
    ("ConstantPad2d(1, 2.5)", IMAGES),
    *(
        (f"{kind}Pad2d((3, 1, -2, 2))", IMAGES)
        for kind in ("Reflection", "Replication", "Circular")
    ),
    ("PairwiseDistance()", ROWS, ROWS[::-1]),
    ("PairwiseDistance(1, keepdim=True)", ROWS, ROWS[0]),
    ("CosineSimilarity()", ROWS, ROWS[::-1]),
    ("CosineSimilarity(0)", ROWS, ROWS[:1]),
    ("DataParallel(Linear(4, 2))", ROWS),
    ("LazyLinear(3)", ROWS),
    ("LazyConv1d(2, 3)", SEQUENCES),
    ("LazyConv2d(6, 3, padding=1, groups=2)", IMAGE),
    ("LazyConvTranspose2d(6, 3, 2, groups=2)", IMAGES),
    ("LazyBatchNorm1d(affine=False)", ROWS),
    ("LazyBatchNorm2d()", IMAGES),
    ("Sequential(Conv2d(4, 2, 3), Sequential(ReLU(True), Flatten()), LazyLinear(2))", IMAGES),
    *(
        (f"Conv{n}d(4, 2, {size}, padding={padding}, padding_mode={mode!r})", x)
        for n, size, x in [(1, 4, SEQUENCES), (2, (2, 4), IMAGES)]
        for padding in (1, "'same'")
        for mode in ("zeros", "reflect", "replicate", "circular")
    ),
    ("Fold((5, 6), (2, 3), (2, 1), (1, 0), (1, 2))", normal(2, 12, 10)),
    ("AvgPool1d(3, 2, 1)", SEQUENCES),
    ("AvgPool1d(2, ceil_mode=True)", SEQUENCES),
    ("MaxPool1d(2, ceil_mode=True)", SEQUENCES),
    ("GroupNorm(2, 4, 0.1, bias=False)", IMAGES),
    ("BatchNorm1d(4, 0.1, 0.3)", ROWS),
    ("InstanceNorm2d(4, 0.1, 0.3, True, True, bias=False)", IMAGES),
    *(  # a default eps shows only in small numbers
        (source, IMAGES / 300)
        for source in ("BatchNorm2d(4)", "InstanceNorm2d(4)", "GroupNorm(2, 4)", "LayerNorm(6)")
    ),
    ("LocalResponseNorm(3)", IMAGES * 30),
    ("PairwiseDistance(3, 0.1)", ROWS, ROWS[::-1]),
    ("UpsamplingNearest2d(scale_factor=1.5)", IMAGES),
    ("UpsamplingBilinear2d((9, 4))", IMAGES),
    *((f"Upsample((9, 4), mode={mode!r})", IMAGES) for mode in ("nearest-exact", "area")),
    ("Upsample((9, 4), mode='bicubic', align_corners=True)", IMAGES),
    ("Dropout2d(1.0, True)", IMAGES),
    ("Embedding.from_pretrained(torch.eye(5, 3))", labels(5, 4, 6)),
    ("Embedding.from_pretrained(torch.eye(5, 3), False, 1)", labels(5, 4, 6)),
]

FUNCTIONS = [
    ("F.linear(x, y)", ROWS, normal(4)),
    ("F.linear(x, y, z)", ROWS, normal(3, 4), normal(1)),
    ("F.conv2d(x, y, z, 2, [1, 0])", IMAGES, normal(2, 4, 3, 2), normal(2)),
    ("F.conv1d(x, y, padding='valid')", SEQUENCES, normal(2, 4, 3)),
    ("F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2)", IMAGES),
    ("MaxUnpool2d(2)(*F.max_pool2d(x, 2, return_indices=True), output_size=x.shape)", IMAGES),
    ("MaxUnpool2d(3, 1, 1)(*MaxPool2d(3, 1, 1, return_indices=True)(x))", IMAGES),
    ("F.avg_pool2d(x, x.size()[2:])", IMAGES),
    ("F.max_pool2d(x, [2, 3], [])", IMAGES),
    ("F.normalize(x)", ROWS * [[1], [0], [1], [1], [1]]),
    ("F.normalize(x, 1, 0)", ROWS),
    ("F.softmax(x, 0, dtype=torch.float64).to(x.dtype)", ROWS),
    ("F.relu_(x)", ROWS),
    ("F.one_hot(x)", labels(5, 3, 4)),
    ("F.one_hot(x, 7)", labels(5)),
    ("F.interpolate(x, (3, 13), mode='nearest-exact')", labels(255, 1, 2, 7, 6).astype("uint8")),
    ("F.batch_norm(x, None, None, y, z, True)", IMAGES, normal(4), ROWS[0]),
    ("F.group_norm(x, 2, y, z)", IMAGES, normal(4), ROWS[0]),
    ("F.instance_norm(x, weight=y, bias=z)", IMAGES, normal(4), ROWS[0]),
    ("F.layer_norm(x, (4,), y, z)", ROWS, normal(4), ROWS[0]),
    ("F.conv1d(x, y, z, 2, 1, 3, 2)", SEQUENCES, normal(6, 2, 3), normal(6)),
    ("F.conv2d(x, y, None, 1, 'same', (1, 3), 2)", IMAGES, normal(6, 2, 4, 2)),
    ("F.conv_transpose2d(x, y, z, 2, 1, (0, 1), 2, (2, 1))", IMAGES, normal(4, 3, 2, 3), normal(6)),
    ("F.batch_norm(x, y.detach(), z.detach().exp(), y, z)", IMAGES, normal(4), ROWS[0]),
    ("F.normalize(x, eps=2.0)", ROWS),
    # Below eps, PyTorch's gradient is not that of its own result.
    ("CosineSimilarity(1, 2.0)(x, y).detach()", ROWS, ROWS[::-1]),
    ("F.hardsigmoid(x)", np.array([np.nan, 4])),
    ("F.log_softmax(x, 0, dtype=torch.float64).to(x.dtype)", ROWS),
    *((f"F.{name}(x)", CORNERS) for name in ["elu", "leaky_relu", "hardtanh", "softplus", "gelu"]),
    *((f"F.{name}(x)", CORNERS) for name in ["sigmoid", "tanh"]),
    *(
        (f"F.interpolate(x, (3, 4), mode={mode!r}, antialias=True)", IMAGES)
        for mode in ("bilinear", "bicubic")
    ),
    ("F.upsample(x, None, 2, 'bilinear', True)", IMAGES),
    *((f"F.pad(x, (2, 1), {mode!r})", SEQUENCES) for mode in ("reflect", "replicate", "circular")),
    ("F.pad(x, (1, 0, 0, 2, 1, 1), value=3)", IMAGES),
    ("MaxUnpool2d(3, 2, 1)(*MaxPool2d(3, 2, 1, return_indices=True)(x))", IMAGES[..., :5]),
]

# Each acts on w, the weight of a convolution, which has a gradient.
WEIGHT_TOOLS = """
init.uniform_(w, -2, 3); init.normal_(w, 1, 2); init.trunc_normal_(w, 1, 2, 0, 3); init.ones_(w)
init.constant_(w, 3); init.zeros_(w); init.eye_(w.data[..., 0, 0]); init.orthogonal_(w, 2)
init.xavier_uniform_(w); init.xavier_uniform_(w, 2); init.xavier_normal_(w, 2)
init.kaiming_uniform_(w); init.kaiming_uniform_(w, 0.3, 'fan_out'); init.kaiming_normal_(w, 0.3)
init.kaiming_normal_(w, mode='fan_out', nonlinearity='tanh'); init.calculate_gain('leaky_relu')
[init.calculate_gain(name) for name in ('linear', 'conv2d', 'sigmoid', 'tanh', 'relu', 'selu')]
utils.clip_grad_norm_(w, 0.5); utils.clip_grad_norm_([w], 0.5, 1); utils.clip_grad_norm_([w], 99)
utils.clip_grad_norm_([w], 0.5, torch.inf); utils.clip_grad_value_([w], 0.5)
init.orthogonal_(w, generator=torch.Generator()); init.normal_(w, generator=torch.Generator())
init.kaiming_uniform_(w, nonlinearity='tanh', generator=torch.Generator())
utils.parameters_to_vector([w, w[0]]); utils.vector_to_parameters(torch.arange(72.0), [w])
"""

# (source, the input, words that our message must hold). PyTorch refuses each of them too.
REFUSALS = [
    ("Linear(400, 10)(x)", normal(64, 256), "400 input features but got 256.*in_features=256"),
    ("Linear(168, 10)(x)", IMAGES, "flatten"),
    ("Linear(4, 2)(x.double())", ROWS, "float64 input but float32 weight"),
    ("Linear(4, 2)(x.long())", ROWS, r"\.float\(\)"),
    ("Linear(4, 2)(x.detach().numpy())", ROWS, "expects a Tensor"),
    ("Linear(4 / 2, 2)", ROWS, "//"),
    ("Linear(-1, 2)", ROWS, "at least 0"),
    ("Conv2d(4, 2, 3)(x.byte())", IMAGES, "255"),
    ("Conv2d(4, 2, 3)(x.permute(0, 2, 3, 1))", IMAGES, "permute"),
    ("Conv2d(4, 2, 3)(x)", ROWS, "batch, channels, height, width"),
    ("Conv2d(4, 2, 9)(x)", IMAGES, "does not fit"),
    ("Conv2d(4, 2, 3, stride=0)(x)", IMAGES, "stride.*0"),
    ("Conv2d(4, 2, 3, padding=-1)(x)", IMAGES, "padding.*-1"),
    ("Conv2d(4, 2, 3, groups=0)", IMAGES, "groups.*0"),
    ("Conv2d(4, 3, 3, groups=2)", IMAGES, "3 channels"),
    ("Conv2d(4, 2, 3, 2, 'same')", IMAGES, "stride 1"),
    ("Conv2d(4, 2, 3, padding='full')", IMAGES, "'full'"),
    ("Conv2d(4, 2, 3, padding_mode='mirror')", IMAGES, "'mirror'"),
    ("Conv1d(4, 2, 3)(x)", IMAGES, "length"),
    ("F.conv2d(x, torch.ones(3, 3))", IMAGES, "4 axes"),
    ("ConvTranspose2d(3, 2, 3)(x)", IMAGES, "in_channels=4"),
    ("ConvTranspose2d(4, 2, 3, 2, output_padding=2)(x)", IMAGES, "output_padding"),
    ("ConvTranspose2d(4, 2, 1, padding=4)(x)", IMAGES, "leaves an output"),
    ("ConvTranspose2d(4, 2, 3, 2)(x, (20, 13))", IMAGES, "output_size"),
    ("ConvTranspose2d(4, 2, 3, padding_mode='reflect')", IMAGES, "zeros"),
    ("Fold(5, 2)(x)", SEQUENCES, "16"),
    ("MaxPool2d(2, padding=2)(x)", IMAGES, "padding"),
    ("MaxPool2d(0)(x)", IMAGES, "kernel_size.*0"),
    ("MaxPool2d(2, 0)(x)", IMAGES, "stride.*0"),
    ("AvgPool2d(8)(x)", IMAGES, "does not fit"),
    ("MaxUnpool2d(2)(x, x.long() * 0 + 999)", IMAGES, "999"),
    ("MaxUnpool2d(2)(x, x.long() * 0, (20, 20))", IMAGES, "output_size"),
    ("AdaptiveAvgPool2d(-1)(x)", IMAGES, "-1"),
    ("BatchNorm1d(4)(x[:1])", ROWS, "more than 1 value"),
    ("BatchNorm2d(4)(x)", ROWS, "4 axes"),
    ("BatchNorm2d(3)(x)", IMAGES, "4 channels"),
    ("BatchNorm2d(3).eval()(x)", IMAGES, "4 channels"),
    ("BatchNorm2d(4)(x.double())", IMAGES, "dtype"),
    ("F.batch_norm(x, None, None)", IMAGES, "running_mean"),
    ("InstanceNorm2d(4)(x[:, :, :1, :1])", IMAGES, "more than one"),
    ("LayerNorm(5)(x)", IMAGES, r"\(5,\)"),
    ("GroupNorm(3, 4)", IMAGES, "groups"),
    ("GroupNorm(2, 6)(x)", IMAGES, "4 channels"),
    ("Dropout(1.5)", ROWS, "1.5"),
    ("F.dropout(x, -0.1, training=False)", ROWS, "-0.1"),
    ("Embedding(5, 2)(x)", np.array([5]), "label 5"),
    ("Embedding(5, 2)(x)", np.array([-1]), "label -1"),
    ("Embedding(5, 2)(x)", ROWS, "long"),
    ("Embedding(5, 2, padding_idx=5)", ROWS, "padding_idx"),
    ("F.one_hot(x, 3)", np.array([3]), "label 3"),
    ("F.one_hot(x)", np.array([-1]), "label -1"),
    ("PReLU(3)(x)", IMAGES, "3 slopes"),
    ("LeakyReLU()(x.long())", ROWS, "float"),
    ("ReLU(True)(x)", ROWS, "leaf"),
    ("GELU('fast')(x)", ROWS, "'fast'"),
    ("PixelShuffle(3)(x)", IMAGES, "divisible"),
    ("Upsample()(x)", IMAGES, "size or scale_factor"),
    ("Upsample(4, 2)(x)", IMAGES, "size or scale_factor"),
    ("Upsample(4, mode='bilinear')(x)", SEQUENCES, "bilinear"),
    ("Upsample(4, align_corners=True)(x)", IMAGES, "align_corners"),
    ("Upsample(scale_factor=0.01)(x)", IMAGES, "cannot resize"),
    ("F.interpolate(x, 4, antialias=True)", IMAGES, "antialias"),
    ("F.pad(x, (1, 2, 3))", IMAGES, "pairs"),
    ("F.pad(x, (1, 1) * 3)", ROWS, "pairs"),
    ("F.pad(x, (-3, -3))", ROWS, "crops"),
    ("F.pad(x, (1, 1), 'reflect', 2.0)", ROWS, "value"),
    ("LazyLinear(2).weight.shape", ROWS, "one batch"),
    ("init.ones_(LazyLinear(2).weight).numel()", ROWS, "one batch"),
    ("Sequential(ReLU)", ROWS, r"ReLU\(\.\.\.\)"),
    ("Sequential([ReLU()])", ROWS, r"\*layers"),
    ("Sequential(ReLU())[1]", ROWS, "out of range"),
    ("Module()(x)", ROWS, "forward"),
    ("Linear(2, 2).to(torch.int64)", ROWS, "floating point"),
]


@pytest.mark.parametrize("dtype", DTYPES)
@table(LAYERS)
def test_layer(like_pytorch, source, arrays, dtype):
    compare_recorded(like_pytorch, *layer_case(source, arrays, dtype))


@pytest.mark.parametrize("dtype", DTYPES)
@table(FUNCTIONS)
def test_function(like_pytorch, source, arrays, dtype):
    compare_recorded(like_pytorch, *function_case(source, arrays, dtype))


@pytest.mark.parametrize("source", WEIGHT_TOOLS.strip().replace("\n", "; ").split("; "))
def test_initializers_and_utilities(like_pytorch, source):
    def run(lib):
        w = as_tensor(lib, normal(3, 4, 2, 3))
        w.sin().sum().backward()
        lib.manual_seed(0)
        return evaluate(lib, source, w=w), w, w.grad

    like_pytorch(run)


@pytest.mark.parametrize(
    "source",
    [
        *dict.fromkeys(source for source, *_ in LAYERS),
        "MaxUnpool2d(2)",
        "CrossEntropyLoss()",
        "Sequential()",
        "ModuleList()",
        "ModuleList([ReLU(), ReLU(), Sequential(Tanh()), Sequential(Tanh()), ReLU()])",
        "ModuleDict({'b': ReLU(), 'a': Sequential(Tanh())})",
        "Sequential(ReLU(), Tanh(), Sigmoid())[1:]",
        "Linear(2, 2).bias",
        "Linear(2, 2).requires_grad_(False).weight",
        "LazyBatchNorm1d().state_dict()",
        "Linear(2, 2).load_state_dict({}, strict=False)",
        "ReLU().load_state_dict({})",
    ],
)
def test_printing(like_pytorch, source):
    def printed(lib):
        lib.manual_seed(0)
        value = evaluate(lib, source)
        if isinstance(value, OrderedDict):  # Python's own way to print one changed in 3.12.
            return f"OrderedDict({list(value.items())})"
        return repr(value)

    like_pytorch(printed)


@pytest.mark.parametrize(("source", "x", "words"), REFUSALS, ids=[row[0] for row in REFUSALS])
def test_refusal_names_its_cause(source, x, words):
    with pytest.raises((RuntimeError, TypeError, IndexError), match=words):
        evaluate(tg, source, x=as_tensor(tg, x))


def test_pytorch_refuses_the_same(torch):
    for source, x, _ in REFUSALS:
        refusal = pytest.raises((RuntimeError, TypeError, IndexError, ValueError, AssertionError))
        with warnings.catch_warnings(action="ignore"), refusal:
            evaluate(torch, source, x=as_tensor(torch, x))
            pytest.fail(f"PyTorch accepts {source}")


@pytest.mark.parametrize(
    "path", ["nn", "nn.functional", "nn.init", "nn.utils", "optim", "optim.lr_scheduler"]
)
def test_arguments_have_pytorchs_names_order_and_defaults(torch, path):
    def arguments(function):
        parameters = inspect.signature(function).parameters.values()
        return [(p.name, p.default) for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]

    ours, theirs = map(operator.attrgetter(path), (tg, torch))
    unused = {
        "_stacklevel",
        "dtype",
        "out",
        "min_value",
        "max_value",
        "output_device",
        "dim",
    }  # at the end of PyTorch's
    checked = 0
    for name, value in vars(ours).items():
        other = getattr(theirs, name, None)
        if not getattr(value, "__module__", "").startswith(f"tinygrad_cnn.{path}"):
            continue
        if not (inspect.isclass(other) or inspect.isfunction(other)):
            continue
        if name != value.__name__ or name.startswith("Uninitialized"):  # an alias, or internal
            continue
        mine, expected = arguments(value), arguments(other)
        if mine and expected:
            assert mine == expected[: len(mine)], name
            assert {argument for argument, _ in expected[len(mine) :]} <= unused, name
            checked += 1
    assert checked
