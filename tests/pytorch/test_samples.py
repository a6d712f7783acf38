"""PyTorch's own samples give the same here, or a clear error that `allowed.py` expects."""

from collections import Counter

import pytest
from hypothesis import settings

pytest.importorskip("torch", reason="PyTorch, this test's oracle, is not installed")

from tests.pytorch.allowed import DELIBERATE, REFUSALS, patterns
from tests.pytorch.samples import SOURCES, samples_of
from tests.pytorch.verdicts import CRASHED, DIFFERENT, REFUSED, SAME, judge

settings.load_profile("seeded")  # importing PyTorch's samples loads a profile of its own


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.usefixtures("torch")
def test_no_silent_difference_and_no_crash(source, request):
    refusals, deliberate = patterns(REFUSALS, source), patterns(DELIBERATE, source)
    verdicts = Counter({SAME: 0, REFUSED: 0, "deliberate": 0, DIFFERENT: 0, CRASHED: 0})
    unused, faults = set(refusals), []
    for sample in samples_of(source):
        verdict, details = judge(sample)
        text = "" if verdict == SAME else f"{sample}: {details}"
        if verdict == DIFFERENT and any(row.search(text) for row in deliberate):
            verdict = "deliberate"
        elif verdict == REFUSED and (rows := {row for row in refusals if row.search(text)}):
            unused -= rows
        elif verdict != SAME:
            faults.append(f"{verdict}: {text}")
        verdicts[verdict] += 1
    request.node.user_properties.append(("verdicts", dict(verdicts)))
    faults += [f"nothing is refused for {row.pattern!r}; update allowed.py" for row in unused]
    if faults:
        pytest.fail("\n".join([f"{len(faults)} faults", *faults[:8]]), pytrace=False)


def test_every_row_names_a_sample_set():
    named = {name for _, sources, _ in REFUSALS + DELIBERATE for name in sources.split()}
    assert named <= {source.removeprefix("nn.functional.") for source in SOURCES}
