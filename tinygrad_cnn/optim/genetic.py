"""A genetic algorithm: selection, crossover and mutation, with each parameter as a gene."""

import numpy as np

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.optim.optimizer import Group, Params, keywords
from tinygrad_cnn.optim.search import PopulationOptimizer


class Genetic(PopulationOptimizer):
    """Each step breeds `population` children; the best of parents and children survive.

    Each parent is the better of two members drawn at random. A child lies on the line through its
    parents, and a share `mutation_rate` of its genes then get noise, in proportion to how much
    the members still differ. At first they differ by `spread`.
    """

    _ranges = PopulationOptimizer._ranges | {"mutation_rate": (0.0, 1.0)}

    def __init__(
        self, params: Params, population: int = 40, mutation_rate: float = 0.2, spread: float = 0.3
    ) -> None:
        super().__init__(params, keywords(locals()))

    def _breed(self, members: Array, group: Group, random: np.random.Generator) -> Array:
        count = len(members)
        # Members are in order of merit, so the lower of two places wins the tournament.
        mothers, fathers = members[random.integers(count, size=(2, 2, count)).min(axis=0)]
        # Children may lie beyond either parent; with averages alone the population would shrink.
        children = mothers + random.uniform(-1, 2, (count, 1)) * (fathers - mothers)
        # Some children creep and some leap, so the population can both settle and spread out again.
        sizes = members.std(axis=0).mean() * 10 ** random.uniform(-0.5, 1, (count, 1))
        mutated = random.random(members.shape) < group["mutation_rate"]
        return children + mutated * random.normal(0, sizes, members.shape)
