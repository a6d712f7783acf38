"""Downloads, against a server on the loopback interface."""

import hashlib
import http.server
import os
import shutil
import ssl
import subprocess
import sys
import threading
import urllib.error
import urllib.request

import pytest

from tests.vision.support import cifar_archive, digits, idx_files, tar_of, write_files
from tests.vision.test_other_sets import STL10, svhn_file
from tinygrad_cnn.serialization import files
from tinygrad_cnn.vision import datasets
from tinygrad_cnn.vision.datasets import download

IMAGES, LABELS = digits(12)
FILES = idx_files(IMAGES, LABELS)
RESOURCES = [(name, hashlib.md5(data).hexdigest()) for name, data in FILES.items()]
FAULTS = {"forbidden": "403", "html": "checksum", "half": "checksum", "silent": "timed out"}


class Mirror(http.server.BaseHTTPRequestHandler):
    """Serves /<behaviour>/<file>."""

    def do_GET(self):
        _, behaviour, name = self.path.split("/")
        self.server.requests.append(self.path)
        if behaviour == "silent":
            self.rfile.read(1)  # Returns when the client gives up.
            return
        body = b"<html>Sign in</html>" if behaviour == "html" else FILES[name]
        self.send_response(403 if behaviour == "forbidden" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2])
        if behaviour == "together" and name == RESOURCES[0][0]:
            self.server.both_started.wait(60)
        if behaviour != "half":
            self.wfile.write(body[len(body) // 2 :])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    """`server.use(...)` points MNIST at mirrors that behave so. Until then it has none."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.requests, server.both_started = [], threading.Barrier(2)

        def use(*behaviours):
            mirrors = [f"http://127.0.0.1:{server.server_port}/{name}/" for name in behaviours]
            monkeypatch.setattr(datasets.MNIST, "mirrors", mirrors)
            monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.5 if "silent" in behaviours else 30)
            return mirrors

        server.use = use
        use()
        monkeypatch.setattr(datasets.MNIST, "resources", RESOURCES)
        monkeypatch.setenv("no_proxy", "*")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def files_under(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_mirror_gives_way_to_the_next(server, tmp_path, fault):
    server.use(fault, "good")
    if fault == "silent":  # Each file that is absent costs a time-out.
        write_files(tmp_path / "MNIST" / "raw", dict(list(FILES.items())[1:]))
    assert datasets.MNIST(tmp_path, download=True).targets.tolist() == LABELS.tolist()
    assert files_under(tmp_path / "MNIST" / "raw") == FILES


@pytest.mark.parametrize("fault", FAULTS)
def test_with_no_good_mirror_the_cause_is_given_and_no_file_is_left(server, tmp_path, fault):
    server.use(fault)
    with pytest.raises(datasets.DownloadError, match=f"/{fault}/train-images.*{FAULTS[fault]}"):
        datasets.MNIST(tmp_path, download=True)
    assert files_under(tmp_path) == {}


def test_a_body_over_the_limit_is_dropped(server, tmp_path, monkeypatch):
    server.use("good")
    monkeypatch.setattr(download, "MAX_BYTES", 100)
    with pytest.raises(datasets.DownloadError, match="limit of 100"):
        datasets.MNIST(tmp_path, download=True)
    assert files_under(tmp_path) == {}


def test_files_that_are_present_meet_neither_the_network_nor_a_checksum(server, tmp_path):
    server.use("good")
    write_files(tmp_path / "MNIST" / "raw", idx_files(IMAGES[:3], LABELS[:3]))
    assert len(datasets.MNIST(tmp_path, download=True)) == 3
    assert server.requests == []


def test_only_missing_files_are_fetched(server, tmp_path):
    server.use("good")
    write_files(tmp_path / "MNIST" / "raw", FILES)
    (tmp_path / "MNIST" / "raw" / "train-labels-idx1-ubyte.gz").unlink()
    assert len(datasets.MNIST(tmp_path, download=True)) == 12
    assert server.requests == ["/good/train-labels-idx1-ubyte.gz"]


def test_two_processes_at_once(server, tmp_path):
    script = f"""
import sys
from tinygrad_cnn.vision.datasets import MNIST
MNIST.mirrors, MNIST.resources = {server.use("together")}, {RESOURCES}
print(len(MNIST(sys.argv[1], download=True)))
"""
    command = [sys.executable, "-c", script, tmp_path]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert [process.communicate()[0] for process in processes] == ["12\n", "12\n"]
    assert not server.both_started.broken and files_under(tmp_path) == FILES


def test_load_mnist_downloads_or_says_that_it_uses_the_sample(
    server, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    server.use("forbidden")
    assert [part.name for part in datasets.load_mnist()] == ["MNIST sample"] * 2
    assert "The results are the sample's" in capsys.readouterr().err
    server.use("good")
    assert [(part.name, len(part)) for part in datasets.load_mnist()] == [("MNIST", 12)] * 2


def test_stl10_is_fetched_once_and_unpacked(server, tmp_path, monkeypatch):
    monkeypatch.setitem(FILES, "stl10_binary.tar.gz", archive := tar_of(STL10))
    monkeypatch.setattr(datasets.STL10, "mirrors", server.use("good"))
    monkeypatch.setattr(datasets.STL10, "tgz_md5", hashlib.md5(archive).hexdigest())
    sizes = [len(datasets.STL10(tmp_path, part, download=True)) for part in ("train", "unlabeled")]
    assert sizes == [3, 2] and len(server.requests) == 1
    assert files_under(tmp_path)["train_X.bin"] == STL10["stl10_binary/train_X.bin"]


def test_svhn_is_fetched_once(server, tmp_path, monkeypatch):
    monkeypatch.setitem(FILES, "extra_32x32.mat", contents := svhn_file())
    monkeypatch.setattr(datasets.SVHN, "mirrors", server.use("good"))
    monkeypatch.setitem(datasets.SVHN.checksums, "extra", hashlib.md5(contents).hexdigest())
    sizes = [len(datasets.SVHN(tmp_path, "extra", download=True)) for _ in range(2)]
    assert sizes == [3, 3] and len(server.requests) == 1


def test_cifar_is_fetched_once(server, tmp_path, monkeypatch):
    archive = cifar_archive()
    monkeypatch.setitem(FILES, "cifar-10-python.tar.gz", archive)
    monkeypatch.setattr(datasets.CIFAR10, "mirrors", server.use("good"))
    monkeypatch.setattr(datasets.CIFAR10, "tgz_md5", hashlib.md5(archive).hexdigest())
    sizes = [len(datasets.CIFAR10(tmp_path, train, download=True)) for train in (True, False)]
    assert sizes == [10, 2] and len(server.requests) == 1


def test_missing_certificates_get_their_own_cure(server, tmp_path, monkeypatch):
    def untrusted(url, timeout):
        reason = "[SSL: CERTIFICATE_VERIFY_FAILED] unable to get local issuer certificate"
        raise urllib.error.URLError(ssl.SSLCertVerificationError(1, reason))

    server.use("good")
    monkeypatch.setattr(urllib.request, "urlopen", untrusted)
    with pytest.raises(datasets.DownloadError, match="Install Certificates.command"):
        datasets.MNIST(tmp_path, download=True)


def test_a_copy_that_another_process_has_open_is_used(server, tmp_path, monkeypatch):
    def as_on_windows(new, target):
        shutil.copy(new, target)
        raise PermissionError(13, "Access is denied")

    server.use("good")
    monkeypatch.setattr(os, "replace", as_on_windows)
    monkeypatch.setattr(files, "RETRY_SECONDS", ())
    assert len(datasets.MNIST(tmp_path, download=True)) == 12
