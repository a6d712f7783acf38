"""`distributed.rpc`. Some courses ask whether a result is an `rpc.api.RRef`. Here it never is."""

from types import SimpleNamespace
from typing import Any


class RRef:
    """PyTorch's reference to a value in another process."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError("tinygrad_cnn does not support remote calls; that needs PyTorch")


api = SimpleNamespace(RRef=RRef)
