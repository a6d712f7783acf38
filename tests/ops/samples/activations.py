"""Sample inputs for the activation ops, on both sides of each corner."""

import numpy as np

from tinygrad_cnn.ops import activations

X = np.array([[-2.3, -0.4, 0.2], [0.7, 1.6, 3.1]])

SAMPLES = {
    activations.leaky_relu: [(X, 0.2)],
    activations.elu: [(X, 1.5)],
    activations.hardtanh: [(X, -1.0, 1.0)],
    activations.leaky_relu_grad: [(X[::-1] + 0.3, X, 0.2)],
    activations.elu_grad: [(X[::-1] + 0.3, X, 1.5)],
    activations.hardtanh_grad: [(X[::-1] + 0.3, X, -1.0, 1.0)],
    activations.hardsigmoid: [(X,)],
    activations.hardswish: [(X,)],
    activations.hardswish_grad: [
        (
            X[::-1] + 0.3,
            X,
        )
    ],
    activations.silu: [(X,)],
    activations.silu_grad: [
        (
            X[::-1] + 0.3,
            X,
        )
    ],
    activations.gelu: [(X,)],
    activations.gelu_grad: [
        (
            X[::-1] + 0.3,
            X,
        )
    ],
    activations.softplus: [(X,)],
}
