"""Pretrained weights: downloads from a server on the loopback interface, the cache, and files."""

import hashlib
import http.server
import io
import os
import threading
from functools import partial

import numpy as np
import pytest

import tinygrad_cnn as tg
from tinygrad_cnn import nn
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.vision import datasets, models
from tinygrad_cnn.vision.models import cache
from tinygrad_cnn.vision.models.weights import Weights, build


def checkpoint(value):
    tg.save({"weight": tg.full((1, 1), value), "bias": tg.zeros(1)}, file := io.BytesIO())
    return file.getvalue()


def checksum(data):
    return hashlib.sha256(data).hexdigest()


FIRST, SECOND, COPY = checkpoint(1.0), checkpoint(2.0), checkpoint(1.5)  # COPY stands for FIRST
FIRST_NAME, SECOND_NAME = (f"tiny-{checksum(data)[:8]}.pth" for data in (FIRST, SECOND))
COPY_PATH = "timm/tiny.tv_in1k/resolve/main/model.safetensors"


class Tiny_Weights(models.WeightsEnum):
    IMAGENET1K_V1 = Weights(FIRST_NAME, 1, 5)
    IMAGENET1K_V2 = Weights(SECOND_NAME, 2, 10)
    DEFAULT = IMAGENET1K_V2


def tiny(weights=None, **options):
    return build(partial(nn.Linear, 1, 1), Tiny_Weights, weights, **options).weight.item()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path[1:])
        body = self.server.files.get(self.path[1:], b"")
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def first_source(monkeypatch, tmp_path):
    """Stands in for torchvision's server, and starts with no files. The cache is empty."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests = {}, []
        monkeypatch.setattr(cache, "TORCHVISION", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", f"127.0.0.1,{os.environ.get('no_proxy', '')}")
        monkeypatch.setenv("TORCH_HOME", str(tmp_path))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def server(first_source, monkeypatch):
    """Stands in for the hub too."""
    monkeypatch.setenv("HF_ENDPOINT", cache.TORCHVISION)
    monkeypatch.setitem(cache.COPIES, FIRST_NAME, ("tiny.tv_in1k", checksum(COPY)))
    first_source.files |= {FIRST_NAME: FIRST, SECOND_NAME: SECOND, COPY_PATH: COPY}
    return first_source


def test_each_way_to_ask_gets_its_own_weights_with_one_download(server, tmp_path):
    assert tiny(pretrained=True) == tiny(True) == tiny("IMAGENET1K_V1") == 1
    assert tiny("DEFAULT") == tiny(Tiny_Weights.DEFAULT) == tiny("Tiny_Weights.IMAGENET1K_V2") == 2
    assert server.requests == [FIRST_NAME, SECOND_NAME]
    assert (tmp_path / "hub/checkpoints" / FIRST_NAME).read_bytes() == FIRST


@pytest.mark.parametrize("progress", [True, False])
def test_progress(server, capsys, progress):
    tiny("DEFAULT", progress=progress)
    assert ("%|" in capsys.readouterr().err) == progress


@pytest.mark.parametrize("answer", [b"", b"<html>Sign in</html>", FIRST[:-1], SECOND], ids=len)
def test_the_copy_serves_when_the_first_source_fails(server, answer):
    server.files[FIRST_NAME] = answer
    assert tiny(pretrained=True) == tiny(pretrained=True) == 1.5
    assert server.requests == [FIRST_NAME, COPY_PATH]
    assert os.listdir(cache.folder()) == ["tiny.tv_in1k.safetensors"]


def test_a_checkpoint_from_any_address(server, tmp_path):
    url = f"{cache.TORCHVISION}{FIRST_NAME}"
    for wrong in (b"<html>Sign in</html>", FIRST[:-30]):
        server.files[FIRST_NAME] = wrong
        with pytest.raises(InputError, match=FIRST_NAME):
            tg.hub.load_state_dict_from_url(url)
    server.files[FIRST_NAME] = SECOND
    with pytest.raises(datasets.DownloadError, match="wrong checksum"):
        tg.hub.load_state_dict_from_url(url, check_hash=True)
    assert tg.hub.get_dir() == str(tmp_path / "hub") and not os.listdir(cache.folder())

    server.files[FIRST_NAME], server.requests = FIRST, []
    for _ in range(2):
        assert tg.hub.load_state_dict_from_url(url, check_hash=True)["weight"].item() == 1
    assert tiny(pretrained=True) == 1 and server.requests == [FIRST_NAME]


def test_other_weights_never_take_their_place(server):
    tiny("IMAGENET1K_V1")
    del server.files[SECOND_NAME]
    with pytest.raises(datasets.DownloadError, match=f"{SECOND_NAME}: HTTP Error 404(?s:.*)put it"):
        tiny("DEFAULT")
    with pytest.raises(InputError, match="must be ResNet18_Weights.IMAGENET1K_V1"):
        models.resnet18(weights=models.ResNet34_Weights.DEFAULT)


def test_a_wrong_file_in_the_cache_is_neither_used_nor_lost(server):
    cache.folder().mkdir(parents=True)
    (path := cache.folder() / SECOND_NAME).write_bytes(FIRST)
    with pytest.raises(InputError, match="wrong checksum"):
        tiny("DEFAULT")
    assert path.read_bytes() == FIRST
    path.write_bytes(SECOND)
    assert tiny("DEFAULT") == 2 and server.requests == []


def test_a_file_of_ones_own(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("mine", "DEFAULT"):
        (tmp_path / name).write_bytes(checkpoint(7.0))
    assert tiny("mine") == tiny(tmp_path / "mine") == 7
    assert tiny("DEFAULT") == 2
    with pytest.raises(InputError, match="or a file that exists; got 'absent.pth'"):
        tiny("absent.pth")


def test_another_number_of_classes_is_refused_before_a_download(server):
    with pytest.raises(InputError, match="replace the last layer"):
        models.resnet18(weights="DEFAULT", num_classes=2)
    assert server.requests == []


def test_the_keys_of_published_files(server, monkeypatch, tmp_path):
    saved = {
        "features.denseblock1.denselayer12.norm.2.weight": tg.ones(2),
        "features.transition1.norm.weight": tg.ones(2),
        "pre_logits.fc1.weight": tg.ones(4, 2, 7, 7),
        "pre_logits.fc2.bias": tg.ones(4),
        "head.fc.weight": tg.ones(3, 4),
    }
    tg.save(saved, tmp_path / "file")
    monkeypatch.setattr(cache, "fetch", lambda file, progress: tmp_path / "file")
    assert {key: value.shape for key, value in Tiny_Weights.DEFAULT.get_state_dict().items()} == {
        "features.denseblock1.denselayer12.norm2.weight": (2,),
        "features.transition1.norm.weight": (2,),
        "classifier.0.weight": (4, 98),
        "classifier.3.bias": (4,),
        "classifier.6.weight": (3, 4),
    }


def check_imagenets_resnet18():
    """torchvision gives these logits for Matplotlib's portrait of Grace Hopper."""
    weights = models.ResNet18_Weights.DEFAULT
    photo = pytest.importorskip("matplotlib.cbook").get_sample_data("grace_hopper.jpg", False)
    image = weights.transforms()(datasets.load_image(photo))
    logits, labels = models.resnet18(weights=weights).eval()(image[None])[0].detach().topk(3)
    names = [weights.meta["categories"][label] for label in labels]
    assert names == ["military uniform", "bow tie", "accordion"]
    np.testing.assert_allclose(logits.numpy(), [11.355, 9.455, 9.371], atol=0.02)


@pytest.mark.skipif(not os.environ.get("FORBID_SKIPS"), reason="only CI downloads real weights")
def test_a_real_download_from_the_hub(first_source):
    check_imagenets_resnet18()
    assert os.listdir(cache.folder()) == ["resnet18.tv_in1k.safetensors"]
