import os
from collections import Counter, defaultdict
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import tinygrad_cnn as tg
from tests import recorded
from tinygrad_cnn.kernels import loading

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def torch():
    oracle = pytest.importorskip("torch", reason="PyTorch, this test's oracle, is not installed")
    oracle.set_num_threads(1)  # its threads spin, which is slow beside a second test process
    return oracle


@pytest.fixture
def like_pytorch(request):
    """Compares with PyTorch's recorded answers; see `recorded.py`."""
    needed = find_spec("torch") or os.environ.get("FORBID_SKIPS")
    torch = request.getfixturevalue("torch") if needed else None
    return recorded.Comparison(request.node, torch, request.config.getoption("record"))


def pytest_addoption(parser):
    parser.addoption("--record", action="store_true", help="save PyTorch's answers for the tests")


@pytest.fixture(autouse=True)
def seeded():
    tg.manual_seed(0)


@pytest.fixture(autouse=True)
def numba_never_fails_unnoticed():
    """A kernel that does not compile would otherwise pass its tests, by running its definition."""
    yield
    assert not loading.given_up


def _forbid_skip(report, allowed=False):
    """In CI a skip is a failure, so that a missing oracle cannot pass for a green run."""
    if os.environ.get("FORBID_SKIPS") and report.skipped and not allowed:
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _forbid_skip((yield), allowed=item.get_closest_marker("gpu"))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skip((yield))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not tg.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU and CuPy")


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", [])
    for reason, count in Counter(report.longrepr[2] for report in skipped).most_common():
        terminalreporter.line(f"{reason} ({count} tests)")
    verdicts = Counter()
    for counts in _noted(terminalreporter, "verdicts"):
        verdicts.update(counts)
    if verdicts:
        totals = ", ".join(f"{verdict} {count:,}" for verdict, count in verdicts.items())
        terminalreporter.line(f"PyTorch's own {verdicts.total():,} samples: {totals}")
    answers = defaultdict(dict)
    for file, key, answer in _noted(terminalreporter, "answer"):
        answers[file][key] = answer
    for file, new in answers.items():
        recorded.save(Path(file), new)
        terminalreporter.line(f"Recorded {len(new)} answers in {file}")


def _noted(terminalreporter, name):
    """What tests have put in their `user_properties`, which reach here from every test process."""
    reports = [r for kind in ("passed", "failed") for r in terminalreporter.stats.get(kind, [])]
    return [value for report in reports for key, value in report.user_properties if key == name]
