# %%
def max_pool(image):
    height, width = image.shape
    return image.reshape(height // 2, 2, width // 2, 2).amax((1, 3))
