import pytest

from tests.examples.support import EXAMPLES, run
from tests.viz.support import needs_graphviz
from tinygrad_cnn.kernels.options import use_kernels


@needs_graphviz
@pytest.mark.parametrize(
    "name", ["trace_scalar", "trace_two_layers", "trace_convolution", "trace_lenet"]
)
def test_the_example_draws_its_pictures_and_its_check_agrees(name, tmp_path):
    with use_kernels("numpy"):
        printed = run(EXAMPLES / f"{name}.py", "--out", tmp_path)
    assert "which agrees" in printed and "Diagnosis" not in printed
    assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    assert "<svg" in (tmp_path / f"{name}.html").read_text("utf-8")
