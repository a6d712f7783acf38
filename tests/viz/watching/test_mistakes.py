"""In a program with one planted mistake, the first finding is that mistake."""

import re

import numpy as np
import pytest

import tinygrad_cnn as tg
import tinygrad_cnn.nn.functional as F
from tests.viz.watching.programs import (
    CNN,
    accuracy,
    adam,
    batches,
    digits,
    dropout_net,
    fit,
    in_order,
    initialised,
    mlp,
    norm_net,
    players,
    sgd,
    step,
    validate,
    verdict,
    watched,
)
from tinygrad_cnn import nn, optim

MISTAKES = {}


def planted(kind, **programs):
    """Lists `programs` under `kind`, or decorates one."""
    MISTAKES.update({name: (kind, program) for name, program in programs.items()})
    return lambda program: planted(kind, **{program.__name__: program})


def loop(order, optimizer=sgd):
    """A loop whose body is spelled in letters: zero_grad, backward, step."""
    model = CNN()
    optimizer = optimizer(model)
    for x, y in batches():
        loss = F.cross_entropy(model(x), y)
        for letter in order:
            {"z": optimizer.zero_grad, "b": loss.backward, "0": lambda: model.zero_grad(False)}.get(
                letter, lambda: optimizer.step()
            )()


class Plain(optim.Optimizer):
    def __init__(self, model):
        super().__init__(model.parameters(), {"lr": 0.1})

    def step(self):
        for p in self.param_groups[0]["params"]:
            p.data.add_(p.grad, alpha=-0.1)


planted(
    "stale_gradients",
    no_zero_grad=lambda: loop("bs"),
    no_zero_grad_with_adam=lambda: loop("bs", adam),
    no_zero_grad_with_own_optimizer=lambda: loop("bs", Plain),
)


@planted("stale_gradients")
def by_hand_without_zeroing():
    w = tg.zeros(196, 10, requires_grad=True)
    for x, y in batches():
        F.cross_entropy(x.flatten(1) @ w, y).backward()
        w.data = w.data - 0.1 * w.grad


@planted("stale_gradients")
def zeroed_once_an_epoch_and_clipped():
    optimizer = adam(model := mlp())
    for _ in range(3):
        optimizer.zero_grad()
        for x, y in batches(8):
            F.cross_entropy(model(x), y).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimizer.step()


@planted("stale_gradients")
def gan_that_zeroes_one_player():
    generator, judge, makes, judges = players()
    for x, _ in batches(10):
        fake = generator(tg.randn(32, 8))
        step(judges, verdict(judge(x), 1) + verdict(judge(fake.detach()), 0))
        verdict(judge(fake), 1).backward()
        makes.step()


planted(
    "no_update",
    no_step=lambda: loop("zb"),
    no_step_or_zero_grad=lambda: loop("b"),
    no_backward=lambda: loop("zs"),
    zeroed_before_step=lambda: loop("bzs"),
    zeroed_in_place_before_step=lambda: loop("b0s", adam),
    step_before_backward=lambda: loop("zsb"),
    optimizer_of_another_model=lambda: fit(mlp(), adam(mlp())),
    optimizer_of_one_layer=lambda: fit(model := CNN(), adam(model.fc2)),
    layer_made_in_forward=lambda: fit(CNN(last=lambda x: nn.Linear(10, 10)(x))),
)


@planted("no_update")
def head_replaced_after_the_optimizer_was_made():
    optimizer = adam(model := CNN())
    model.fc2 = nn.Linear(32, 10)
    fit(model, optimizer)


@planted("no_update")
def by_hand_with_no_update():
    w = tg.zeros(196, 10, requires_grad=True)
    for x, y in batches(5):
        F.cross_entropy(x.flatten(1) @ w, y).backward()
        w.grad.zero_()


@planted("no_update")
def step_outside_the_loop():
    optimizer = adam(model := mlp())
    for _ in range(3):
        for x, y in batches(10):
            optimizer.zero_grad()
            F.cross_entropy(model(x), y).backward()
        optimizer.step()


@planted("no_update")
def update_that_only_rebinds_a_name():
    model = mlp()
    for x, y in batches(10):
        model.zero_grad()
        F.cross_entropy(model(x), y).backward()
        for p in model.parameters():
            p = p - 0.1 * p.grad


planted(
    "cut_graph",
    detach=lambda: fit(CNN(lambda x: x.flatten(1).detach())),
    data=lambda: fit(CNN(lambda x: x.data.flatten(1))),
    numpy=lambda: fit(CNN(lambda x: tg.from_numpy(np.tanh(x.detach().numpy())).flatten(1))),
    tensor=lambda: fit(CNN(lambda x: tg.tensor(x).flatten(1))),
    loss_rewrapped=lambda: fit(
        mlp(), loss=lambda out, y: tg.tensor(F.cross_entropy(out, y).item(), requires_grad=True)
    ),
    loss_of_argmax=lambda: fit(
        mlp(), loss=lambda out, y: F.mse_loss(out.argmax(1).float().requires_grad_(), y.float())
    ),
)


@planted("cut_graph")
def gan_that_detaches_for_both_players():
    generator, judge, makes, judges = players()
    for x, _ in batches(10):
        fake = generator(tg.randn(32, 8)).detach()
        step(judges, verdict(judge(x), 1) + verdict(judge(fake), 0))
        step(makes, verdict(judge(fake), 1))


@planted("cut_graph")
def gan_that_detaches_for_the_wrong_player():
    generator, judge, makes, judges = players()
    for x, _ in batches(10):
        fake = generator(tg.randn(32, 8))
        step(judges, verdict(judge(x), 1) + verdict(judge(fake), 0))
        step(makes, verdict(judge(fake.detach()), 1))


@planted("cut_graph")
def middle_layer_under_no_grad():
    model = CNN()
    model.fc1.forward = tg.no_grad()(model.fc1.forward)
    fit(model)


def one_hot(loss):
    return lambda out, y: loss(out, F.one_hot(y, 10).float())


planted(
    "loss_mismatch",
    softmax_twice=lambda: fit(mlp(nn.Softmax(1)), loss=nn.CrossEntropyLoss()),
    softmax_twice_with_weights=lambda: fit(
        mlp(nn.Softmax(1)), loss=nn.CrossEntropyLoss(tg.ones(10))
    ),
    sigmoid_twice=lambda: fit(mlp(nn.Sigmoid()), loss=one_hot(nn.BCEWithLogitsLoss())),
    nll_of_scores=lambda: fit(CNN(), loss=F.nll_loss),
    nll_of_probabilities=lambda: fit(CNN(last=lambda x: x.softmax(1)), loss=F.nll_loss),
    softmax_over_the_batch=lambda: fit(mlp(nn.LogSoftmax(0)), loss=F.nll_loss),
    softmax_over_the_batch_for_mse=lambda: fit(mlp(nn.Softmax(0)), loss=one_hot(F.mse_loss)),
    targets_beyond_tanh=lambda: fit(
        mlp(nn.Tanh()), sgd, lambda out, y: F.mse_loss(out, y[:, None].expand(-1, 10).float())
    ),
    targets_below_relu=lambda: fit(
        mlp(nn.ReLU()), loss=one_hot(lambda out, y: F.mse_loss(out, y - 1))
    ),
    every_pair=lambda: fit(mlp(nn.Linear(10, 1)), loss=lambda out, y: ((out - y) ** 2).mean()),
)
planted(
    "wrong_mode",
    dropout_left_on=lambda: accuracy(fit(dropout_net())),
    batch_norm_left_on=lambda: accuracy(fit(norm_net())),
    never_trained_here=lambda: accuracy(dropout_net()),
    dropout_that_ignores_the_mode=lambda: validate(
        fit(CNN(lambda x: F.dropout(x.flatten(1), 0.2)))
    ),
    scored_by_numpy=lambda: fit(dropout_net())(digits(False)[0]).detach().argmax(1).numpy(),
    scored_on_the_tape=lambda: F.cross_entropy(fit(norm_net())(digits()[0]), digits()[1]),
    always_in_eval=lambda: fit(norm_net().eval()),
)


@planted("wrong_mode")
def forward_called_directly():
    model, (x, y) = dropout_net(), digits(False)
    fit(model.forward, adam(model))
    with tg.no_grad():
        (model.forward(x).argmax(1) == y).sum()


@planted("wrong_mode")
def one_function_for_training_and_validation():
    optimizer = adam(model := dropout_net())
    for training in (True, False, True):
        for x, y in batches(5):
            loss = F.cross_entropy(model(x), y)
            if training:
                step(optimizer, loss)


@planted("wrong_mode")
def no_train_after_validation():
    optimizer = adam(model := dropout_net())
    for _ in range(2):
        validate(fit(model, optimizer, data=batches(10)))


planted(
    "mixed_batch",
    view_for_transpose=lambda: fit(CNN(lambda x: x.reshape(288, -1).t())),
    channels_first=lambda: fit(CNN(lambda x: x.permute(1, 0, 2, 3).reshape(-1, 288))),
    batch_last=lambda: fit(CNN(lambda x: x.permute(1, 2, 3, 0).contiguous().view(32, -1))),
    view_for_permute=lambda: fit(CNN(lambda x: x.view(8, 32, 36).transpose(0, 1).flatten(1))),
    after_the_last_layer=lambda: fit(CNN(last=lambda x: x.view(10, 32).t())),
    before_the_model=lambda: fit(mlp(), prepare=lambda x: x.view(196, -1).T),
)
planted(
    "input_scale",
    raw_bytes=lambda: fit(CNN(), sgd, prepare=lambda x: x * 255),
    normalised_bytes=lambda: fit(mlp(), prepare=lambda x: (x * 255 - 0.13) / 0.31),
    divided_twice=lambda: fit(mlp(), sgd, prepare=lambda x: x / 255),
    raw_features=lambda: fit(
        nn.Sequential(nn.Linear(4, 16), nn.ReLU(), nn.Linear(16, 1)),
        sgd,
        F.mse_loss,
        batches(data=(1000 * tg.rand(99, 4), tg.randn(99, 1))),
    ),
)
planted(
    "bad_init",
    zeros=lambda: fit(initialised(CNN(), nn.init.zeros_, 0)),
    zeros_but_for_biases=lambda: fit(initialised(mlp(act=nn.Tanh), nn.init.zeros_)),
    constant=lambda: fit(initialised(mlp(), lambda w: nn.init.constant_(w, 0.01))),
    normal=lambda: fit(initialised(CNN(), nn.init.normal_)),
    normal_with_tanh=lambda: fit(initialised(mlp(act=nn.Tanh), nn.init.normal_), sgd),
    growing_with_depth=lambda: fit(
        initialised(mlp(depth=12), lambda w: nn.init.normal_(w, 0, 2.5 / w.shape[1] ** 0.5)), sgd
    ),
    uniform=lambda: fit(initialised(mlp(), nn.init.uniform_), sgd),
    tiny=lambda: fit(initialised(mlp(depth=4), lambda w: nn.init.normal_(w, 0, 1e-3), 0), sgd),
)


def by_class(size, count=2048):
    x, y = digits()
    order = y[:count].argsort()
    return in_order(x[order], y[order], size)


planted(
    "sorted_data",
    one_class_a_batch=lambda: fit(CNN(), data=by_class(32)),
    two_classes_a_batch=lambda: fit(mlp(), sgd, data=by_class(128)),
    one_sample_a_batch=lambda: fit(mlp(), data=by_class(1, 100)),
)
planted(
    "rate_too_high",
    sgd_at_2=lambda: fit(CNN(), sgd, lr=2),
    plain_sgd_at_10=lambda: fit(mlp(), sgd, lr=10, momentum=0),
    sgd_at_1000=lambda: fit(mlp(), sgd, lr=1000),
    adam_at_1=lambda: fit(CNN(), lr=1),
    adam_at_half_with_tanh=lambda: fit(mlp(act=nn.Tanh), lr=0.5),
    adam_at_a_fifth_for_an_autoencoder=lambda: fit(
        mlp(nn.Linear(10, 196), nn.Sigmoid()),
        loss=F.mse_loss,
        data=[(x, x.flatten(1)) for x, _ in batches(60)],
        lr=0.2,
    ),
    regression_that_diverges=lambda: fit(
        nn.Linear(4, 1), sgd, F.mse_loss, [(3 * tg.randn(50, 4), tg.randn(50, 1))] * 60, lr=1
    ),
)
planted(
    "rate_too_low",
    sgd_at_a_millionth=lambda: fit(CNN(), sgd, lr=1e-6),
    adam_at_a_ten_millionth=lambda: fit(norm_net(), lr=1e-7),
    zero=lambda: fit(mlp(), sgd, lr=0),
)
planted(
    "nan",
    log_of_zero=lambda: fit(mlp(nn.ReLU()), loss=one_hot(lambda p, y: -(y * p.log()).mean())),
    root_of_zero=lambda: fit(mlp(), loss=lambda out, y: (out - out.detach()).square().sum().sqrt()),
    constant_pixel=lambda: fit(CNN(), prepare=lambda x: (x - x.mean(0)) / x.std(0)),
)
planted(
    "nan",
    late_in_the_data=lambda: fit(
        CNN(), data=[*batches(22), *((x * tg.nan, y) for x, y in batches(2))]
    ),
)
planted("vanishing", deep_sigmoids=lambda: fit(mlp(act=nn.Sigmoid, depth=6), sgd))
planted(
    "exploding",
    deep_batch_norm=lambda: fit(
        mlp(depth=45, width=16, extra=lambda: nn.BatchNorm1d(16)), sgd, data=batches(16), lr=1e-7
    ),
)
planted("dead_relu", negative_bias=lambda: fit(initialised(mlp(), lambda w: w, -3)))
planted("saturation", large_bias=lambda: fit(initialised(mlp(act=nn.Tanh), lambda w: w, 5), sgd))


@planted("overfitting")
def few_samples():
    optimizer = adam(model := mlp(), 0.01)
    for _ in range(10):
        validate(fit(model, optimizer, data=[tuple(part[:60] for part in digits())] * 8))


@pytest.mark.parametrize("name", MISTAKES)
def test_the_first_finding_is_the_cause(name):
    kind, program = MISTAKES[name]
    findings = watched(program).diagnose()
    assert [finding.kind for finding in findings] == [kind]
    assert re.search(r"(programs|test_mistakes)\.py, line \d+: \S", findings[0].message)


def test_a_schedule_that_ends_the_training_is_named():
    def program():
        optimizer = sgd(model := mlp(), 0.01)
        schedule = optim.lr_scheduler.StepLR(optimizer, 1, 0.1)
        for x, y in batches():
            step(optimizer, F.cross_entropy(model(x), y))
            schedule.step()

    (finding,) = watched(program).diagnose()
    assert finding.kind == "rate_too_low"
    assert "fallen from 0.01. Is scheduler.step()" in finding.message


def test_the_cure_for_sorted_data_needs_no_dataloader():
    x, y = (tg.cat(parts) for parts in zip(*by_class(32, 512), strict=True))
    (finding,) = watched(lambda: fit(mlp(), data=in_order(x, y, 16))).diagnose()
    assert "randperm(len(labels)), or if a DataLoader makes the batches" in finding.message
    order = tg.randperm(len(y))
    assert watched(lambda: fit(mlp(), data=in_order(x[order], y[order], 16))).diagnose() == []
