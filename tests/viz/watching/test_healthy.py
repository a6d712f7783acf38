"""Programs with no mistake get no finding, however unusual they are."""

import copy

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

HEALTHY = {
    "plain": lambda: accuracy(fit(CNN(), sgd)),
    "slow_start": lambda: fit(CNN(), sgd, lr=1e-3),
    "bold_rate": lambda: fit(CNN(), lr=0.03),
    "sigmoids": lambda: fit(mlp(act=nn.Sigmoid), sgd),
    "dropout": lambda: validate(fit(dropout_net())),
    "one_sample_a_batch": lambda: fit(mlp(), data=batches(100, 1)),
    "log_softmax_into_cross_entropy": lambda: fit(mlp(nn.LogSoftmax(1))),
    "log_of_softmax": lambda: fit(
        mlp(nn.Softmax(1)), loss=lambda p, y: F.nll_loss((p + 1e-8).log(), y)
    ),
    "summed_loss": lambda: fit(mlp(), loss=nn.CrossEntropyLoss(reduction="sum")),
    "random_labels": lambda: fit(mlp(), data=batches(data=(digits()[0], tg.randint(10, (2048,))))),
    "rare_class": lambda: fit(mlp(), data=batches(data=(digits()[0], (digits()[1] == 3).long()))),
    "full_batch_sorted": lambda: fit(
        mlp(), data=[(digits()[0][:64], digits()[1][:64].sort()[0])] * 20
    ),
    "small_normal_weights": lambda: fit(
        initialised(mlp(depth=1), lambda w: nn.init.normal_(w, 0, 0.01), 0), sgd
    ),
    "kaiming": lambda: fit(initialised(mlp(depth=6), nn.init.kaiming_normal_, 0)),
    "channels_last": lambda: fit(CNN(lambda x: x.permute(0, 2, 3, 1).reshape(-1, 288))),
    "there_and_back": lambda: fit(
        CNN(lambda x: x.transpose(0, 1).relu().transpose(0, 1).flatten(1))
    ),
    "channel_shuffle": lambda: fit(CNN(lambda x: x.view(32, 2, 4, 36).transpose(1, 2).flatten(1))),
    "masked_scores": lambda: fit(CNN(last=lambda x: F.pad(x, (0, 1), value=-tg.inf))),
    "detached_scale": lambda: fit(CNN(lambda x: x.flatten(1) / x.max().item())),
    "bytes_into_batch_norm": lambda: fit(norm_net(), prepare=lambda x: 255 * x),
}


def healthy(program):
    HEALTHY[program.__name__] = program


@healthy
def accumulation_across_epochs():
    optimizer, count = adam(model := dropout_net()), 0
    for _ in range(4):
        model.train()
        for x, y in batches(10, 8):
            (F.cross_entropy(model(x), y) / 4).backward()
            if (count := count + 1) % 4 == 0:
                optimizer.step()
                model.zero_grad(set_to_none=False)
        validate(model)


@healthy
def one_update_for_all_batches():
    optimizer = sgd(model := mlp())
    for x, y in batches():
        F.cross_entropy(model(x), y).backward()
    optimizer.step()


@healthy
def warm_up_then_cosine_with_clipping():
    optimizer = sgd(model := CNN())
    schedule = optim.lr_scheduler.OneCycleLR(optimizer, 0.1, 40, div_factor=1e4)
    for x, y in batches(40):
        F.cross_entropy(model(x), y).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()


@healthy
def stopped_during_warm_up():
    optimizer = sgd(model := mlp())
    schedule = optim.lr_scheduler.LambdaLR(optimizer, lambda n: n / 1e6)
    for batch in batches():
        fit(model, optimizer, data=[batch])
        schedule.step()


@healthy
def frozen_layers_then_thawed():
    optimizer = adam(model := CNN())
    model.conv.requires_grad_(False)
    fit(model, optimizer).requires_grad_()
    fit(model, optimizer)


@healthy
def fine_tuning_with_a_partial_optimizer():
    model = fit(CNN())
    model.fc2 = nn.Linear(32, 10)
    fit(model, adam(model.fc2))


@healthy
def fine_tuning_loaded_weights_slowly():
    (model := mlp()).load_state_dict(fit(mlp(), lr=0.01).state_dict())
    fit(model, adam(model[-1], 1e-6))


@healthy
def fine_tuning_in_eval_mode():
    validate(model := fit(norm_net()))
    fit(model, lr=1e-4)


@healthy
def frozen_batch_norm():
    model = norm_net()
    model[2].eval()
    validate(fit(model))


@healthy
def backbone_under_no_grad():
    backbone, head = norm_net()[:-1], nn.Linear(48, 10)
    optimizer = adam(nn.ModuleList([backbone, head]))
    fit(head, optimizer, prepare=tg.no_grad(backbone))


@healthy
def unused_head():
    model = CNN()
    model.spare = nn.Linear(3, 3)
    fit(model)


@healthy
def gan():
    generator, judge, makes, judges = players()
    for x, _ in batches(40):
        judge.zero_grad()
        verdict(judge(x), 1).backward()
        fake = generator(tg.randn(32, 8))
        verdict(judge(fake.detach()), 0).backward()
        judges.step()
        step(makes, verdict(judge(fake), 1))
        with tg.no_grad():
            generator(tg.randn(4, 8)).numpy()


@healthy
def wasserstein_gan_that_never_detaches():
    generator, judge, makes, judges = players()
    for number, (x, _) in enumerate(batches(40), 1):
        for p in judge.parameters():
            p.data.clamp_(-0.05, 0.05)
        step(judges, judge(generator(tg.randn(32, 8))).mean() - judge(x).mean())
        if number % 8 == 0:
            step(makes, -judge(generator(tg.randn(32, 8))).mean())


@healthy
def gan_that_computes_both_losses_first():
    generator, judge, makes, judges = players()
    judge.insert(3, nn.Dropout(0.2))
    for x, _ in batches(10):
        fake = generator(tg.randn(32, 8))
        judge_loss = verdict(judge(x), 1) + verdict(judge(fake.detach()), 0)
        step(makes, verdict(judge(fake), 1))
        step(judges, judge_loss)


@healthy
def gradients_to_look_at():
    model = fit(mlp(), data=batches(5))
    for x, _ in batches(30, 1):
        model.zero_grad()
        model(x)[0, 1].backward()


@healthy
def saliency_averaged_over_noise():
    model, x = mlp().requires_grad_(False), tg.rand(1, 196, requires_grad=True)
    for _ in range(30):
        model(x + tg.randn(196))[0, 1].backward()


@healthy
def gradient_penalty():
    _, judge, _, judges = players()
    for x, _ in batches():
        (slope,) = tg.autograd.grad(judge(x.requires_grad_()).sum(), x, create_graph=True)
        step(judges, judge(x).mean() + (slope.flatten(1).norm(dim=1) - 1).square().mean())


@healthy
def variational_autoencoder():
    encoder, decoder = mlp(), nn.Sequential(nn.Linear(5, 32), nn.ReLU(), nn.Linear(32, 196))
    optimizer = adam(nn.ModuleList([encoder, decoder]))
    for x, _ in batches():
        mean, log_var = encoder(x).chunk(2, 1)
        copy = decoder(mean + tg.randn_like(mean) * (log_var / 2).exp()).sigmoid()
        divergence = (mean**2 + log_var.exp() - 1 - log_var).sum() / 2
        step(optimizer, F.binary_cross_entropy(copy, x.flatten(1), reduction="sum") + divergence)


def attacked(model, x, y):
    for _ in range(5):
        x = x.detach().requires_grad_()
        F.cross_entropy(model(x), y).backward()
        x = x + 0.01 * x.grad.sign()
    return x.detach()


@healthy
def adversarial_training():
    optimizer = adam(model := norm_net())
    for x, y in batches(16):
        x = attacked(model.eval(), x, y)
        step(optimizer, F.cross_entropy(model.train()(x), y))


@healthy
def attack_alone():
    model = dropout_net().eval()
    for x, y in batches(6):
        (model(attacked(model, x, y)).argmax(1) == y).sum()


@healthy
def mean_teacher_and_pseudo_labels():
    optimizer, teacher = adam(student := dropout_net()), copy.deepcopy(student)
    for x, y in batches():
        with tg.no_grad():
            soft, hard = teacher(x).softmax(1), student(x).argmax(1)
        out = student(x)
        extra = F.mse_loss(out.softmax(1), soft) + 0.1 * F.cross_entropy(out, hard)
        step(optimizer, F.cross_entropy(out, y) + extra)
        for old, new in zip(teacher.parameters(), student.parameters(), strict=True):
            old.data.mul_(0.9).add_(0.1 * new.data)


@healthy
def distillation():
    teacher, optimizer = fit(CNN()).eval(), adam(student := mlp())
    for x, _ in batches():  # the teacher is not even detached
        step(optimizer, F.cross_entropy(student(x) / 2, (teacher(x) / 2).softmax(1)))


@healthy
def fixed_random_network_in_eval_mode():
    target, optimizer = mlp().eval(), adam(model := mlp())
    for x, _ in batches():
        step(optimizer, F.mse_loss(model(x), target(x)))


@healthy
def monte_carlo_dropout():
    model, (x, y) = fit(dropout_net()), digits(False)
    with tg.no_grad():
        for _ in range(5):
            F.cross_entropy(model(x), y)
        model.eval()
        model[2].train()
        F.cross_entropy(model(x), y)


@healthy
def batch_norm_recalibration():
    model = fit(norm_net())
    with tg.no_grad():
        for x, _ in batches(5):
            model(x)


@healthy
def training_accuracy_and_an_early_stop():
    optimizer = adam(model := dropout_net())
    for number, (x, y) in enumerate(batches()):
        out = model(x)
        loss, _ = F.cross_entropy(out, y), (out.data.max(1)[1] == y).sum()
        if number == 20:
            break
        step(optimizer, loss)


@healthy
def second_look_at_each_training_batch():
    optimizer = adam(model := norm_net())
    for x, y in batches(8):
        step(optimizer, F.cross_entropy(model(x), y))
        with tg.no_grad():
            (model(x).argmax(1) == y).sum()


@healthy
def style_transfer():
    model, image = CNN(), nn.Parameter(tg.rand(1, 1, 14, 14))
    target, optimizer = model(digits()[0][:1]).detach(), optim.Adam([image], 0.1)
    for _ in range(30):
        step(optimizer, F.mse_loss(model(image), target))


@healthy
def deep_dream():
    model, image = norm_net().eval(), tg.rand(1, 1, 14, 14, requires_grad=True)
    for _ in range(30):
        model(image).norm().backward()
        image.data += image.grad / image.grad.abs().mean()
        image.grad.zero_()


@healthy
def zeros_in_the_last_layer_and_in_a_branch():
    branch = nn.Sequential(nn.Linear(288, 16), nn.ReLU(), nn.Linear(16, 288))
    model = CNN(lambda x: x.flatten(1) + branch(x.flatten(1)))
    model.branch = branch
    for layer in (model.fc2, branch[2]):
        initialised(layer, nn.init.zeros_, 0)
    fit(model)


@healthy
def regression_on_raw_features_by_hand():
    x = 100 * tg.rand(20, 3)
    y, w = x @ tg.tensor([[1.0], [2.0], [3.0]]), tg.zeros(3, 1, requires_grad=True)
    for _ in range(40):
        ((x @ w - y) ** 2).mean().backward()
        with tg.no_grad():
            w -= 5e-5 * w.grad
            w.grad.zero_()


@healthy
def logistic_regression_from_zero():
    model = initialised(nn.Sequential(nn.Flatten(), nn.Linear(196, 10)), nn.init.zeros_, 0)
    accuracy(fit(model, sgd))


@healthy
def closure():
    optimizer = sgd(model := mlp())
    for x, y in batches():

        def compute(x=x, y=y):
            (loss := F.cross_entropy(model(x), y)).backward()
            return loss

        optimizer.zero_grad()
        optimizer.step(compute)


@healthy
def search_without_gradients():
    w = tg.ones(2, requires_grad=True)
    optimizer = optim.Genetic([w])
    for _ in range(6):
        optimizer.step(lambda: (w * w).sum())


@healthy
def sorted_evaluation_data():
    model, (x, y) = fit(norm_net()).eval(), digits(False)
    for a, b in in_order(x[y.argsort()], y.sort()[0]):
        F.cross_entropy(model(a), b)


@healthy
def rows_as_a_sequence():
    cell, head = nn.Linear(14 + 16, 16), nn.Linear(16, 10)
    optimizer = adam(nn.ModuleList([cell, head]))
    for x, y in batches(16):
        state = tg.zeros(32, 16)
        for row in x[:, 0].permute(1, 0, 2):
            state = cell(tg.cat([row, state], 1)).tanh()
        step(optimizer, F.cross_entropy(head(state), y))


@pytest.mark.parametrize("name", HEALTHY)
def test_no_finding(name, capsys):
    assert watched(HEALTHY[name]).diagnose() == []
    assert "viz.watch" not in capsys.readouterr().err
