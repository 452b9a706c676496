"""What a model's training clips were like. The measures are in csrc/clips/familiarity.cpp."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mpgcn_fast.clips.clip import Floats
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.native import native

TRAITS = ("motion", "body size", "head count", "confidence")
ODD_SHARE = 0.01  # of the training clips, at each end of a range


class Doubt(NamedTuple):
    trust: float = 1.0  # from 0 to 1
    unfamiliar: tuple[str, ...] = ()  # the traits that lowered it


NO_DOUBT = Doubt()


@dataclass(frozen=True)
class Familiar:
    """The range of each trait."""

    low: tuple[float, ...]
    high: tuple[float, ...]

    def __post_init__(self) -> None:
        is_whole = len(self.low) == len(self.high) == len(TRAITS)
        if not (is_whole and all(0 <= a <= b for a, b in zip(self.low, self.high, strict=True))):
            raise MpgcnError(f"familiar must have a rising range for each of {', '.join(TRAITS)}")

    @staticmethod
    def of(traits: Floats) -> "Familiar":
        """`traits` has a row for each clip."""
        low, high = np.quantile(traits, [ODD_SHARE, 1 - ODD_SHARE], axis=0).tolist()
        return Familiar(tuple(low), tuple(high))

    def doubt(self, traits: Floats) -> Doubt:
        trusts = native().trusts(self.low, self.high, traits.tolist())
        lowered = (name for name, trust in zip(TRAITS, trusts, strict=True) if trust < 1)
        return Doubt(min(trusts), tuple(lowered))
