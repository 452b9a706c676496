"""The public way to run a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from mpgcn_fast.data.clip import Clip, Floats, checked_clip, require_finite, shaped_arrays, visible
from mpgcn_fast.data.fitting import fit_clip, stack
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.runtime.engines import Opened, open_model
from mpgcn_fast.runtime.loading import open_file
from mpgcn_fast.runtime.model_file import StoredModel

# Clips in one native call. Python sees Ctrl-C only between calls.
CHUNK_CLIPS = 64


@dataclass(frozen=True)
class Prediction:
    label: str
    scores: dict[str, float]  # each class's probability, highest first

    @staticmethod
    def from_logits(logits: Floats, classes: Sequence[str]) -> "Prediction":
        odds = np.exp(logits.astype(np.float64) - logits.max())
        order = np.argsort(-odds, kind="stable")
        odds /= odds.sum()
        return Prediction(
            classes[order[0]], {classes[index]: float(odds[index]) for index in order}
        )


class Recognizer:
    """A model on an engine. Several threads may call one at once."""

    def __init__(
        self,
        model: StoredModel | Opened,
        device: str = "auto",
        precision: str | None = None,
        threads: int | None = None,
    ) -> None:
        opened = (
            model if isinstance(model, Opened) else open_model(model, device, precision, threads)
        )
        self.spec, self._engine, self.device, self.precision = opened
        # A TensorRT engine takes no more than its profile allows.
        self._chunk = min(CHUNK_CLIPS, getattr(self._engine, "max_batch", CHUNK_CLIPS))

    @staticmethod
    def load(
        path: str | Path,
        device: str = "auto",
        precision: str | None = None,
        threads: int | None = None,
    ) -> "Recognizer":
        """Open a model, a run's folder, or an .mpgcn, .onnx or .engine export.

        With no precision, a model or plan runs in fp32 on a CPU and in fp16 on a GPU.
        """
        return Recognizer(open_file(Path(path), device, precision, threads))

    def __repr__(self) -> str:
        return f"Recognizer({self.backend})"

    @property
    def backend(self) -> str:
        return f"{self.device}, {self.precision}, {self._engine.describe()}"

    @property
    def classes(self) -> tuple[str, ...]:
        return self.spec.classes

    def logits(
        self, poses: ArrayLike, objects: ArrayLike | None = None, *, check: bool = True
    ) -> Any:
        """Raw coordinates [B, T, M, N, C] and [B, T, n, C] to logits [B, classes].

        Arrays give an array. CUDA tensors give a CUDA tensor, computed on the current stream. For
        those, `check=False` returns without waiting, and the caller must test the logits for NaN.
        """
        if getattr(poses, "is_cuda", False):
            from mpgcn_fast.runtime.device_tensors import device_logits

            return device_logits(
                self._engine, self.device, self.spec, cast(Any, poses), objects, check
            )
        return self._run(*shaped_arrays(self.spec.layout, poses, objects, self.spec.batch_axes))

    def features(self, poses: ArrayLike, objects: ArrayLike | None = None) -> Floats:
        """The last block's output: [B, frames after striding, M × (N + n), width]."""
        poses, objects = shaped_arrays(self.spec.layout, poses, objects, self.spec.batch_axes)
        features = np.empty((len(poses), *self.spec.feature_shape), np.float32)
        self._run(poses, objects, features)
        return features

    def prepare(self, clips: Sequence[Clip]) -> tuple[Floats, Floats]:
        """Fit clips of any length and head count to the model, as its training clips were."""
        layout = self.spec.layout
        if not len(clips):
            raise MpgcnError("there are no clips to prepare")
        return stack(
            [fit_clip(checked_clip(layout, clip), layout, self.spec.clip) for clip in clips]
        )

    def predict(self, clip: Clip) -> Prediction:
        poses, objects = self.prepare([clip])
        if not visible(poses, self.spec.layout.axes).any():
            raise MpgcnError("there is nobody in this clip: every joint is zero")
        return Prediction.from_logits(self._run(poses, objects)[0], self.classes)

    def _run(self, poses: Floats, objects: Floats, features: Floats | None = None) -> Floats:
        logits = np.empty((len(poses), len(self.classes)), np.float32)
        for start in range(0, len(poses), self._chunk):
            chunk = slice(start, start + self._chunk)
            wanted = None if features is None else features[chunk]
            try:
                self._engine.run(poses[chunk], objects[chunk], logits[chunk], wanted)
            except MpgcnError:  # the engine finds a bad coordinate, and these say where it is
                require_finite("poses", poses)
                require_finite("objects", objects)
                raise
        return logits
