"""Data sets, transforms, models and filters for images: this package's torchvision.

Each part is imported when it is first used.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tinygrad_cnn.vision import datasets, filters, io, models, transforms, tv_tensors, utils

__version__ = "0.1.0"  # Scripts print it beside the package's own.
__all__ = ["datasets", "filters", "io", "models", "transforms", "tv_tensors", "utils"]


def __getattr__(name: str) -> ModuleType:
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
