import os

import pytest

from tests.viz.support import needs_graphviz, words

pytestmark = needs_graphviz

CELLS = {
    "import tinygrad_cnn as tg; from tinygrad_cnn import nn, viz": None,
    "model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.ReLU()); image = tg.randn(1, 1, 9, 9)": None,
    "with viz.trace(model) as t:\n    loss = model(image).sum()\n    loss.backward()\nt": "image",
    "t.draw(open='0')": "im2col",
    "t.explain(model[0].weight)": "shifted input",
    "viz.make_dot(loss, model)": "0.weight",
    "w = tg.tensor(-1.0, requires_grad=True)\nwith viz.trace() as t:\n    w.log()\nt": "w.log()",
}


@pytest.mark.filterwarnings("ignore:Proactor event loop")  # from pyzmq, on Windows
def test_a_real_kernel_displays_each_picture(tmp_path, monkeypatch):
    pytest.importorskip("ipykernel", reason="needs ipykernel")
    jupyter = pytest.importorskip("jupyter_client", reason="needs jupyter_client")
    for name in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    manager = jupyter.KernelManager(ip="127.0.0.1")
    manager.start_kernel(env=os.environ | {"PYTHONPATH": os.getcwd()}, cwd=tmp_path)
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(timeout=120)
        for code, expected in CELLS.items():
            messages = []
            reply = client.execute_interactive(code, output_hook=messages.append, timeout=120)
            assert reply["content"]["status"] == "ok", reply["content"]
            assert not [m for m in messages if m["msg_type"] in ("stream", "error")]
            results = [m["content"]["data"] for m in messages if m["msg_type"] == "execute_result"]
            if expected:
                assert expected in " ".join(words(results[0]["image/svg+xml"]))
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
