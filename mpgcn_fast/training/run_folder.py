"""A run's folder: who may write to it, and the logs in it."""

import csv
import fcntl
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, astuple, fields
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.files import require_vacant, staged
from mpgcn_fast.training import checkpoint
from mpgcn_fast.training.checkpoint import EpochMetrics


def has_checkpoint(run: Path, resume: bool) -> bool:
    """Whether there is a run to go on with. Refuses a folder that holds anything else."""
    if (run / checkpoint.FILE_NAME).exists():
        if not resume:
            raise MpgcnError(
                f"{run} already holds a run; add --resume to go on, or choose another -o"
            )
        return True
    require_vacant(run, "it has no checkpoint to resume from, so choose another -o")
    return False


class RunLog:
    def __init__(self, run: Path, epochs_done: int) -> None:
        self.run = run
        # Epochs logged after the checkpoint are about to be run again, so TensorBoard drops them.
        self._board = SummaryWriter(run / "tensorboard", purge_step=epochs_done + 1)

    def record(self, history: Sequence[EpochMetrics]) -> None:
        latest = history[-1]
        for name, value in asdict(latest).items():
            if name.endswith(("loss", "ca", "f1")) and value is not None:
                self._board.add_scalar(name.replace("_", "/"), value, latest.epoch)
        self._board.flush()
        with (
            staged(self.run / "metrics.csv", replace=True) as draft,
            draft.open("w", newline="") as file,
        ):
            header = [field.name for field in fields(EpochMetrics)]
            csv.writer(file).writerows([header, *map(astuple, history)])

    def close(self) -> None:
        self._board.close()


@contextmanager
def claimed(run: Path) -> Iterator[None]:
    """Hold the folder against a second trainer."""
    run.mkdir(parents=True, exist_ok=True)
    folder = os.open(run, os.O_RDONLY)
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise MpgcnError(f"another process is training in {run}") from None
        yield
    finally:
        os.close(folder)
