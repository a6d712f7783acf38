# %% [markdown]
# # 7. Padding
#
# A kernel of size k takes k − 1 pixels off an image's height and width, and a corner pixel is in
# one window only. Padding adds a border first. With (k − 1) / 2 on each side, the output is as
# large as the input.
#
# The border has to be made up. `F.pad` has PyTorch's ways and NumPy's, and equals `np.pad` in each.
#
# | Mode | The border holds | Its gradient goes to |
# |---|---|---|
# | `constant` | A value, or one before and one after | Nowhere |
# | `edge`, or `replicate` | The last pixel, repeated | That pixel |
# | `linear_ramp` | A slope from the last pixel to `end_values` | That pixel, in part |
# | `reflect` | The mirror image, without the last pixel | The mirrored pixels |
# | `symmetric` | The mirror image, with it | The mirrored pixels |
# | `wrap`, or `circular` | The opposite side | That side |
# | `maximum`, `minimum`, `median` | That statistic of the row or column | The pixels that gave it |
# | `mean` | The mean of the row or column | All of them, in equal shares |
#
# The rule is that of [col2im](06-im2col.md): a pixel that is used several times collects the
# gradient of every use.

# %%
import numpy as np
from matplotlib.patches import Rectangle

import tinygrad_cnn as torch
import tinygrad_cnn.nn.functional as F
from tinygrad_cnn import viz
from tinygrad_cnn.viz.lessons import (
    ORANGE,
    draw_image,
    draw_numbers,
    exercise,
    expect_right,
    load_photo,
    new_figure,
    show,
    start,
)

args = start(photo=None)

MODES = ["constant", "edge", "linear_ramp", "reflect", "symmetric"]
MODES += ["wrap", "maximum", "mean", "median", "minimum"]
OPTIONS = {"constant": {"constant_values": (0, 1)}}  # one value before, and another after

row = torch.tensor([1.0, 2.0, 9.0, 4.0], requires_grad=True)
padded, gradients = {}, {}
for mode in MODES:
    padded[mode] = F.pad(row, (2, 2), mode, **OPTIONS.get(mode, {}))
    # The gradient of the sum says how often each value counts in the result.
    (gradients[mode],) = torch.autograd.grad(padded[mode].sum(), row)
    values = padded[mode].detach().numpy()
    same = np.array_equal(values, np.pad(row.detach().numpy(), 2, mode, **OPTIONS.get(mode, {})))
    print(f"{mode:12} {values!s:34} gradient {gradients[mode].numpy()!s:18} as np.pad: {same}")

# %% tags=["picture"]
photo, border = load_photo(args.photo, 48).mean(0), 16
figure = new_figure(12.5, 8.2)
figure.suptitle(
    "Under each photo: the row 1 2 9 4 padded by 2 (blue), and the gradient of its sum (orange)"
)
panels = figure.subplots(6, 5, height_ratios=[8, 1, 1] * 2).reshape(2, 3, 5).transpose(0, 2, 1)
for mode, (top, middle, bottom) in zip(MODES, panels.reshape(10, 3), strict=True):
    draw_image(top, F.pad(photo, border, mode, **OPTIONS.get(mode, {})), mode, vmin=0, vmax=1)
    top.add_patch(Rectangle((border - 0.5,) * 2, *photo.shape[::-1], fill=False, color=ORANGE))
    draw_numbers(middle, padded[mode][None], "", vmin=-2, vmax=12)
    middle.add_patch(Rectangle((2, 0), 4, 1, fill=False, clip_on=False))
    draw_numbers(bottom, gradients[mode][None], "", cmap="Oranges", vmax=6)
    bottom.set_xlim(-2, 6)
show(figure, "padding")

# %% [markdown]
# A flat list of widths starts from the last axis, as in PyTorch: (left, right, top, bottom).
#
# `Conv2d(..., padding=1)` pads with zeros, which is cheap and the usual choice. To a kernel,
# though, the step down to zero looks like an edge. `padding_mode="reflect"` avoids that.
#
# ### Exercise 1: the backward of padding
#
# The forward repeats each end of a row `width` times. Write its backward.


# %% tags=["exercise"]
def edge_forward(row, width):
    return np.pad(row, width, "edge"), width


def edge_backward(dout, width):
    raise NotImplementedError


# %% tags=["check"]
@exercise("Start from the middle of dout. Each end also gets the sum over the border beside it.")
def check():
    for width in 1, 3:
        report = viz.check((edge_forward, edge_backward), np.array([1.0, 2, 9, 4]), width)
        expect_right(report, f"width={width}")


# %% [markdown]
# ## Try it
#
# - Apply Sobel's kernel to a plain white image that is padded with zeros, and then by reflection.
# - Which mode suits a map of the world from left to right? And from top to bottom?
#
# Next: [8. Pooling](08-pooling.md)
