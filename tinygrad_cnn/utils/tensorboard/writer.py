"""tensorboardX writes the logs. This gives it arrays in place of tensors, and a model's graph."""

import functools
import os
from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from typing import Any

from tinygrad_cnn import tensors as T
from tinygrad_cnn.engine import Op, no_grad
from tinygrad_cnn.engine.observers import Observer, observing
from tinygrad_cnn.nn import Module

try:
    import tensorboardX
    from tensorboardX.proto.event_pb2 import Event
    from tensorboardX.proto.graph_pb2 import GraphDef
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "SummaryWriter needs the extra `tensorboard`: in the project folder, run "
        'pip install ".[tensorboard]"'
    ) from error


def _plain(value: Any) -> Any:
    """`value` with an array for each tensor in it, or a number for a 0-d one."""
    if isinstance(value, T.Tensor):
        return value.numpy(force=True) if value.ndim else value.item()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value


def _taking_tensors(method: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> None:
        method(*map(_plain, args), **_plain(kwargs))

    return call


class SummaryWriter(tensorboardX.SummaryWriter):
    """Writes into the folder `log_dir`, by default a new one in `runs`.

    See the result with `tensorboard --logdir runs`.
    """

    def __init__(
        self, log_dir: str | os.PathLike[str] | None = None, *args: Any, **kwargs: Any
    ) -> None:
        super().__init__(log_dir and os.fspath(log_dir), *args, **kwargs)

    add_scalar = _taking_tensors(tensorboardX.SummaryWriter.add_scalar)
    add_scalars = _taking_tensors(tensorboardX.SummaryWriter.add_scalars)
    add_histogram = _taking_tensors(tensorboardX.SummaryWriter.add_histogram)
    add_image = _taking_tensors(tensorboardX.SummaryWriter.add_image)
    add_images = _taking_tensors(tensorboardX.SummaryWriter.add_images)
    add_image_with_boxes = _taking_tensors(tensorboardX.SummaryWriter.add_image_with_boxes)
    add_embedding = _taking_tensors(tensorboardX.SummaryWriter.add_embedding)
    add_pr_curve = _taking_tensors(tensorboardX.SummaryWriter.add_pr_curve)

    @property
    def log_dir(self) -> str:
        """The folder."""
        return self.logdir

    def get_logdir(self) -> str:
        """The folder."""
        return self.logdir

    def add_hparams(
        self,
        hparam_dict: dict[str, Any],
        metric_dict: dict[str, Any],
        *,
        run_name: str | None = None,
        global_step: int | None = None,
    ) -> None:
        """Log one run's settings with its results, for the table that compares runs."""
        super().add_hparams(_plain(hparam_dict), _plain(metric_dict), run_name, global_step)

    def add_graph(
        self,
        model: Module,
        input_to_model: Any,
        verbose: bool = False,
        use_strict_trace: bool = True,
    ) -> None:
        """Log the ops that a copy of `model` runs on these inputs, grouped by layer."""
        inputs = input_to_model if isinstance(input_to_model, tuple | list) else [input_to_model]
        model = deepcopy(model).eval()
        with no_grad():
            model(*inputs)  # Lazy layers make their weights now, outside the graph.
            with observing(graph := _Graph(model)):
                model(*inputs)
        self._get_file_writer().add_event(Event(graph_def=graph.proto.SerializeToString()))


class _Graph(Observer):
    """TensorBoard's graph of a forward pass. The slashes in a node's name make the groups."""

    def __init__(self, model: Module) -> None:
        self.proto, self.root = GraphDef(versions={"producer": 22}), type(model).__name__
        self.paths = {id(module): self._path(name) for name, module in model.named_modules()}
        self.weights = {
            id(x): self._path(key) for key, x in model.state_dict(keep_vars=True).items()
        }
        self.scopes, self.uses = [self.root], Counter[str]()
        self.names: dict[int, tuple[str, T.Tensor]] = {}  # The tensor keeps its id taken.

    def _path(self, dotted: str) -> str:
        return f"{self.root}.{dotted}".rstrip(".").replace(".", "/")

    def _add(self, tensor: T.Tensor, name: str, kind: str, inputs: list[str]) -> None:
        self.uses[name] += 1
        name += f"[{self.uses[name]}]" if self.uses[name] > 1 else ""
        shape = self.proto.node.add(name=name, op=kind, input=inputs).attr["_output_shapes"]
        shape.list.shape.add(dim=[{"size": size} for size in tensor.shape])
        self.names[id(tensor)] = name, tensor

    def enter(self, module: Any, args: tuple[Any, ...]) -> None:
        self.scopes.append(self.paths.get(id(module), self.scopes[-1]))

    def leave(self, module: Any, output: Any) -> None:
        self.scopes.pop()

    def computed(self, op: Op, args: tuple[Any, ...], result: Any) -> None:
        tensors = list(filter(T.is_tensor, args))
        for x in tensors:
            if id(x) not in self.names:
                self._add(x, self.weights.get(id(x), "input"), "tensor", [])
        inputs = [self.names[id(x)][0] for x in tensors]
        self._add(result, f"{self.scopes[-1]}/{op.name}", op.name, inputs)

    def edited(self, tensor: Any, result: Any) -> None:
        if id(result) in self.names:
            self.names[id(tensor)] = self.names[id(result)][0], tensor
