"""Optimizers, which turn gradients into new weights, and schedules for their learning rates."""

from tinygrad_cnn.optim import lr_scheduler
from tinygrad_cnn.optim.adam import Adam, AdamW
from tinygrad_cnn.optim.adaptive import Adadelta, Adagrad, RMSprop
from tinygrad_cnn.optim.ant_colony import AntColony
from tinygrad_cnn.optim.genetic import Genetic
from tinygrad_cnn.optim.lbfgs import LBFGS
from tinygrad_cnn.optim.newton import Newton
from tinygrad_cnn.optim.optimizer import Optimizer
from tinygrad_cnn.optim.sgd import SGD

__all__ = [
    "LBFGS", "SGD", "Adadelta", "Adagrad", "Adam", "AdamW", "AntColony", "Genetic", "Newton",
    "Optimizer", "RMSprop", "lr_scheduler",
]  # fmt: skip
