"""Between PIL pictures and tensors (C, H, W), and between ranges of value."""

import functools
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.nn.arguments import require_tensor
from tinygrad_cnn.tensors import Tensor, devices, wrap
from tinygrad_cnn.vision import tv_tensors
from tinygrad_cnn.vision.pillow import Image, planes_of
from tinygrad_cnn.vision.tv_tensors import changes_values, moves_pixels

Picture = TypeVar("Picture", Image.Image, Tensor)

LUMA = (0.2989, 0.587, 0.114)  # How bright red, green and blue look.


def get_size(inpt: Image.Image | Tensor) -> list[int]:
    """Return [height, width] of a PIL picture or a tensor (..., H, W)."""
    if isinstance(inpt, Image.Image):
        width, height = inpt.size
        return [height, width]
    if not isinstance(inpt, Tensor) or inpt.ndim < 2:
        raise TypeError(
            f"This transform takes a PIL image or a tensor (C, H, W) but got {describe(inpt)}; "
            "put ToTensor() or ToPILImage() before it"
        )
    return list(inpt.array.shape[-2:])


def get_dimensions(img: Image.Image | Tensor) -> list[int]:
    """Return [channels, height, width] of a PIL picture or a tensor (..., C, H, W)."""
    height, width = get_size(img)
    channels = len(img.getbands()) if isinstance(img, Image.Image) else (1, *img.array.shape)[-3]
    return [channels, height, width]


def describe(value: Any) -> str:
    """Name a value's class and any shape, for an error message."""
    return type(value).__name__ + (f" {tuple(value.shape)}" if hasattr(value, "shape") else "")


def pil_to_tensor(pic: Any) -> Tensor:
    """Turn a PIL picture or an array (H, W) or (H, W, C) into a tensor (C, H, W), unscaled."""
    if not isinstance(pic, Image.Image | np.ndarray) or getattr(pic, "ndim", 2) not in (2, 3):
        raise TypeError(
            f"ToTensor takes a PIL image or an array (H, W, C) but got {describe(pic)}; "
            "a tensor needs no ToTensor()"
        )
    return wrap(planes_of(pic).copy())


def to_tensor(pic: Any) -> Tensor:
    """As `pil_to_tensor`, and bytes from 0 to 255 become float32 from 0 to 1."""
    if isinstance(pic, Image.Image) and pic.mode == "1":
        pic = pic.convert("L")
    return scale_bytes(pil_to_tensor(pic))


def scale_bytes(pixels: Tensor) -> Tensor:
    """Map uint8 to float32 from 0 to 1, and leave other dtypes alone."""
    if pixels.array.dtype != np.uint8:
        return pixels
    return wrap(np.divide(pixels.array, 255, dtype=T.get_default_dtype().numpy))


def to_image(inpt: Any) -> tv_tensors.TVTensor:
    """As `pil_to_tensor`, but the result is a `tv_tensors.Image`, and a tensor is taken too."""
    if isinstance(inpt, tv_tensors.TVTensor):
        return inpt
    return tv_tensors.Image(inpt if isinstance(inpt, Tensor) else pil_to_tensor(inpt))


def to_pil_image(pic: Any, mode: str | None = None) -> Image.Image:
    """Turn a tensor (C, H, W) or an array (H, W, C) into a PIL picture. Floats run from 0 to 1."""
    is_tensor = isinstance(pic, Tensor)
    if not (is_tensor or isinstance(pic, np.ndarray)):
        raise TypeError(f"ToPILImage takes a tensor or an array but got {describe(pic)}")
    pixels = devices.on_host(pic.array) if is_tensor else pic
    pixels = pixels.transpose(1, 2, 0) if is_tensor and pixels.ndim == 3 else pixels
    if pixels.ndim not in (2, 3) or pixels.shape[2:] > (4,):
        raise InputError(
            "ToPILImage takes one image of up to 4 channels, a tensor (C, H, W) or an array "
            f"(H, W, C), but got {describe(pic)}"
        )
    if pixels.dtype.kind == "f" and mode != "F":
        pixels = (pixels * 255).clip(0, 255).astype(np.uint8)
    picture = Image.fromarray((pixels[..., 0] if pixels.shape[2:] == (1,) else pixels).copy())
    if mode in (None, picture.mode):
        return picture
    if len(Image.new(mode, (1, 1)).tobytes()) != len(picture.crop((0, 0, 1, 1)).tobytes()):
        raise InputError(f"ToPILImage cannot read {describe(pic)} as mode {mode!r}")
    return Image.frombytes(mode, picture.size, picture.tobytes())


@moves_pixels
def to_dtype(inpt: Any, dtype: Any = T.float32, scale: bool = False) -> Tensor:
    """Change a tensor's dtype. Unless it is a mask, `scale` maps 0..255 to 0..1, and back."""
    require_tensor("ToDtype", inpt)
    both_float = inpt.dtype.is_floating_point and dtype.is_floating_point
    if not scale or inpt.dtype == dtype or both_float or isinstance(inpt, tv_tensors.Mask):
        return inpt.to(dtype)
    if inpt.dtype == T.uint8 and dtype.is_floating_point:
        return inpt.to(dtype) * (1 / 255)
    if inpt.dtype.is_floating_point and dtype == T.uint8:
        return (inpt * (256 - 1e-3)).clamp(0, 255).to(dtype)  # 256 bins of equal width.
    raise InputError(f"ToDtype scales between uint8 and floats only, not {inpt.dtype} to {dtype}")


def as_float(img: Tensor) -> Tensor:
    """Return the same values in floating point."""
    return img if img.dtype.is_floating_point else img.float()


def rounded_like(img: Tensor, result: Tensor) -> Tensor:
    """Bring `result` back to the dtype of `img`."""
    if img.dtype == T.uint8:
        result = result.clamp(0, 255)
    return (result if img.dtype.is_floating_point else result.round()).to(img.dtype).contiguous()


@changes_values
def normalize(
    tensor: Any, mean: Sequence[float] | float, std: Sequence[float] | float, inplace: bool = False
) -> Tensor:
    """Return (tensor - mean) / std, with a mean and a std for each channel of (..., C, H, W)."""
    require_tensor("Normalize", tensor)
    if tensor.array.dtype.kind != "f" or tensor.array.ndim < 3:
        raise InputError(
            f"Normalize takes a float tensor (C, H, W) but got {tensor.dtype} with shape "
            f"{tuple(tensor.shape)}; put ToTensor() before it"
        )
    means, stds, channels = _floats(mean), _floats(std), tensor.array.shape[-3]
    if not {len(means), len(stds)} <= {1, channels}:
        raise InputError(
            f"Normalize got mean={mean} and std={std} for an image of {channels} channel(s); "
            "give one value for each channel"
        )
    if 0 in stds:
        raise InputError(f"Normalize cannot divide by std={std}")
    like = tensor.dtype, tensor.device
    shift, spread = _per_channel(means, *like), _per_channel(stds, *like)
    return tensor.sub_(shift).div_(spread) if inplace else (tensor - shift) / spread


def _floats(values: Any) -> tuple[float, ...]:
    return tuple(map(float, values if np.iterable(values) else [values]))


@functools.lru_cache(maxsize=32)
def _per_channel(values: tuple[float, ...], dtype: Any, device: Any) -> Tensor:
    return T.tensor([[[value]] for value in values], dtype=dtype, device=device)


@changes_values
def rgb_to_grayscale(img: Picture, num_output_channels: int = 1) -> Picture:
    """Return the brightness of each pixel, in one channel or repeated in three."""
    if num_output_channels not in (1, 3):
        raise InputError(f"Grayscale makes 1 or 3 channels, not {num_output_channels}")
    if isinstance(img, Image.Image):
        return img.convert("L") if num_output_channels == 1 else img.convert("L").convert("RGB")
    if get_dimensions(img)[0] not in (1, 3) or img.ndim < 3:
        raise InputError(f"Grayscale takes 1 or 3 channels but got shape {tuple(img.shape)}")
    if img.shape[-3] == 1:
        return T.cat([img] * num_output_channels, dim=-3)
    x = as_float(img)
    grey = (x * _per_channel(LUMA, x.dtype, x.device)).sum(-3, keepdim=True).to(img.dtype)
    return grey if num_output_channels == 1 else T.cat([grey] * 3, dim=-3)
