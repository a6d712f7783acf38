"""`Generator`, and the default one that `manual_seed` seeds."""

import math
from typing import Any, Self

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.tensors import devices
from tinygrad_cnn.tensors.core import Tensor, wrap
from tinygrad_cnn.tensors.stream import Stream

_WORDS = 624  # in the Mersenne Twister's key
# PyTorch's layout. `left` is one more than the words not yet drawn; `spare` is a normal number.
_STATE = np.dtype(
    {
        "names": ["seed", "left", "seeded", "position", "key", "spare", "has_spare"],
        "formats": ["<u8", "<i4", "<i4", "<u8", f"({_WORDS},)<u8", "<f8", "<i4"],
        "offsets": [0, 8, 12, 16, 24, 5024, 5040],
        "itemsize": 5056,
    }
)
_STATE_OF_0_1_0 = np.dtype(
    [("key", "<u8", _WORDS), ("position", "<u8"), ("seed", "<u8"), ("spare", "<f8")]
)


class Generator(Stream):
    """A source of random numbers of its own, for a function's `generator=` argument."""

    def get_state(self) -> Tensor:
        """Where the stream stands, as the uint8 tensor that PyTorch's CPU generator also takes."""
        twister, data = self._twister.state["state"], np.zeros(_STATE.itemsize, np.uint8)
        position, spare = twister["pos"], self._spare_normal
        spare_fields = (0, False) if math.isnan(spare) else (spare, True)
        fields = self._seed, _WORDS + 1 - position, True, position, twister["key"], *spare_fields
        data.view(_STATE)[0] = fields
        return wrap(data)

    def set_state(self, new_state: Tensor) -> Self:
        """Go on from where `get_state`, here or in PyTorch, found a stream."""
        data, position = devices.on_host(new_state.array).tobytes(), -1
        if len(data) == _STATE.itemsize:
            [saved] = np.frombuffer(data, _STATE)
            position = _WORDS + 1 - int(saved["left"])
            spare = saved["spare"] if saved["has_spare"] else math.nan
        elif len(data) == _STATE_OF_0_1_0.itemsize:
            [saved] = np.frombuffer(data, _STATE_OF_0_1_0)
            position, spare = int(saved["position"]), saved["spare"]
        if not 0 <= position <= _WORDS:
            raise InputError("set_state takes only what a CPU generator's get_state returned")
        state: Any = {"key": saved["key"].astype(np.uint32), "pos": position}
        self._twister.state = {"bit_generator": "MT19937", "state": state}
        self._seed, self._spare_normal = int(saved["seed"]), float(spare)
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
