"""Checkpoints from the web, kept in the folder where PyTorch keeps them."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.serialization import load
from tinygrad_cnn.vision.datasets.download import Source, download_first
from tinygrad_cnn.vision.models import cache

__all__ = ["get_dir", "load_state_dict_from_url"]


def get_dir() -> str:
    """The folder that holds `checkpoints`: `$TORCH_HOME/hub`, or `~/.cache/torch/hub`."""
    return str(cache.folder().parent)


def load_state_dict_from_url(
    url: str,
    model_dir: str | Path | None = None,
    map_location: Any = None,
    progress: bool = True,
    check_hash: bool = False,
    file_name: str | None = None,
    weights_only: bool = True,
) -> Any:
    """`load` the file at `url`, which is downloaded once.

    With `check_hash`, its SHA-256 must start as its name says, as in "resnet18-f37072fd.pth".
    """
    path = Path(model_dir or cache.folder(), file_name or Path(urlsplit(url).path).name)
    if path.exists():
        return load(path, map_location)
    digits = re.search(r"-([0-9a-f]+)\.", path.name) if check_hash else None
    download_first([Source(url, path, digits[1] if digits else "")], path, progress)
    try:
        return load(path, map_location)
    except InputError:  # A web page or half a file must not stay in the cache.
        path.unlink()
        raise
