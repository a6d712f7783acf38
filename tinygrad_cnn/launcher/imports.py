"""`use_as_torch`: make the names `torch` and `torchvision` lead to this package's own modules."""

import importlib
import multiprocessing.spawn
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from tinygrad_cnn.launcher import torch_names

ROOTS = {"torch": "tinygrad_cnn", "torchvision": "tinygrad_cnn.vision"}

# PyTorch's modules whose contents have another home here. All others have the same path.
MOVED = {
    "torch.autograd.grad_mode": "engine.modes",
    "torch.autograd.variable": "compat.legacy",
    "torch.distributions.categorical": "distributions",
    "torch.distributions.kl": "distributions",
    "torch.distributions.multinomial": "distributions",
    "torch.distributions.normal": "distributions",
    "torch.nn.modules.flatten": "nn.modules.shapes",
    "torch.nn.modules.fold": "nn.modules.conv",
    "torch.nn.modules.instancenorm": "nn.modules.batchnorm",
    "torch.nn.modules.padding": "nn.modules.shapes",
    "torch.nn.modules.pixelshuffle": "nn.modules.shapes",
    "torch.nn.modules.sparse": "nn.modules.linear",
    "torch.nn.modules.upsampling": "nn.modules.shapes",
    "torch.nn.utils.clip_grad": "nn.utils",
    "torch.optim.adadelta": "optim.adaptive",
    "torch.optim.adagrad": "optim.adaptive",
    "torch.optim.adamw": "optim.adam",
    "torch.optim.rmsprop": "optim.adaptive",
    "torch.random": "tensors.generator",
    "torch.utils.hooks": "tensors.gradients",
    "torchvision.datasets.vision": "vision.datasets.base",
    "torchvision.transforms.transforms": "vision.transforms",
    "torchvision.transforms.v2.functional": "vision.transforms.functional",
}


def use_as_torch() -> None:
    """From now on, in this process, `import torch` and `import torchvision` give this package.

    Call it before anything imports PyTorch. A second call does nothing.
    """
    if _install():
        print("tinygrad_cnn stands in for torch and torchvision in this process.", file=sys.stderr)


class _Aliases:
    """The import hook. It answers for every name under `ROOTS`, so PyTorch is never reached."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        root, dot, rest = name.partition(".")
        if root not in ROOTS:
            return None
        ours = f"tinygrad_cnn.{MOVED[name]}" if name in MOVED else ROOTS[root] + dot + rest
        known = name in ROOTS or name in MOVED or ours in sys.modules
        if not (known or PathFinder.find_spec(ours, path)):
            raise ModuleNotFoundError(
                f"No module named {name!r}: tinygrad_cnn stands in for {root} here, and lacks it; "
                "docs/api/ lists what is supported",
                name=name,
            )
        return ModuleSpec(name, self, loader_state=ours)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Let Python make an empty module. Given ours, it would overwrite its `__spec__`."""

    def exec_module(self, empty: Any) -> None:
        """Put our module in the empty one's place, where Python then looks for the result."""
        module = importlib.import_module(empty.__spec__.loader_state)
        if isinstance(module, ModuleType):  # Python asks us about `a.b` only if `a` has a path.
            vars(module).setdefault("__path__", [])
        sys.modules[empty.__name__] = module


def _install() -> bool:
    """Install the hook, unless that is already done. Return whether it was needed."""
    if any(isinstance(finder, _Aliases) for finder in sys.meta_path):
        return False
    for root, ours in ROOTS.items():
        if sys.modules.get(root) not in (None, sys.modules.get(ours)):
            raise RuntimeError(
                f"the real {root} is already imported, and the two packages do not mix. Restart "
                "Python (in a notebook, the kernel) and call use_as_torch() before other imports"
            )
    sys.meta_path.insert(0, _Aliases())
    sys.modules.update({root: importlib.import_module(ours) for root, ours in ROOTS.items()})
    for name in MOVED:  # Make them attributes of their parents, unless that would load Pillow.
        if name.startswith("torch."):
            importlib.import_module(name)
    torch_names.add(sys.modules["torch"], sys.modules["torchvision"])
    _pass_on_to_workers()
    return True


class _InstallWhenUnpickled:
    def __reduce__(self) -> tuple[Any, ...]:
        return _install, ()


def _pass_on_to_workers() -> None:
    """A worker that `multiprocessing` spawns imports the script anew, and so needs the hook.

    The one thing that it does earlier is to unpickle its "preparation data".
    """
    usual = multiprocessing.spawn.get_preparation_data

    def with_hook(name: str) -> dict[str, Any]:
        return {**usual(name), "tinygrad_cnn": _InstallWhenUnpickled()}

    multiprocessing.spawn.get_preparation_data = with_hook
    multiprocessing.set_forkserver_preload([])  # or that server would import the script first
