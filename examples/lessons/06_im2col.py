# %% [markdown]
# # 6. im2col and col2im
#
# ## The output's size
#
# A kernel of size k moves in steps of `stride` over n pixels, with `pad` more on either side. It
# fits this many times, and likewise along the other axis:
#
#     (n + 2 · pad − k) // stride + 1
#
# ## Windows become rows
#
# Each output is the dot product of a window with a kernel. `im2col` copies every window into a row
# of a matrix, and then one matrix product gives all the outputs, for all the kernels and images.

# %%
import timeit

import numpy as np
from matplotlib.patches import Rectangle

import tinygrad_cnn as torch
import tinygrad_cnn.nn.functional as F
from tinygrad_cnn import col2im, im2col
from tinygrad_cnn.viz.lessons import (
    BLUE,
    ORANGE,
    draw_numbers,
    exercise,
    expect,
    new_figure,
    show,
    start,
)

args = start(batch=16)


def output_size(size: int, kernel: int, stride: int = 1, pad: int = 0) -> int:
    return (size + 2 * pad - kernel) // stride + 1


def by_product(x: np.ndarray, weight: np.ndarray) -> np.ndarray:
    k = weight.shape[-1]
    side = output_size(x.shape[-1], k)
    out = im2col(x, k, k) @ weight.reshape(len(weight), -1).T
    return out.reshape(len(x), side, side, -1).transpose(0, 3, 1, 2)


# %% [markdown]
# This is how `Conv2d` is defined. Its few lines are in
# [`kernels/convolution.py`](../../tinygrad_cnn/kernels/convolution.py), and they call the same
# [`im2col`](../../tinygrad_cnn/kernels/columns.py) as `by_product` does. On a small input, you
# can step into them with a debugger.
#
# ## Overlaps add up on the way back
#
# Backward, the product gives a gradient for every entry of the matrix. A pixel was copied into each
# window that holds it, so by the chain rule its gradient is the sum over those copies. `col2im`
# does that adding. It is `im2col`'s gradient, and not its inverse.

# %%
image = torch.arange(1.0, 17).view(1, 1, 4, 4)
rows = im2col(image, 3, 3)
ones = torch.ones_like(rows)
overlaps = col2im(ones, image.shape, 3, 3)

im2col(image.requires_grad_(), 3, 3).sum().backward()
print(image.grad[0, 0], "is col2im of ones:", torch.equal(image.grad, overlaps))

# %% tags=["picture"]
figure = new_figure(9, 5.6)
(source, columns), (sums, gradients) = figure.subplots(2, 2, width_ratios=[4, 9])
pale = {"cmap": "Greys", "vmin": -3, "vmax": 60}
draw_numbers(source, image[0, 0], "a 4×4 image", **pale)
draw_numbers(columns, rows, "→ im2col: a row for each of its four 3×3 windows", **pale)
draw_numbers(gradients, ones, "← col2im: each row is added back into its window", **pale)
draw_numbers(sums, overlaps[0, 0], "overlaps add up", cmap="Greys", vmin=0.5, vmax=9)
for corner, row, color, dashes in (0, 0, BLUE, "-"), (1, 3, ORANGE, "--"):
    look = {"fill": False, "color": color, "linestyle": dashes, "linewidth": 2.5, "clip_on": False}
    for grid, matrix in (source, columns), (sums, gradients):
        grid.add_patch(Rectangle((corner, corner), 3, 3, **look))
        matrix.add_patch(Rectangle((0, row), 9, 1, **look))
show(figure, "im2col")

# %% [markdown]
# In [lesson 10](10-convolution-backward.md) you write `col2im`, and the whole backward pass with
# it.
#
# ### Exercise 1: write im2col
#
# Do it for one grey image of shape (H, W), with no padding. Return a NumPy array with a row for
# each k×k window, from left to right and then from top to bottom.


# %% tags=["exercise"]
def windows(image, k, stride):
    raise NotImplementedError


# %% tags=["check"]
@exercise("The windows start at 0, stride, 2·stride, … up to size − k. ravel() makes one a row.")
def check():
    image = np.arange(20.0).reshape(4, 5)
    for k, stride in (3, 1), (2, 2):
        right = im2col(image[None, None], k, k, stride)
        expect(f"With k={k} and stride={stride}, the matrix", windows(image, k, stride), right)


# %% [markdown]
# ## Memory for speed


# %%
def by_loops(x: np.ndarray, weight: np.ndarray) -> np.ndarray:
    k = weight.shape[-1]
    side = output_size(x.shape[-1], k)
    out = np.empty((len(x), len(weight), side, side), x.dtype)
    for n in range(len(x)):
        for f in range(len(weight)):
            for i in range(side):
                for j in range(side):
                    out[n, f, i, j] = (x[n, :, i : i + k, j : j + k] * weight[f]).sum()
    return out


def by_library(x: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return F.conv2d(torch.from_numpy(x), torch.from_numpy(weight)).numpy()


x, weight = torch.randn(args.batch, 3, 32, 32).numpy(), torch.randn(16, 3, 5, 5).numpy()
growth = {f"{k}×{k}": im2col(x, k, k).nbytes / x.nbytes for k in (1, 3, 5, 7)}
print("the columns' memory over the image's:", {k: round(n, 1) for k, n in growth.items()})

ways = {"four loops": by_loops, "im2col and\na product": by_product, "F.conv2d": by_library}
outputs = {name: way(x, weight) for name, way in ways.items()}
milliseconds = {}
for name, way in ways.items():
    runs = timeit.repeat(
        lambda way=way: way(x, weight), number=1, repeat=2 if way is by_loops else 20
    )
    milliseconds[name] = 1000 * min(runs)
    difference = np.abs(outputs[name] - outputs["four loops"]).max()
    print(f"{way.__name__:10} {milliseconds[name]:8.2f} ms; differs by at most {difference:.0e}")

# %% tags=["picture"]
figure = new_figure(9, 3.4)
memory, speed = figure.subplots(1, 2)
memory.bar_label(memory.bar(list(growth), growth.values(), color=ORANGE), fmt="{:.1f}×")
memory.set(
    title="What the columns cost",
    xlabel="kernel, on 32×32 images",
    ylabel="memory, over the image's",
)
bars = speed.bar(list(ways), milliseconds.values(), color=BLUE, log=True)
speed.bar_label(bars, fmt="{:,.2f} ms")
speed.set(
    title=f"What they save: {args.batch} images, 16 filters of 3×5×5",
    ylabel="milliseconds (log scale)",
)
for axes in memory, speed:
    axes.margins(y=0.12)
show(figure, "im2col_cost")

# %% [markdown]
# With stride 1 the matrix is nearly k² times the size of the images. In return, four nested Python
# loops, over images, kernels, rows and columns, become one call of a tuned matrix product, which is
# hundreds of times faster. For a large input, `F.conv2d` computes that same product a piece at a
# time, and never stores the whole matrix.
#
# Each time is the best of several runs. The page's are from two cores of an AMD EPYC.
#
# ## Try it
#
# - Choose a stride with which `col2im(im2col(x))` gives `x` back.
# - Work out the matrix's size for 1,000 images of 32×26×26 and a 3×3 kernel, at 4 bytes a number.
#
# Next: [7. Padding](07-padding.md)
