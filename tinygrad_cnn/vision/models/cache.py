"""Where files of weights come from, and the folder that keeps them, which is also PyTorch's."""

import os
from pathlib import Path

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.vision.datasets.download import Source, download_first

TORCHVISION = "https://download.pytorch.org/models/"
HUB = "https://huggingface.co"

# timm publishes the same numbers on the hub: its repository, and how the file's SHA-256 starts.
COPIES = {
    "resnet18-f37072fd.pth": ("resnet18.tv_in1k", "694f673df6520a3158624e8a89af086f"),
    "resnet34-b627a593.pth": ("resnet34.tv_in1k", "0bb82595a564991a9d424708b33f5d84"),
    "resnet50-0676ba61.pth": ("resnet50.tv_in1k", "5d061a3c593d795bfe682d9b152bafbc"),
    "densenet121-a639ec97.pth": ("densenet121.tv_in1k", "c894c6d9caa317a8ca1942986dee7a16"),
    "vgg16-397923af.pth": ("vgg16.tv_in1k", "57b026918159a6bf9faf8405c3a55190"),
}


def folder() -> Path:
    """`$TORCH_HOME/hub/checkpoints`, where `TORCH_HOME` is `~/.cache/torch` unless it is set."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    return Path(os.environ.get("TORCH_HOME") or caches / "torch", "hub", "checkpoints").expanduser()


def fetch(file: str, progress: bool) -> Path:
    """The path of torchvision's `file` or of timm's copy. If neither is here, download one."""
    sources = [Source(TORCHVISION + file, folder() / file, Path(file).stem.rpartition("-")[2])]
    if file in COPIES:
        name, checksum = COPIES[file]
        hub = (os.environ.get("HF_ENDPOINT") or HUB).rstrip("/")
        url = f"{hub}/timm/{name}/resolve/main/model.safetensors"
        timeout = float(os.environ.get("HF_HUB_DOWNLOAD_TIMEOUT") or 0)
        sources.append(Source(url, folder() / f"{name}.safetensors", checksum, timeout=timeout))

    present = [source for source in sources if source.path.exists()]
    for source in present:
        if source.is_saved():
            return source.path
    if present:  # It is not replaced, because it may be the only copy of someone's own weights.
        raise InputError(
            f"{present[0].path} has the wrong checksum, so it is damaged or holds other weights. "
            "Delete it or move it away, and the right file will be downloaded"
        )
    return download_first(sources, sources[0].path, progress)
