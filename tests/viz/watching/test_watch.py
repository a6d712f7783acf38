"""A watch leaves the run alone, stays small, and shows what it saw."""

import gc
import pickle
import sys
import tracemalloc
import weakref
from xml.etree import ElementTree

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
    initialised,
    mlp,
    norm_net,
    sgd,
    step,
    validate,
    watched,
)
from tinygrad_cnn import nn, optim, viz
from tinygrad_cnn.engine import mode, sums
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.ops import indexing
from tinygrad_cnn.viz.watching.layers import Layers
from tinygrad_cnn.viz.watching.record import MAX_POINTS, Series


def only_run(w):
    (run,) = w._runs().values()
    return run


@pytest.mark.parametrize("make", [CNN, dropout_net, norm_net])
def test_watching_changes_no_bit(make):
    def program():
        tg.manual_seed(1)
        validate(model := fit(make()))
        arrays = [t.numpy() for t in (*model.state_dict().values(), tg.get_rng_state())]
        return pickle.dumps([arrays, np.random.get_state()])

    plain = program()
    with viz.watch():
        assert program() == plain


def test_nothing_is_left_behind():
    before = dict(vars(tg.Tensor)), dict(vars(optim.Optimizer))
    with viz.watch() as outer:
        with viz.watch() as inner:
            fit(model := mlp(), data=batches(2))
        fit(model, data=batches(3))
    assert (only_run(outer).steps, only_run(inner).steps) == (5, 2) and len(
        only_run(outer).rate
    ) == 5
    assert before == (vars(tg.Tensor), vars(optim.Optimizer)) and not mode.observers


def test_the_record_holds_the_true_numbers():
    model, (x, y) = nn.Sequential(nn.Linear(196, 4), nn.ReLU(), nn.Linear(4, 10)), digits()
    model[0].bias.data = tg.tensor([-9.0, 9, 9, 9])
    x, before = x.flatten(1), model[0].weight.detach().clone()
    with viz.watch() as w:
        step(sgd(model, 0.01), loss := F.cross_entropy(model(x), y))
        with tg.no_grad():
            (model.eval()(x).argmax(1) == y).sum()
    run, weight = only_run(w), model[0].weight.data
    first = run.layers[0]
    assert run.loss.values == pytest.approx([loss.item()]) and run.rate.values == [0.01]
    assert run.evaluation.values == pytest.approx([F.cross_entropy(model(x), y).item()], 1e-5)
    assert first.gradient.values == pytest.approx([model[0].weight.grad.norm().item()], 1e-5)
    assert first.update.last == pytest.approx(
        ((weight - before).norm() / before.norm()).item(), 1e-4
    )
    assert first.stuck.values == [0.25] and first.activation == "relu"


def test_models_that_step_together_each_have_a_run():
    models = [mlp(), mlp()]
    optimizers = [sgd(models[0], 0.1), sgd(models[1], 1e-7)]
    with viz.watch() as w:
        for x, y in batches():
            for model in models:
                model.zero_grad()
                F.cross_entropy(model(x), y).backward()
            for optimizer in optimizers:
                optimizer.step()
    assert [run.rate.last for run in w._runs().values()] == [0.1, 1e-7]
    assert [finding.kind for finding in w.diagnose()] == ["rate_too_low"]


def test_a_series_is_bounded_and_keeps_its_shape():
    series = Series()
    for n in range(5000):
        series.add(n, 2 * n)
    assert len(series) <= MAX_POINTS and (series.first, series.last) == (0, 9998)
    assert series.values == pytest.approx([2 * n for n in series.steps])


def test_no_model_or_activation_is_kept_alive():
    with viz.watch():
        model = fit(CNN(), data=batches(3))
        out = model(digits()[0][:8])
        out.sum().backward()
        references = [
            weakref.ref(one) for one in (model, model.fc1.weight, out, out.node, out.array)
        ]
        del model, out
        gc.collect()
        assert not any(reference() is not None for reference in references)


@pytest.mark.skipif("t" in getattr(sys, "abiflags", ""), reason="this Python frees memory late")
def test_short_lived_models_take_no_more_and_more_memory():
    def memory_after(count):
        for _ in range(count):
            fit(nn.Linear(2, 2), data=[(tg.randn(4, 2), tg.tensor([0, 1, 0, 1]))] * 3)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    with viz.watch() as w:
        tracemalloc.start()
        try:
            growth = -memory_after(20) + memory_after(80)
        finally:
            tracemalloc.stop()
    assert growth < 40_000 and w.diagnose() == []


def test_a_loop_over_rows_copies_no_whole_tensors(monkeypatch):
    calls = []
    for op in (indexing.put, sums.place):
        spy = lambda *args, forward=op.forward: calls.append(1) or forward(*args)  # noqa: E731
        monkeypatch.setattr(op, "forward", spy)
    x, data = tg.ones(50, 3, requires_grad=True), tg.zeros(50, 3)
    with viz.watch():
        for i in range(50):
            data[i] = i
        sum(row.sum() for row in x).backward()
    assert len(calls) == 1


def test_a_certain_finding_is_printed_at_once_and_once(capsys):
    model = mlp(nn.Softmax(1))
    with viz.watch() as w:
        fit(model, data=batches(1))
        assert "viz.watch found loss_mismatch" in capsys.readouterr().err
        fit(model, data=batches(3))
    assert "loss_mismatch" not in capsys.readouterr().err and not w.reported


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
def test_the_report_comes_after_an_exception(error, capsys):
    with pytest.raises(error), viz.watch() as w:
        model = fit(dropout_net(), data=batches(5))
        F.cross_entropy(model(digits()[0]), digits()[1]).backward()
        raise error
    assert w.reported and capsys.readouterr().err.endswith(f"{w}\n") and "5 steps" in str(w)


def test_an_error_in_the_watch_does_not_stop_the_run(monkeypatch):
    monkeypatch.setattr(Layers, "measure", lambda *args: 1 / 0)
    with viz.watch() as w:
        assert accuracy(fit(mlp())) > 128
    assert "stopped early" in str(w) and "ZeroDivisionError" in str(w) and w.diagnose() == []


def test_a_cause_takes_in_its_symptoms():
    (finding,) = watched(lambda: fit(CNN(), lr=1)).diagnose()
    assert "rate of 1 " in finding.message and "This also explains that" in finding.message


def test_a_notebook_cell_is_named():
    shell = pytest.importorskip("IPython").InteractiveShell.instance()
    try:
        shell.user_ns.update(F=F, model=mlp(), x=digits()[0], y=digits()[1])
        with viz.watch() as w:
            shell.run_cell("out = model(x)\nF.nll_loss(out, y).backward()", store_history=True)
    finally:
        type(shell).clear_instance()
    assert "Cell In[1], line 2: F.nll_loss(out, y)" in w.diagnose()[0].message


@pytest.mark.parametrize(
    ("kind", "make", "scale"),
    [
        ("loss_mismatch", lambda: mlp(nn.Softmax(1)), 1),
        ("mixed_batch", lambda: CNN(lambda x: x.reshape(288, -1).t()), 1),
        ("input_scale", mlp, 255),
        ("bad_init", lambda: initialised(mlp(), nn.init.zeros_), 1),
    ],
)
def test_a_trace_has_the_checks_of_one_step(kind, make, scale):
    with viz.trace(model := make()) as t:
        F.cross_entropy(model(digits()[0][:32] * scale), digits()[1][:32]).backward()
    assert t.diagnose()[0].kind == kind and t.diagnose()[0].message in str(t)


def test_files_keep_the_users_text_as_text(tmp_path):
    name = "<script>$\\x{$\0"
    model = nn.Sequential()
    model.add_module(name, mlp())
    w = watched(lambda: validate(fit(model, data=batches(3))))
    both = viz.compare({name: w, "diverged": watched(lambda: fit(mlp(), sgd, lr=1e9))})
    assert both.save(tmp_path / "new" / "a.png").read_bytes().startswith(b"\x89PNG")
    assert ElementTree.parse(w.save(tmp_path / "a.svg")).getroot().tag.endswith("svg")
    page = both.save(tmp_path / "a.html").read_text("utf-8")
    assert "&lt;script&gt;" in page and "<script" not in page and "data:image/png" in page


def test_without_matplotlib_the_report_is_still_given(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    w = watched(lambda: fit(mlp(nn.Softmax(1)), adam, data=batches(2)))
    page = w.save(tmp_path / "a.html").read_text("utf-8")
    assert "loss_mismatch" in page and "pip install matplotlib" in page
    with pytest.warns(UserWarning, match="pip install matplotlib"):
        assert "loss_mismatch" in w.save(tmp_path / "a.png").read_text("utf-8")


def test_an_empty_watch_says_so(tmp_path):
    w = watched(lambda: None)
    assert "no backward()" in str(w) and w.save(tmp_path / "a.png").exists()


def test_bad_arguments():
    with pytest.raises(InputError, match="Module or nothing, but got a function"):
        viz.watch(fit)
    with pytest.raises(InputError, match="dict of name"):
        viz.compare([viz.watch()])
    with pytest.raises(InputError, match="already open"), viz.watch() as w, w:
        pass
