# %%
def mul(a, b):
    return Value(a.data * b.data, [(a, b.data), (b, a.data)])


def tanh(a):
    result = math.tanh(a.data)
    return Value(result, [(a, 1 - result**2)])


# %%
def tape(root):
    order, seen = [], set()

    def visit(value):
        if value not in seen:
            seen.add(value)
            for parent, _ in value.parents:
                visit(parent)
            order.append(value)

    visit(root)
    return order


# %%
def backward(root):
    root.grad = 1.0
    for value in reversed(tape(root)):
        for parent, local in value.parents:
            parent.grad += value.grad * local


# %%
def step(w, b, rate):
    backward(loss_of(w, b))
    for parameter in w, b:
        parameter.data -= rate * parameter.grad
        parameter.grad = 0.0


# %%
def softplus_rule(g, x):
    return g / (1 + np.exp(-x))


@op(x=softplus_rule)
def softplus(x):
    return np.log(1 + np.exp(x))
