"""The benchmarks run and report truly. Nothing here judges a speed."""

import subprocess
import sys

import numpy as np
import pytest

import tinygrad_cnn as tg
from benchmarks import families, limits, loading, measure, report, steps, sweep
from benchmarks.measure import GROUPS, Row
from benchmarks.networks import NETWORKS
from tinygrad_cnn.kernels.dispatch import use_kernels


@pytest.mark.parametrize("name", [name for name in NETWORKS if name != "resnet18"])
def test_a_training_step_lowers_the_loss(name):
    with use_kernels("numpy"):
        model, images, labels = steps.prepared(name, batch=2)
        step = steps.trainer(model.eval(), lr=1e-3)
        assert step(images, labels) > step(images, labels)


@pytest.mark.parametrize("name", families.FAMILIES)
def test_each_family_gets_the_same_gradients_from_the_fused_kernels(name):
    size, gradients = families.Size(16, 3, 64 if name in ("AlexNet", "ConvNeXt") else 16), []
    for kernels in "numpy", "fused":
        with use_kernels(kernels):
            model, images, criterion = families.prepared(name, size)
            criterion(model(images)).backward()
        gradients.append(np.concatenate([p.grad.numpy().ravel() for p in model.parameters()]))
    assert np.linalg.norm(gradients[1] - gradients[0]) < 1e-3 * np.linalg.norm(gradients[0])


def test_every_op_of_the_sweep_runs_on_small_inputs():
    with use_kernels("numpy"):
        for name, function in sweep.OPS.items():
            assert function(sweep.Inputs(sweep.SIZES["small"])).isfinite().all(), name
        for make in sweep.MAKERS.values():
            make("small")()


def test_every_loader_gives_an_epoch(monkeypatch):
    monkeypatch.setattr(loading, "SAMPLES", 65)
    monkeypatch.setattr(loading, "PHOTOS", 2)
    assert [make()() for make in loading.CASES.values()] == [2] * len(loading.STYLES) + [1, 1]


def test_the_profile_counts_each_kernels_work():
    x, weight = tg.randn(2, 3, 6, 6), tg.randn(4, 3, 3, 3, requires_grad=True)
    upstream = tg.ones(2, 4, 4, 4)
    with use_kernels("fused"):
        calls = limits.kernel_calls(
            lambda: tg.nn.functional.conv2d(x, weight).relu().backward(upstream)
        )
    assert [call.flops for call in calls if call.flops] == [2 * upstream.numel() * 27] * 2
    assert calls[1].traffic == 2 * 4 * upstream.numel()


def test_the_profile_counts_the_bytes_that_an_op_must_touch():
    assert limits.op_traffic("mul", "small") == 6 * 4 * np.prod(sweep.SIZES["small"])


def test_several_runs_give_the_row_with_the_middle_ratio():
    runs = [
        [Row("a", ours, theirs), Row("b", ours, None)] for ours, theirs in [(1, 9), (4, 8), (2, 2)]
    ]
    assert measure.median_rows(runs) == [Row("a", 4, 8), Row("b", 2, None)]


def test_the_sides_take_turns():
    order = []
    results = measure.in_turns(lambda side: order.append(side) or len(order), "ab", rounds=3)
    assert ("".join(order), results) == ("abbaab", [[1, 4, 5], [2, 3, 6]])


def test_a_table_marks_what_falls_short():
    rows = [Row("met", 1e-3, 2.5e-3), Row("short", 2e-5, 3e-5), Row("alone", 12, None, "MB")]
    lines = [line.replace(" ", "") for line in report.table("train", rows).splitlines()]
    assert lines[2:] == [
        "|met|1.00ms|2.50ms|2.50×|",
        "|short|20.0µs|30.0µs|**1.50×**|",
        "|alone|12MB|||",
    ]


def test_writing_replaces_the_results_and_keeps_the_prose(tmp_path, monkeypatch, torch):
    texts = {name: getattr(report, name).read_text("utf-8") for name in ("USER_PAGE", "OUR_PAGE")}
    monkeypatch.setattr(report, "CHART", tmp_path / "chart.png")
    for name, text in texts.items():
        monkeypatch.setattr(report, name, tmp_path / name)
        (tmp_path / name).write_text(text, "utf-8")
    report.write({group: [Row("slower, small", 2.0, 1.0)] for group in GROUPS})
    rows = 0
    for name, text in texts.items():
        before, rest = (tmp_path / name).read_text("utf-8").split(report.BEGIN)
        results, after = rest.split(report.END)
        assert text.startswith(before) and text.endswith(after)
        assert ("goal" in results) == (name == "OUR_PAGE")
        rows += results.count("**0.50×**")
    assert rows == len(GROUPS) + 2 * len(report.FAMILIES)  # those also have a mean and a worst
    assert report.CHART.read_bytes().startswith(b"\x89PNG")


def test_the_command_times_both_libraries(torch):
    command = [sys.executable, "-m", "benchmarks", "sweep", "--rounds=1", "--only", "sub, small"]
    output = subprocess.check_output(command, cwd=measure.ROOT, text=True)
    (row,) = [line for line in output.splitlines() if line.startswith("| sub, small")]
    assert row.count("s |") == 2 and "×" in row
