"""What a process needs in order to train one model together with others, each on its own rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cosboost._utils.typing import Matrix


@dataclass(frozen=True)
class Communicator:
    """Every sum across rows goes through `allreduce`, so the same code trains on one process or on many."""

    allreduce: Callable[[Any], Any]  # this process's number or array -> its sum over all processes
    world_size: int = 1  # the number of processes
    rank: int = 0  # this one's number
    lightgbm_params: dict[str, Any] = field(default_factory=dict)  # for growing a tree across them

    @property
    def is_distributed(self) -> bool:
        return self.world_size > 1

    def allgather(self, part: Matrix) -> Matrix:
        """Every process's array, all of one shape, stacked in the order of rank."""
        parts = np.zeros((self.world_size, *part.shape))
        parts[self.rank] = part
        return self.allreduce(parts).astype(part.dtype)


def _identity(value: Any) -> Any:
    return value


LOCAL = Communicator(_identity)
