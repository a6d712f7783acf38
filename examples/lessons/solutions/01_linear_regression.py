# %%
def gradient(w):
    return 2 * X.T @ (X @ w - y) / len(y)


# %%
rate = 0.4
