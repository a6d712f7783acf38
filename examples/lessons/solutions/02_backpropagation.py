# %%
def sigmoid_backward(dout, h):
    return dout * h * (1 - h)


# %%
def leaky_backward(dout, z):
    return dout * np.where(z > 0, 1, 0.1)
