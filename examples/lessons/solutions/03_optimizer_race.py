# %%
def momentum_step(w, velocity, gradient, rate):
    velocity = 0.9 * velocity + gradient
    return w - rate * velocity, velocity
