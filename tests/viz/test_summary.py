import math
import pickle
import random
import threading

import numpy as np
import pytest

import tinygrad_cnn as tg
import tinygrad_cnn.nn.functional as F
from tests.viz.support import traced
from tinygrad_cnn import nn, viz
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.vision.models import resnet18


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(1, 6, 5, padding=2), nn.Conv2d(6, 16, (5, 3))
        self.fc, self.spare = nn.Linear(16 * 10 * 12, 10), nn.Linear(1, 1).requires_grad_(False)

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.conv1(x)), 2)
        return self.fc(self.conv2(x).view(len(x), -1))


def test_the_table():
    assert str(viz.summary(Net(), (1, 28, 28))).splitlines() == [
        "Layer  Kind          Output      Parameters  Receptive field",
        "─" * 60,
        "conv1  Conv2d        1×6×28×28          156              5×5",
        "       F.relu        1×6×28×28            0              5×5",
        "       F.max_pool2d  1×6×14×14            0              6×6",
        "conv2  Conv2d        1×16×10×12       1,456            14×10",
        "fc     Linear        1×10            19,210              all",
        "─" * 60,
        "20,824 parameters, 20,822 of them trainable; 2 are in no layer that ran",
    ]


def test_resnet18_has_its_known_size_and_field():
    found = viz.summary(resnet18(), (2, 3, 32, 32))
    rows = {row.name: row for row in found.rows}
    assert found.parameters == sum(row.parameters for row in found.rows) == 11_689_512
    assert rows["layer2.0.downsample.0"].receptive_field == (43, 43)  # the shortcut's own
    assert rows["layer4.1.bn2"].receptive_field == (435, 435)
    assert rows["fc"].output_shape == (2, 1000)


def conv(*args, **kwargs):
    return nn.Conv2d(2, 2, *args, **kwargs)


@pytest.mark.parametrize(
    "make",
    [
        lambda: [conv((3, 5), (2, 1)), nn.AvgPool2d(3, 2), conv(3, dilation=(1, 2))],
        lambda: [conv(4, padding="same", padding_mode="reflect"), nn.BatchNorm2d(2), conv(3)],
        lambda: [conv(3, 2), nn.GELU(), nn.Upsample(scale_factor=2), conv(3)],
        lambda: [conv(3, 2), nn.Upsample(scale_factor=2, mode="bilinear")],
        lambda: [conv(3, 2), nn.ConvTranspose2d(2, 2, 4, 2, 1), nn.SiLU(inplace=True)],
        lambda: [Function(lambda x: x[..., ::2, ::3]), conv(3), nn.Softmax(1)],
        lambda: [Function(lambda x: tg.cat([x[:, :1], F.avg_pool2d(x, 5, 1, 2)[:, 1:]], 1))],
        lambda: [Function(lambda x: x.clone().add_(F.avg_pool2d(x, 5, 1, 2))), conv(3)],
        lambda: [
            conv(3),
            Function(lambda x: x.permute(0, 2, 3, 1)),
            nn.Linear(2, 2),
            Function(lambda x: x.permute(0, 3, 1, 2)),
            conv((1, 3)),
        ],
    ],
)
def test_the_field_is_as_wide_as_the_gradient_reaches(make):
    model = nn.Sequential(*make()).eval()
    x = tg.randn(1, 2, 40, 40, requires_grad=True)
    out, widest = model(x), tg.zeros(2, dtype=tg.int64)
    for shift in range(2):  # after upsampling, neighbours differ
        middle = out[0, :, out.shape[2] // 2 + shift, out.shape[3] // 2 + shift]
        (slope,) = tg.autograd.grad((middle**2).sum(), x, retain_graph=True)
        seen = slope.nonzero()[:, 2:]
        widest = widest.maximum(seen.amax(0) - seen.amin(0) + 1)
    assert viz.summary(model, (2, 40, 40)).rows[-1].receptive_field == tuple(widest.tolist())


@pytest.mark.parametrize(
    ("layers", "shape", "shown"),
    [
        (lambda: [conv(3), nn.AdaptiveAvgPool2d(1), conv(1)], (2, 9, 9), "all"),
        (lambda: [conv(3), nn.Flatten()], (2, 9, 9), "3×3"),
        (lambda: [conv(3), nn.Flatten(), nn.Linear(2, 1)], (2, 3, 3), "all"),
        (lambda: [conv(3), Function(lambda x: x.mean(3))], (2, 9, 9), "3×all"),
        (lambda: [conv(3), Function(lambda x: x.cumsum(2))], (2, 9, 9), "?"),
        (lambda: [nn.Conv1d(2, 2, 5, 2), nn.MaxPool1d(2)], (2, 30), "7"),
        (lambda: [nn.Linear(4, 2)], (4,), ""),
    ],
)
def test_fields_that_are_no_plain_window(layers, shape, shown):
    assert viz.summary(nn.Sequential(*layers()), shape).rows[-1].cells()[-1] == shown


def test_a_shared_layer_is_counted_once():
    layer = nn.Linear(3, 3)
    found = viz.summary(nn.Sequential(layer, layer), (3,))
    assert [row.parameters for row in found.rows] == [12, 0]
    assert found.parameters == 12


def test_integer_input_and_float64_weights():
    model = nn.Sequential(nn.Embedding(5, 3), nn.Linear(3, 2)).double()
    assert viz.summary(model, (7,), tg.int64).rows[-1].output_shape == (1, 7, 2)
    assert viz.summary(model[1], (3,)).rows[-1].output_shape == (1, 2)


class Meddler(nn.Module):
    """Changes itself in every way that a forward can."""

    def __init__(self):
        super().__init__()
        self.norm, self.drop, self.lazy = nn.BatchNorm2d(2), nn.Dropout().eval(), nn.LazyLinear(3)
        self.register_buffer("calls", tg.zeros(()))
        self.computed = self.norm.weight * 2  # no leaf, so deepcopy would refuse it
        self.log, self.lock = [], threading.Lock()

    def forward(self, x):
        self.calls += 1
        self.norm.weight.data *= 2
        self.last = self.drop(self.norm.train()(x + tg.rand(1))).flatten(1)
        self.log.append(self.last)
        return self.lazy(self.last)


@pytest.mark.parametrize("shape", [(2, 4, 4), (5, 4, 4)])
def test_the_model_is_left_as_it_was_even_after_an_error(shape):
    model = Meddler()
    weight, random = model.norm.weight, tg.get_rng_state()
    pending = (weight * weight).sum()
    if shape[0] == 2:
        assert viz.summary(model, shape).rows[-1].parameters == 99
    else:
        with pytest.raises(InputError):
            viz.summary(model, shape)
    assert [module.training for module in model.modules()] == [True, True, False, True]
    assert model.norm.weight is weight and weight.tolist() == [1, 1]
    assert not model.norm.running_mean.any() and model.calls == 0
    assert model.log == [] and not hasattr(model, "last")
    assert type(model.lazy) is nn.LazyLinear
    assert tg.equal(tg.get_rng_state(), random)
    pending.backward()
    assert model(tg.ones(2, 2, 3, 3)).shape == (2, 3) and math.isfinite(weight.grad.sum())


@pytest.mark.parametrize("shape", [28, (1, 0, 28), (None, 1, 28, 28), tg.zeros(1, 28, 28)])
def test_a_bad_shape_is_refused(shape):
    with pytest.raises(InputError, match=r"such as \(1, 28, 28\)"):
        viz.summary(Net(), shape)


@pytest.mark.parametrize(
    "name",
    "modules children parameters buffers named_children named_buffers eval train to".split(),  # noqa: SIM905
)
def test_a_model_may_use_a_methods_name_for_something_else(name):
    model, x = nn.Sequential(Net(), nn.Dropout(1.0)), tg.rand(1, 1, 28, 28)
    expected = str(viz.summary(model, x.shape))
    for module in (model, model[0], model[0].conv1):
        setattr(module, name, [model[0].conv2])
    assert str(viz.summary(model, x.shape)) == expected
    assert viz.feature_maps(model, x).rows[-1].maps.any()  # so the dropout was off
    assert "0.conv1.weight" in traced(model, x).draw().source
    assert "0.conv1.weight" in viz.make_dot(model(x), model).source


def test_overrides_that_set_the_mode_are_called_and_others_are_not():
    class Switched(nn.Identity):
        def train(self, mode=True):
            self.forward = lambda x: x if mode else x[:, :2]
            return super().train(mode)

    class Trainer(nn.Sequential):
        def train(self, loader):
            raise AssertionError("summary must not train")

        eval = train

    assert viz.summary(Trainer(Switched()), (5,)).rows[0].output_shape == (1, 2)


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize(
    "use", [lambda out: out.register_hook(print), tg.Tensor.retain_grad, tg.Tensor.numpy]
)
def test_a_hook_may_need_the_tape_or_need_there_to_be_none(use, frozen):
    model = nn.Sequential(nn.ReLU(inplace=True), Net()).requires_grad_(not frozen)
    expected = str(viz.summary(model, (1, 28, 28)))
    model[1].conv2.register_forward_hook(lambda _, __, out: [use(out), None][1])
    assert str(viz.summary(model, (1, 28, 28))) == expected
    image = -tg.ones(28, 28)
    assert len(viz.feature_maps(model, image).rows) == 7
    assert (image == -1).all() and not image.requires_grad


class Conditional(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.conv, self.other = nn.Embedding(5, 2), nn.Conv2d(1, 2, 3), nn.ReLU()

    def forward(self, labels, image, second):
        return self.other(self.conv(image) + self.embed(labels)[..., None, None] + second)


@pytest.mark.parametrize("batch", [(), (4,)])
def test_several_inputs(batch):
    shapes = [batch, (*batch, 1, 8, 9), (*batch, 2, 6, 7)]
    found = viz.summary(Conditional(), shapes, [tg.int64, None, None])
    n = batch[0] if batch else 1
    assert [row.output_shape for row in found.rows] == [(n, 2, 6, 7), (n, 2), (n, 2, 6, 7)]
    assert [row.receptive_field for row in found.rows] == [(3, 3), (), (3, 3)]
    with pytest.raises(InputError, match=r"3 input shape\(s\) but 1 dtype"):
        viz.summary(Conditional(), shapes, [tg.int64])


def test_the_random_numbers_of_numpy_and_python_are_put_back_too():
    class Noisy(nn.Module):
        def forward(self, x):
            return x + np.random.random() + random.random()

    before = pickle.dumps((np.random.get_state(), random.getstate()))
    viz.summary(Noisy(), (3,))
    assert pickle.dumps((np.random.get_state(), random.getstate())) == before
