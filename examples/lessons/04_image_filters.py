# %% [markdown]
# # 4. Convolution as image processing
#
# A convolution slides a small grid of weights, the **kernel**, over an image. At each place it
# multiplies the pixels under the kernel by the weights and adds them up. Image processing has long
# used kernels that people designed:
#
#     Sobel: the slope to the right    Laplacian: the curvature    a blur (divide by 16)
#             −1   0   1                      0   1   0               1   2   1
#             −2   0   2                      1  −4   1               2   4   2
#             −1   0   1                      0   1   0               1   2   1

# %%
import tinygrad_cnn as torch
import tinygrad_cnn.nn.functional as F
from tinygrad_cnn import nn
from tinygrad_cnn.vision import filters
from tinygrad_cnn.viz.lessons import (
    draw_image,
    draw_numbers,
    exercise,
    expect,
    load_photo,
    new_figure,
    show,
    start,
)

args = start(photo=None)

image = torch.tensor([[0.0, 0, 0, 1, 1, 1]] * 3)  # dark on the left, bright on the right
print(filters.sobel(image, "x")[1])
print(filters.dilate(image, 3)[1])
print(filters.erode(image, 3)[1])

photo = load_photo(args.photo, 130).mean(0)
filtered = {
    "photo": photo,
    "gaussian_blur(sigma=2)": filters.gaussian_blur(photo, sigma=2),
    "pyr_down, twice": filters.pyr_down(filters.pyr_down(photo)),
    "dilate(3)": filters.dilate(photo, 3),
    "erode(3)": filters.erode(photo, 3),
    'sobel("x")': filters.sobel(photo, "x"),
    'sobel("y")': filters.sobel(photo, "y"),
    "sobel": filters.sobel(photo),
    "laplacian": filters.laplacian(photo),
}

# %% tags=["picture"]
figure = new_figure(10.5, 5.4)
panels = figure.subplots(2, 5).flatten()
for axes, (name, image) in zip(panels, filtered.items(), strict=False):
    peak = image.abs().max().item()
    draw_image(axes, image, name, vmin=-peak if image.min() < 0 else 0, vmax=peak)
panels[-1].set_axis_off()
panels[-1].text(
    0.05,
    0.5,
    "Where a filter has a sign,\ngrey is zero,\nblack is negative\nand white is positive.",
    va="center",
)
show(figure, "filters")

# %% [markdown]
# Each of these is a layer of a CNN with its weights fixed:
#
# | Filter | What it does | As a layer |
# |---|---|---|
# | `sobel`, `laplacian` | Find edges | A convolution |
# | `gaussian_blur` | Reduces noise | A convolution |
# | `pyr_down` | Blurs, then halves the size | A convolution with stride 2 |
# | `dilate`, `erode` | Grow or shrink what is bright | Max or min pooling with stride 1 |
#
# So they are differentiable, and can be part of a model or of a loss. The
# [reference](../api/vision.md) has their arguments.
#
# ### Exercise 1: slide a kernel
#
# Write a convolution with two loops. `image` is (H, W) and `kernel` is (k, k). With no padding, the
# output is (H − k + 1, W − k + 1).


# %% tags=["exercise"]
def convolve(image, kernel):
    k = len(kernel)
    out = torch.zeros(image.shape[0] - k + 1, image.shape[1] - k + 1)
    raise NotImplementedError


# %% tags=["check"]
@exercise("out[i, j] comes from image[i : i + k, j : j + k]. Multiply with *, and then sum.")
def check():
    image, kernel = torch.randn(4, 5), torch.randn(3, 3)
    expect("The output", convolve(image, kernel), F.conv2d(image[None], kernel[None, None])[0])


# %% [markdown]
# ## Learning a kernel
#
# A CNN does not design its kernels. Show a convolution some images and what Sobel's filter makes of
# them, and gradient descent finds the nine weights. This is [lesson 1](01-linear-regression.md)
# again: the output is linear in the weights, and each window of the image is one data point.

# %%
# A convolution that sees only inputs and outputs. Noise is the best teacher: it has every pattern.
inputs = torch.randn(8, 1, 16, 16)
outputs = filters.sobel(inputs, "x")
conv = nn.Conv2d(1, 1, 3, padding=1, padding_mode="reflect", bias=False)
optimizer = torch.optim.SGD(conv.parameters(), lr=0.05)
kernels = []
for _ in range(101):
    kernels.append(conv.weight[0, 0].detach().clone())
    optimizer.zero_grad()
    F.mse_loss(conv(inputs), outputs).backward()
    optimizer.step()
print("the learned kernel:", kernels[-1].round(decimals=3), sep="\n")

# %% tags=["picture"]
figure = new_figure(10, 2.7)
figure.suptitle("A random kernel learns to be Sobel's")
for axes, step in zip(figure.subplots(1, 5), [0, 3, 10, 30, 100], strict=True):
    draw_numbers(axes, kernels[step], f"step {step}", cmap="PuOr", vmin=-2.5, vmax=2.5)
show(figure, "learned_sobel")

# %% [markdown]
# ## Try it
#
# - Learn `filters.laplacian`. Then try `filters.dilate`: why can no kernel do it?
# - Train on the photo instead of noise. Neighbouring pixels are nearly equal there; what does that
#   do to the bowl of lesson 1?
#
# Next: [5. Feature maps](05-feature-maps.md)
