"""What fusions of clip models and of continuous ones have in common."""

from collections.abc import Sequence

from mpgcn_fast.errors import MpgcnError, require_range
from mpgcn_fast.model.task import Part, Task

MAX_MEMBERS = 32
NO_TUNING = "a fusion cannot be fine-tuned; tune its members and join them again"


def parts_of(members: Sequence[Task], shares: Sequence[float]) -> list[Part]:
    """Member n's weights are stored under `members.n.`."""
    return [Part(member, shares[n], f"members.{n}.") for n, member in enumerate(members)]


def require_members(shares: tuple[float, ...], count: int) -> None:
    require_range("the number of models to fuse", count, 2, MAX_MEMBERS)
    require_shares(shares, count)


def require_shares(shares: tuple[float, ...], count: int) -> None:
    if len(shares) != count:
        raise MpgcnError(f"there are {len(shares)} weights for {count} sets of scores")
    for share in shares:
        require_range("a weight", share, 0, 1000)
    if not any(shares):
        raise MpgcnError("the weights are all zero")
