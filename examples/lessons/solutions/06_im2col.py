# %%
def windows(image, k, stride):
    tops, lefts = (range(0, size - k + 1, stride) for size in image.shape)
    return np.array([image[i : i + k, j : j + k].ravel() for i in tops for j in lefts])
