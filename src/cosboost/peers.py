"""The other processes that train one model together, each on its own rows."""

from dataclasses import dataclass, field
from typing import Any

from cosboost.features import Schema
from cosboost.totals import Total, alone


@dataclass(frozen=True)
class Peers:
    total: Total = alone
    schema: Schema | None = None  # which they must agree on beforehand
    network: dict[str, Any] = field(default_factory=dict)  # LightGBM's settings for growing trees across them


NO_PEERS = Peers()
