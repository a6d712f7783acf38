# %% [markdown]
# # 5. Feature maps
#
# A convolution layer has several kernels. Each reads all the input's channels and produces one
# image, a **feature map**, which is bright where the kernel's pattern occurs. The maps are the next
# layer's channels.
#
# A map's values can be of any size, so each is stretched to the grey levels 0 to 255. Brightness
# can be compared within a map, but not between maps. A constant map is black.
#
# ## Random kernels

# %%
import tinygrad_cnn as torch
import tinygrad_cnn.nn.functional as F
from tinygrad_cnn import nn, viz
from tinygrad_cnn.viz.lessons import exercise, expect, load_digits, load_photo, show, start

args = start(data=None, photo=None, epochs=8)

# Five random 7×7×3 kernels, ReLU and pooling, on a photo.
photo = load_photo(args.photo, 80)
untrained = nn.Sequential(nn.Conv2d(3, 5, 7, bias=False), nn.ReLU(), nn.MaxPool2d(2))
random_maps = viz.feature_maps(untrained, photo - photo.mean())
show(viz.kernels(untrained[0]).figure(), "random_kernels")
show(random_maps.figure(), "random_maps")

# %% [markdown]
# Even random kernels pick out edges and colours, each in its own way. ReLU keeps what is positive
# and makes the rest black. Pooling halves the height and the width.
#
# ## Trained kernels

# %%
images, labels = load_digits(args.data, 6000)
model = nn.Sequential(
    *(nn.Conv2d(1, 8, 5), nn.ReLU(), nn.MaxPool2d(2)),
    *(nn.Conv2d(8, 16, 5), nn.ReLU(), nn.MaxPool2d(2)),
    *(nn.Flatten(), nn.Linear(256, 10)),
)
optimizer = torch.optim.AdamW(model.parameters(), lr=0.003, weight_decay=0.1)
for _ in range(args.epochs):
    for batch in torch.randperm(5000).split(50):
        optimizer.zero_grad()
        F.cross_entropy(model(images[batch]), labels[batch]).backward()
        optimizer.step()
accuracy = (model(images[5000:]).argmax(1) == labels[5000:]).float().mean().item()
print(f"{accuracy:.1%} right on 1,000 digits that it has not trained on")

trained_maps = viz.feature_maps(model, images[5000])
show(viz.kernels(model[0]).figure(), "trained_kernels")
show(trained_maps.figure(), "trained_maps")

# %% [markdown]
# After training, the first layer's kernels have a bright part and a dark part, as Sobel's has, and
# their maps pick out strokes by direction. The second layer's maps no longer look like the digit:
# they say where some combination of strokes occurs. The last row has a score for each class, and 7
# is the brightest.
#
# ## How much a unit sees
#
# A value in the first map depends on 5×5 pixels, its **receptive field**. Every later window widens
# the field, and after a pool each step of a window covers twice as many pixels.

# %%
print(viz.summary(model, (1, 28, 28)))

# %% [markdown]
# ### Exercise 1: the receptive field
#
# Work out that last column. `layers` lists each convolution or pool as (kernel size, stride).
# Return the side of the last one's receptive field.


# %% tags=["exercise"]
def receptive_field(layers):
    field, jump = 1, 1  # `jump` is the distance in pixels between two neighbours of a map
    raise NotImplementedError


# %% tags=["check"]
@exercise(
    "A kernel widens the field by (kernel − 1) × jump. After that, its stride multiplies jump."
)
def check():
    layers = [(5, 1), (2, 2), (5, 1), (2, 2), (3, 1)]
    for count, side in enumerate([5, 6, 14, 16, 24], 1):
        expect(f"The field of {layers[:count]}", receptive_field(layers[:count]), side)


# %% [markdown]
# ## Try it
#
# - Train for no epochs, and compare the digit's maps.
# - Two 3×3 convolutions see as much as one of 5×5. Which has fewer parameters?
#
# Next: [6. im2col and col2im](06-im2col.md)
