"""What a process needs in order to train one model together with others, each on its own rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Communicator:
    """Every sum across rows goes through `allreduce`, so the same code trains on one process or on many."""

    allreduce: Callable[[Any], Any]  # this process's number or array -> its sum over all processes
    world_size: int = 1  # the number of processes
    lightgbm_params: dict[str, Any] = field(default_factory=dict)  # for growing a tree across them

    @property
    def is_distributed(self) -> bool:
        return self.world_size > 1


def _identity(value: Any) -> Any:
    return value


LOCAL = Communicator(_identity)
