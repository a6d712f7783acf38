"""Ant colony optimization for continuous parameters: ACOR, by Socha and Dorigo (2008)."""

import numpy as np

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.optim.optimizer import Group, Params, keywords
from tinygrad_cnn.optim.search import TINY, PopulationOptimizer


class AntColony(PopulationOptimizer):
    """The pheromone trail is an archive of the best `population` points so far.

    Each step sends out `ants`. An ant picks a point of the archive as its guide, mostly from the
    best share `locality` of it, and lands nearby: along each axis, with a standard deviation of
    `evaporation` times the guide's mean distance from the other points. So the search narrows as
    the archive comes to agree, and a higher `evaporation` keeps it wide for longer.
    """

    _ranges = PopulationOptimizer._ranges | {"ants": (1,), "locality": TINY, "evaporation": TINY}

    def __init__(
        self,
        params: Params,
        population: int = 40,
        ants: int = 40,
        locality: float = 0.1,
        evaporation: float = 0.85,
        spread: float = 0.3,
    ) -> None:
        super().__init__(params, keywords(locals()))

    def _breed(self, members: Array, group: Group, random: np.random.Generator) -> Array:
        count = len(members)
        pheromone = np.exp(-0.5 * (np.arange(count) / (group["locality"] * count)) ** 2)
        guides = members[random.choice(count, group["ants"], p=pheromone / pheromone.sum())]
        distances = np.array([np.abs(members - guide).sum(axis=0) for guide in guides])
        return random.normal(guides, group["evaporation"] * distances / (count - 1))
