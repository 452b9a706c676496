"""The public way to run a model."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from mpgcn_fast.clips.clip import Clip, Floats
from mpgcn_fast.clips.fitting import Fitted, fit_clip, stack
from mpgcn_fast.engines.loading import open_file, read_fused
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.notes import Notes, SaidOnce
from mpgcn_fast.options import PathLike, refuse_given
from mpgcn_fast.recognition.events import Event
from mpgcn_fast.recognition.inputs import InputOptions, ModelInput, settled_for
from mpgcn_fast.recognition.prediction import Prediction
from mpgcn_fast.recognition.runner import Runner
from mpgcn_fast.recognition.timeline import Timeline
from mpgcn_fast.recognition.whole import predict_whole

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Recognizer(Runner):
    """A model on an engine, for clips, files and cameras. Several threads may call one at once."""

    _path = Path()
    _detector_device = "auto"

    @cached_property
    def _once(self) -> SaidOnce:
        return SaidOnce()

    @staticmethod
    def load(
        path: PathLike,
        device: str = "auto",
        precision: str | None = None,
        threads: int | None = None,
    ) -> "Recognizer":
        """Open a model, a run's folder, or an .mpgcn, .onnx or .engine export.

        With no precision, a model or plan runs in fp32 on a CPU and in fp16 on a GPU.
        """
        recognizer = Recognizer(open_file(Path(path), device, precision, threads))
        recognizer._path, recognizer._detector_device = Path(path), device
        return recognizer

    @staticmethod
    def fused(
        paths: Sequence[Path],
        weights: Sequence[float],
        device: str,
        precision: str | None,
        threads: int | None,
    ) -> "Recognizer":
        """`load`, for the model that `fuse` would write."""
        recognizer = Recognizer(read_fused(paths, weights), device, precision, threads)
        recognizer._path, recognizer._detector_device = paths[0], device
        return recognizer

    def prepare(self, clips: Sequence[Clip]) -> tuple[Floats, Floats]:
        """Fit clips of any length and head count to the model, as its training clips were."""
        if isinstance(self.spec, ContinuousSpec):
            raise MpgcnError("this model is continuous, so clips need no fitting; use `timeline`")
        if not len(clips):
            raise MpgcnError("there are no clips to prepare")
        return stack([self._fitted(clip) for clip in clips])

    def predict(self, source: Clip | PathLike, **options: "Unpack[InputOptions]") -> Prediction:
        """One label for a Clip, or for all of a file: `mpgcn predict --whole`."""
        if isinstance(self.spec, ContinuousSpec):
            return predict_whole(self.engine, self.spec, self._input(source, options).clip())
        if isinstance(source, str | Path):
            fitted = self._input(source, options).fitted()
        else:
            refuse_given(options, "is for files; a Clip states such things itself")
            fitted = self._fitted(source)
        return self.classify(fitted, fitted.slots() if self.person_classes else {})[1]

    def timeline(
        self,
        source: Clip | PathLike | int,
        *,
        window: int | None = None,
        hop: int | None = None,
        threshold: float | None = None,
        render: PathLike | None = None,
        on_start: Callable[[Event], object] | None = None,
        **options: "Unpack[InputOptions]",
    ) -> Timeline:
        """The events of a video, a pose file, a Clip, a camera or a stream: `mpgcn predict`."""
        return Timeline(
            self, self._input(source, options), window, hop, threshold, render, on_start
        )

    def _input(self, source: Clip | PathLike | int, options: InputOptions) -> ModelInput:
        return ModelInput(source, self.spec, self._path, self._detector_device, options)

    def _fitted(self, clip: Clip) -> Fitted:
        notes = Notes()
        settled = settled_for(self.spec, clip, notes)
        self._once.say(notes, "a clip")
        return fit_clip(settled, self.spec.layout, self.spec.clip)
