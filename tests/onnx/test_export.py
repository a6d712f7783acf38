"""ONNX Runtime gives what the model gives, for other values and another batch size."""

import io
import sys
import weakref

import numpy as np
import pytest

import tinygrad_cnn as tg
import tinygrad_cnn.nn.functional as F
from tinygrad_cnn import nn
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.vision import models

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

BATCH = {"input": {0: "batch"}}


class Formula(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args):
        return self.function(*args)


def exported(model, args, **options):
    file = io.BytesIO()
    tg.onnx.export(model if isinstance(model, nn.Module) else Formula(model), args, file, **options)
    return file.getvalue()


def check(model, file, *inputs, tolerance=1e-5):
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, settings, providers=["CPUExecutionProvider"])
    feed = {port.name: x.numpy() for port, x in zip(session.get_inputs(), inputs, strict=True)}
    found = session.run(None, feed)
    with tg.no_grad():
        expected = model(*(x.clone() for x in inputs))
    for ours, theirs in zip(expected if isinstance(expected, tuple) else [expected], found):  # noqa: B905
        np.testing.assert_allclose(theirs, ours.numpy(), tolerance, tolerance, strict=True)


def settled(model, shape):
    """In eval mode, with statistics that keep the values near 1 in every layer."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    with tg.no_grad():
        model.train()(tg.randn(8, *shape))
    return model.eval()


class UNet(nn.Module):
    def __init__(self):
        super().__init__()

        def block(channels, out):
            return nn.Sequential(
                nn.Conv2d(channels, out, 3, padding=1), nn.BatchNorm2d(out), nn.ReLU(inplace=True)
            )

        self.down1, self.down2, self.bottom = block(3, 8), block(8, 16), block(16, 32)
        self.enlarge = nn.ConvTranspose2d(32, 16, 2, stride=2)
        self.up2, self.up1, self.head = block(32, 16), block(24, 8), nn.Conv2d(8, 3, 1)

    def forward(self, x):
        first = self.down1(x)
        second = self.down2(F.max_pool2d(first, 2))
        y = self.enlarge(self.bottom(F.max_pool2d(second, 2)))
        y = F.pad(y, (0, second.shape[3] - y.shape[3], 0, second.shape[2] - y.shape[2]))
        y = self.up2(tg.cat([second, y], 1))
        y = F.interpolate(y, first.shape[2:], mode="bilinear", align_corners=True)
        return self.head(self.up1(tg.cat([first, y], 1)))


@pytest.mark.parametrize("make", [models.resnet18, models.efficientnet_b0, UNet])
def test_whole_networks_at_other_batch_sizes(make):
    shape = 3, 67, 70
    model = settled(make(), shape)
    file = exported(model, tg.randn(1, *shape), dynamic_axes=BATCH)
    for batch in (1, 4):
        check(model, file, tg.randn(batch, *shape), tolerance=1e-4)


LAYERS = """
Conv2d(4, 6, (3, 2), (2, 1), (1, 2), (1, 2), groups=2); Conv2d(4, 2, 2, padding="same", bias=False)
Conv2d(4, 2, 3, padding=2, padding_mode="circular"); LazyLinear(3); Linear(10, 3, bias=False)
ConvTranspose2d(4, 6, (3, 4), (2, 3), (1, 0), (1, 2), groups=2)
ConvTranspose2d(4, 2, 2, 1, 0, 1, dilation=2)
MaxPool2d(3, 2, 1); MaxPool2d((2, 3), 2, 1, ceil_mode=True); MaxPool2d(2, 1, 1, dilation=3)
AvgPool2d((2, 3)); AvgPool2d(3, 2, 1, count_include_pad=False); AvgPool2d(3, 2, 1, ceil_mode=True)
Pool2d(3, 2, 1, mode="min"); AvgPool2d(2, divisor_override=3); AvgPool2d(3, 2, 1, True, False)
AdaptiveAvgPool2d(1); AdaptiveAvgPool2d((3, 4)); AdaptiveAvgPool2d(12); AdaptiveMaxPool2d((3, 4))
BatchNorm2d(4, affine=False); BatchNorm2d(4, track_running_stats=False); GroupNorm(2, 4)
InstanceNorm2d(4); InstanceNorm2d(4, affine=True); LayerNorm((7, 10)); LocalResponseNorm(3)
Upsample(scale_factor=(2, 3)); Upsample((14, 23), mode="bilinear")
Upsample(scale_factor=2, mode="bilinear", align_corners=True)
Upsample((5, 13)); Upsample((9, 4), mode="bicubic")
Upsample(scale_factor=1.5, mode="bilinear"); PixelShuffle(2); Flatten(); Flatten(0, 1)
ReflectionPad2d((1, 2, 3, 0)); ReplicationPad2d(2); ZeroPad2d((1, -1, 0, 2)); Dropout(); Identity()
ReLU6(); LeakyReLU(0.2, True); ELU(0.5); SELU(); GELU(); GELU("tanh"); SiLU(); Mish(); PReLU(4)
Hardswish(); Hardsigmoid(); Hardtanh(); Softplus(2); Tanh(); Softmax(1); LogSoftmax(-1)
"""
FORMULAS = """
x.view(len(x), -1); x.reshape(-1, 70); x.view(len(x) * 2, len(x[0]) // 2, -1); x.sum(0) / len(x)
x.permute(0, 2, 3, 1).contiguous(); x.mT @ x; x.flip(1, 3); x.roll(2, 3); x.repeat(2, 1, 1, 2)
x[:, 1, None, ::2]; x[..., -3:-1]; x[:, [2, 0, -1]]; x[-1]; x[1 : len(x)]; x.chunk(2, 1)
x[0, 0][tg.eye(7, 10) > 0]; tg.stack([x, -x], -1); tg.cat([x, x]); x[:, :1].expand_as(x)
x.max(1); x.min(3, keepdim=True); x.topk(2, 1); x.flatten(1).topk(3, largest=False); x.sort(2)
x.argmax(1); x.argmin(); x.max(); x.amin((2, 3)); x.std(1); x.var((0, 1)); x.norm(dim=2)
x.prod(1); x.logsumexp(1); x.cumsum(2); (x > 0).sum(1); F.normalize(x); x.mean((2, 3)).squeeze(1)
x.masked_fill(x < 0, 2.0); tg.where((x >= 0) & ~(x > 1), x, 1 - x); (x != 0) | (x == 1) ^ (x <= 0)
(x > 0) * (x < 1) + (x < -1); x.view(-1, 2, 2, 7, 10).transpose(1, 2).flatten(1, 2)
x.clamp(min=0); x.clamp(-1, 0.5); tg.maximum(x, x * x); tg.minimum(x, tg.tensor(0.5).double())
2**x + x**2; (x.abs() + 1).rsqrt(); x.exp().log() + x.abs().sqrt().log1p(); x.sigmoid().log2()
x.sin() + x.cos() + x.atan() + x.erf(); x.sign() + x.floor() + x.ceil() + x.round()
(x * 9).long() // 4 % -3; x // 0.7 + x % 0.7
(x * 3).long(); (x * 3).int() / 2; x.double().sum(1); x.half().float(); x.detach() + x.data
tg.zeros_like(x) + x; tg.cat([x, tg.ones(len(x), 1, 7, 10)], 1); x * tg.arange(10); x
F.conv1d(x[:, :, 0], tg.ones(2, 4, 3), padding=1); F.max_pool1d(x[:, 0], 3)
F.embedding(x.argmax(1), tg.eye(4)); F.one_hot(x.argmax(1), 4); x.gather(1, x.argmax(1, True))
tg.atan2(x, x.flip(1)); tg.atan2(x.round(), x.flip(1).round()); x.fmod(-0.7); (x * 9).long().fmod(4)
x.trunc() + x.expm1()
x.div(0.3, rounding_mode="trunc"); (x * 9).int().div(-4, rounding_mode="trunc")
(x.relu() / x.round()).isfinite(); (x > 1).any(1); x.round().all(3, True); (x > 9).any()
F.max_pool2d(x.relu(), (2, 3), 2, 1, (2, 1), True, True); F.adaptive_max_pool2d(x, 3, True)
F.max_pool1d(x[:, 0], 3, return_indices=True); tg.zeros_like(x).scatter(1, x.argmax(1, True), 1.0)
x[tg.arange(len(x)), x.mean((2, 3)).argmax(1)]; x[tg.tensor([[0], [-1]]), tg.tensor([3, -2, 0])]
tg.einsum("nchw,ndhw->ncd", x, x); tg.vision.transforms.Normalize([1, 2, 3, 4], [2])(x)
"""


def cases(text):
    return [case.strip() for line in text.split("\n") for case in line.split(";") if case]


def check_dynamic(model):
    file = exported(model, tg.randn(1, 4, 7, 10), dynamic_axes=BATCH)
    check(model, file, tg.randn(7, 4, 7, 10))


@pytest.mark.parametrize("layer", cases(LAYERS))
def test_layers(layer):
    model = eval(layer, vars(nn).copy()).eval()
    model(tg.randn(2, 4, 7, 10))
    for parameter in model.parameters():
        nn.init.normal_(parameter)
    check_dynamic(model)


@pytest.mark.parametrize("formula", cases(FORMULAS))
def test_formulas(formula):
    check_dynamic(eval(f"lambda x: {formula}"))


@pytest.mark.parametrize("window", [(2, 2, 0), ((3, 2), 2, 1)])
def test_unpooling_as_in_segnet(window):
    def model(x):
        maxima, indices = F.max_pool2d(x, *window, return_indices=True)
        return F.max_unpool2d(maxima.exp(), indices, *window, output_size=x.shape)

    check_dynamic(model)


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_a_spatial_transformer(padding):
    def model(x):
        grid = F.affine_grid(x[:, 0, :2, :3], (len(x), 4, 5, 6))
        return F.grid_sample(x, grid, padding_mode=padding)

    check_dynamic(model)


@pytest.mark.parametrize(
    "edit",
    [
        "y += x; y.relu_()",
        "y[:, 1] = 5",
        "y[:, :2] *= x[:, 2:]",
        "y[..., 0] = x[..., 1].sigmoid()",
        "y[y < 0] = 0",
        "y[:, [0, 3]] = x[:, :1]",
        "y[:, 2].mul_(3)",
        "y.view(len(y), -1)[:, 5:9].zero_()",
        "y.mT.relu_()",
        "part = y[:, 1:]; y.relu_(); y = part + 1",
        "part = y[:, 1]; y[:, :2].neg_(); y = part",
        "y = tg.zeros(len(x), 4, 7, 10); y[:, 1] = x[:, 0]; y[:, 2] += x[:, 1]",
        "y.data.clamp_(0, 1)",
        "y.data = y.data.sign()",
        "y.data[:, 0] = 1",
        "y.add_(x.mT.contiguous().mT)",
        "y.unsqueeze_(1)",
    ],
)
def test_edits_in_place(edit):
    def model(x):
        names = {"x": x, "y": x * 2}
        exec(edit, globals(), names)
        return names["y"]

    check_dynamic(model)


def ports(values):
    return {
        value.name: [d.dim_param or d.dim_value for d in value.type.tensor_type.shape.dim]
        for value in values
    }


class Pair(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.norm = nn.Embedding(30, 3), nn.BatchNorm1d(3)

    def forward(self, x, labels, scale=1):
        y = self.norm(x + self.embed(labels)) * scale
        return y, y.argmax(1)


@pytest.mark.parametrize(
    "dynamic",
    [
        {"dynamic_axes": {"x": {0: "N"}, "labels": [0], "scores": {0: "N"}}},
        {"dynamic_shapes": ({0: "N"}, {0: "N"}, None)},
        {"dynamic_shapes": {"labels": {0: "N"}, "x": {0: "N"}}},
    ],
)
def test_names_and_several_inputs(dynamic, tmp_path):
    model, path = Pair(), tmp_path / "重み.onnx"
    names = {"input_names": ["x", "labels"], "output_names": ["scores"]}
    tg.onnx.export(model, (tg.randn(2, 3), tg.tensor([0, 3]), 2), path, **names, **dynamic)
    assert model.training and model.norm.num_batches_tracked == 0
    onnx.checker.check_model(whole := onnx.load(path), full_check=True)
    assert ports(whole.graph.input) == {"x": ["N", 3], "labels": ["N"]}
    assert ports(whole.graph.output) == {"scores": ["N", 3], "output_1": ["N"]}
    assert {"embed.weight", "norm.running_var"} <= {each.name for each in whole.graph.initializer}
    check(lambda *x: model.eval()(*x, 2), path, tg.randn(6, 3), tg.arange(6))


def test_the_batch_is_fixed_unless_asked():
    model = nn.Sequential(nn.Flatten(), nn.Linear(6, 2))
    file = exported(model, tg.zeros(4, 2, 3))
    assert ports(onnx.load_from_string(file).graph.input) == {"input": [4, 2, 3]}
    check(model, file, tg.randn(4, 2, 3))


@pytest.mark.parametrize("opset", [11, 12, 13, 17, 18, 20])
def test_opsets(opset):
    layers = nn.Conv2d(3, 9, 3), nn.BatchNorm2d(9), nn.ReLU6(), nn.MaxPool2d(2)
    layers += (nn.Upsample(scale_factor=2), Formula(lambda x: (x <= 1) + x.sum(1)[:, None]))
    head = nn.Softmax(1), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(9, 8)
    model = nn.Sequential(*layers, *head).eval()
    file = exported(model, tg.randn(1, 3, 8, 8), dynamic_axes=BATCH, opset_version=opset)
    assert onnx.load_from_string(file).opset_import[0].version == opset
    check(model, file, tg.randn(4, 3, 8, 8))


def test_an_opset_that_lacks_an_op():
    with pytest.raises(
        InputError, match="opset 10 cannot hold(?s:.*)Round(?s:.*)Try opset_version"
    ):
        exported(tg.round, tg.ones(2), opset_version=10)


def test_every_op_that_it_lacks_is_named_and_no_file_is_touched(tmp_path):
    (path := tmp_path / "old.onnx").write_bytes(b"old")
    model = Formula(lambda x: F.dropout(tg.linalg.inv(x))[None, [0], [1]])
    with pytest.raises(NotImplementedError, match="inverse; dropout; index with tensors"):
        tg.onnx.export(model, tg.randn(2, 2), path)
    assert path.read_bytes() == b"old"


def test_a_lacking_op_does_no_harm_on_constants_or_off_the_path():
    check_dynamic(lambda x: (x.median(), x + tg.ones(10).median())[1])


def test_a_users_op_is_not_taken_for_ours():
    @tg.engine.op(x=lambda g: g)
    def relu(x):
        return x + 1

    with pytest.raises(NotImplementedError, match="lacks these ops: relu"):
        exported(relu, tg.randn(3))


@pytest.mark.parametrize(
    "formula",
    cases("""
x / x.max().item(); tg.from_numpy(np.sin(x.numpy())); x + tg.randn_like(x); tg.tensor(x.tolist())
x if x.sum() < 1e9 else -x; x / 255 if x.max().item() > 1 else x; F.one_hot((x > 9).long())
x if x.numpy().max() < 9 else -x; x if x.max().tolist() < 9 else -x
x * len(x[x > 9]); x * len((x > 9).nonzero()); (x > 9).long().unique(); (x > 9).float().histc(2)
"""),
)
@pytest.mark.parametrize("axes", [None, BATCH])
def test_what_no_op_has_recorded_is_refused(formula, axes):
    with pytest.raises(InputError, match="input.* values"):
        exported(eval(f"lambda x: {formula}"), tg.zeros(1, 4, 6, 6), dynamic_axes=axes)


def test_a_model_that_counts_its_calls_is_refused():
    model = Formula(lambda x: x * model.calls.add_(1))
    model.register_buffer("calls", tg.zeros(1))
    with pytest.raises(InputError, match="counters"):
        exported(model, tg.ones(2))
    assert model.calls == 0


def test_the_runs_keep_no_feature_maps():
    alive = []

    def model(x):
        first = weakref.ref((x + 1).array)
        alive.append(first() is not None)
        return x

    exported(model, tg.ones(2, 3), dynamic_axes=BATCH)
    assert alive == [False] * 4


@pytest.mark.parametrize("formula", ["x + tg.eye(len(x))[:, :1]", "tg.stack(list(x))"])
def test_what_cannot_follow_the_batch_size_is_refused(formula):
    with pytest.raises(InputError, match="batch size"):
        exported(eval(f"lambda x: {formula}"), tg.randn(1, 4), dynamic_axes=BATCH)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dynamic_axes": {"image": [0]}}, "only .'input', 'output'"),
        ({"dynamic_axes": {"input": {0: "batch", 1: "width"}}}, "only the batch"),
        ({"input_names": ["a", "b"]}, "has 1 input"),
        ({"input_names": ["weight"]}, "share the names"),
        ({"opset_version": 99}, "must be from 9 to"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        exported(nn.Linear(2, 2), tg.randn(1, 2), **options)


def test_tensors_inside_an_argument_are_not_frozen_into_the_file():
    with pytest.raises(InputError, match="tensor of its own"):
        exported(lambda x, more: x + more["y"], (tg.ones(2), {"y": tg.ones(2)}))


def test_without_the_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match="pip install onnx"):
        exported(nn.ReLU(), tg.ones(1))
