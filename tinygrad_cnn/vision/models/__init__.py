"""Well-known networks, with torchvision's names, keys and pretrained weights.

A function such as `resnet18(weights="DEFAULT")` builds one. Without `weights` it starts at random.
Its other keywords, such as `num_classes`, go to the network's class.
"""

# ruff: noqa: F403
from collections.abc import Callable
from typing import Any

from tinygrad_cnn.nn import Module
from tinygrad_cnn.nn.arguments import one_of
from tinygrad_cnn.vision.models import densenet, efficientnet, mobilenetv2, resnet, vgg
from tinygrad_cnn.vision.models.densenet import *
from tinygrad_cnn.vision.models.efficientnet import *
from tinygrad_cnn.vision.models.mobilenetv2 import *
from tinygrad_cnn.vision.models.resnet import *
from tinygrad_cnn.vision.models.vgg import *
from tinygrad_cnn.vision.models.weights import WeightsEnum

__all__ = ["WeightsEnum", "get_model", "get_model_weights", "get_weight", "list_models"]
__all__ += densenet.__all__
__all__ += efficientnet.__all__
__all__ += mobilenetv2.__all__
__all__ += resnet.__all__
__all__ += vgg.__all__

_WEIGHTS = {
    kind.__name__.removesuffix("_Weights").lower(): kind for kind in WeightsEnum.__subclasses__()
}


def list_models(module: Any = None) -> list[str]:
    """The names that `get_model` takes. All are classifiers, so `module` changes nothing."""
    return sorted(_WEIGHTS)


def get_model(name: str, **options: Any) -> Module:
    """Build a network by its name: `get_model("resnet18", weights="DEFAULT")`."""
    return globals()[one_of("the model's name", name.lower(), list_models())](**options)


def get_model_weights(name: str | Callable[..., Module]) -> type[WeightsEnum]:
    """The published weights of a network, given as its name or its function."""
    name = name if isinstance(name, str) else name.__name__
    return _WEIGHTS[one_of("the model's name", name.lower(), list_models())]


def get_weight(name: str) -> WeightsEnum:
    """Weights by their full name, such as "ResNet50_Weights.IMAGENET1K_V2"."""
    return get_model_weights(name.partition("_Weights")[0]).verify(name)
