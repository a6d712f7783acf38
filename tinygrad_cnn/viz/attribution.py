"""Which parts of an image a model's answer rests on: Grad-CAM and saliency maps."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tinygrad_cnn import autograd
from tinygrad_cnn.engine import Observer, enable_grad, observing
from tinygrad_cnn.engine.formulas.text import legible
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.nn import Module
from tinygrad_cnn.nn.arguments import require_tensor
from tinygrad_cnn.nn.functional import interpolate
from tinygrad_cnn.tensors import Tensor, wrap
from tinygrad_cnn.tensors.devices import on_host
from tinygrad_cnn.viz import style
from tinygrad_cnn.viz.maps import scale_to_bytes
from tinygrad_cnn.viz.picture import Picture
from tinygrad_cnn.viz.probe import Layer, find_layers, probe_image
from tinygrad_cnn.viz.recording.naming import tensors_in
from tinygrad_cnn.viz.rendering import new_figure


@dataclass(frozen=True, eq=False)
class Attribution(Picture):
    """A heat map for one class."""

    heat: Tensor  # (H, W), from 0 to 1
    image: Tensor  # (C, H, W), as the model got it
    label: int
    title: str

    def __repr__(self) -> str:
        return legible(self.title)

    def figure(self) -> Any:
        """A Matplotlib figure: the image, and beside it the heat over a grey copy."""
        pixels, heat = on_host(self.image.array), on_host(self.heat.array)
        grey = scale_to_bytes(pixels.mean(axis=0, keepdims=True))[0]
        picture = scale_to_bytes(pixels[None])[0].transpose(1, 2, 0) if len(pixels) == 3 else grey
        height = np.clip(3.4 * heat.shape[0] / heat.shape[1], 1.5, 6) + 0.5
        figure = new_figure(figsize=(7.6, height), layout="constrained")
        left, right = figure.subplots(1, 2)
        left.imshow(picture, "gray", vmin=0, vmax=255)
        right.imshow(grey, "gray", vmin=0, vmax=255)
        # A few extreme pixels would leave all the others dark, so they share the top colour.
        top = np.quantile(heat, 0.995) or 1
        glow = right.imshow(heat, "inferno", vmin=0, vmax=top, alpha=0.7)
        figure.colorbar(glow, ax=right, shrink=0.8, extend="max")
        left.set_axis_off()
        right.set_axis_off()
        figure.suptitle(style.printable(self.title), parse_math=False)
        return figure


def grad_cam(
    model: Module,
    image: Tensor,
    layer: Layer | None = None,
    label: int | Tensor | None = None,
    *,
    classes: Sequence[str] | None = None,
) -> Attribution:
    """Where the evidence for class `label` lies in one image (Selvaraju et al., 2017).

        heat = relu(Σ over c of mean(d score / d map_c) · map_c), enlarged to the image's size

    The maps are the output of `layer`, a module or its name; by default, the last layer whose maps
    have several pixels. The default `label` is the model's answer. `classes` names the labels.
    """

    def look(model: Module, x: Tensor) -> Attribution:
        last = _LastMaps(find_layers(model, None if layer is None else [layer]))
        with enable_grad(), observing(last):
            score, chosen, name = _score(model(x.requires_grad_().clone()), label, classes)
        if last.maps is None:
            where = "the model" if layer is None else repr(next(iter(last.names.values())))
            raise InputError(
                f"grad_cam needs feature maps (1, C, H, W) of several pixels, but {where} gave "
                "none. Choose an earlier layer, or use viz.saliency"
            )
        weights = _gradient(score, last.maps, repr(last.name)).mean(dim=(2, 3), keepdim=True)
        heat = (weights * last.maps.detach()).sum(dim=1, keepdim=True).relu()
        heat = interpolate(heat, x.shape[2:], mode="bilinear")[0, 0]
        return _finished(heat, x, chosen, f"Grad-CAM at {last.name} for {name}")

    return _probe("grad_cam", model, image, look)


def saliency(
    model: Module,
    image: Tensor,
    label: int | Tensor | None = None,
    *,
    classes: Sequence[str] | None = None,
) -> Attribution:
    """How much each pixel of one image moves the score of class `label` (Simonyan et al., 2013).

        heat = the largest |d score / d pixel| among the pixel's channels

    The default `label` is the model's answer. `classes` names the labels.
    """

    def look(model: Module, x: Tensor) -> Attribution:
        with enable_grad():
            score, chosen, name = _score(model(x.requires_grad_().clone()), label, classes)
        heat = _gradient(score, x, "the image")[0].abs().amax(dim=0)
        return _finished(heat, x, chosen, f"Saliency for {name}")

    return _probe("saliency", model, image, look)


def _probe(
    name: str, model: Module, image: Tensor, look: Callable[[Module, Tensor], Attribution]
) -> Attribution:
    require_tensor(name, image)
    if image.ndim not in (2, 3, 4):
        raise InputError(f"{name} takes an image (C, H, W) but got shape {tuple(image.shape)}")
    batch = image[(None,) * (4 - image.ndim)]
    return probe_image(name, model, batch, lambda model, x: look(model, x.detach()))


class _LastMaps(Observer):
    """Keeps the latest feature maps that one of the modules in `names` has put out."""

    def __init__(self, names: dict[Module, str]) -> None:
        self.names, self.name = names, ""
        self.maps: Tensor | None = None

    def leave(self, module: Any, output: Any) -> None:
        maps = next(tensors_in(output), None)
        if maps is None or not self.names.get(module):
            return
        if maps.ndim == 4 and maps.shape[2:] != (1, 1):
            # Its own numbers and its own place on the tape, whatever an in-place ReLU does next.
            self.maps, self.name = wrap(maps.array.copy(order="K"), maps.node), self.names[module]


def _score(output: Any, label: Any, classes: Sequence[str] | None) -> tuple[Tensor, int, str]:
    """The score to explain, its label, and its name. Scores for each pixel are averaged."""
    first = next(tensors_in(output), None)
    if first is None:
        raise InputError(f"the model must return scores (1, classes), not {type(output).__name__}")
    scores = first.reshape(first.shape[1] if first.ndim > 1 else first.numel(), -1).mean(dim=1)
    label = operator.index(scores.argmax() if label is None else label)
    if not 0 <= label < len(scores):
        raise InputError(f"label must be from 0 to {len(scores) - 1} for this model; got {label}")
    if classes is not None and len(classes) != len(scores):
        raise InputError(
            f"classes has {len(classes)} names, but the model has {len(scores)} scores"
        )
    name = f"class {label}" if classes is None else f"{classes[label]} (class {label})"
    return scores[label], label, name


def _gradient(score: Tensor, source: Tensor, name: str) -> Tensor:
    tracked = score.requires_grad and source.requires_grad
    [gradient] = autograd.grad(score, source, allow_unused=True) if tracked else [None]
    if gradient is None:
        raise InputError(
            f"no gradient leads from the score back to {name}; look for no_grad(), detach() or "
            "argmax() in the model's forward"
        )
    return gradient


def _finished(heat: Tensor, x: Tensor, label: int, title: str) -> Attribution:
    if not heat.isfinite().all():
        raise InputError(f"{title} has NaN or infinity; viz.trace shows where that starts")
    top = heat.max().item()
    title += "" if top else ": zero everywhere"
    return Attribution((heat / (top or 1)).detach(), x[0].detach(), label, title)
