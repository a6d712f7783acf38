"""`Generator`, and the default one that `manual_seed` seeds."""

from typing import Any, Self

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.tensors import devices
from tinygrad_cnn.tensors.core import Tensor, wrap
from tinygrad_cnn.tensors.stream import Stream

_KEY_WORDS = 624


class Generator(Stream):
    """A source of random numbers of its own, for a function's `generator=` argument."""

    def get_state(self) -> Tensor:
        """Where the stream stands, as a uint8 tensor that a checkpoint can hold."""
        state = self._twister.state["state"]
        spare = int(np.float64(self._spare_normal).view(np.uint64))
        words = [*state["key"].tolist(), state["pos"], self._seed, spare]
        return wrap(np.array(words, "<u8").view(np.uint8))

    def set_state(self, new_state: Tensor) -> Self:
        """Go on from where `get_state` found a stream."""
        data = devices.on_host(new_state.array).tobytes()
        words = np.frombuffer(data, "<u8", len(data) // 8)
        if len(data) != 8 * (_KEY_WORDS + 3) or words[_KEY_WORDS] > _KEY_WORDS:
            raise InputError("set_state takes only what this package's get_state returned")
        state: Any = {"key": words[:_KEY_WORDS].astype(np.uint32), "pos": int(words[_KEY_WORDS])}
        self._twister.state = {"bit_generator": "MT19937", "state": state}
        self._seed, self._spare_normal = int(words[-2]), float(words[-1:].view("<f8")[0])
        return self


Stream.default = default_generator = Generator()
default_generator.seed()


def manual_seed(seed: int) -> Generator:
    """Seed the default generator, so that a run repeats. It gives PyTorch's numbers."""
    return default_generator.manual_seed(seed)


seed = default_generator.seed
initial_seed = default_generator.initial_seed
get_rng_state = default_generator.get_state
set_rng_state = default_generator.set_state
