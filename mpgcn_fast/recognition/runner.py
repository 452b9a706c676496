"""A model on an engine, run on arrays that are fitted to it already."""

from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from mpgcn_fast.clips.clip import Floats, require_finite, shaped_arrays
from mpgcn_fast.clips.fitting import Fitted
from mpgcn_fast.engines.engine import Engine, Steps
from mpgcn_fast.engines.loading import open_model
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.model.fusion import AnySpec
from mpgcn_fast.model.model_file import StoredModel
from mpgcn_fast.recognition.prediction import Prediction

# Clips in one native call. Python sees Ctrl-C only between calls, so large clips go in fewer.
CHUNK_CLIPS = 64
CHUNK_NODES = 1 << 18


class Outputs(NamedTuple):
    logits: Floats  # [B, classes]
    features: Floats | None
    person_logits: Floats | None  # [B, M, person classes]


class Runner:
    """Several threads may call one at once."""

    def __init__(
        self,
        model: StoredModel[AnySpec] | Engine,
        device: str = "auto",
        precision: str | None = None,
        threads: int | None = None,
    ) -> None:
        self.engine = engine = (
            open_model(model, device, precision, threads)
            if isinstance(model, StoredModel)
            else model
        )
        self.spec, self.device, self.precision = engine.spec, engine.device, engine.precision
        clip = self.spec.clip
        quick = CHUNK_NODES // (clip.frames * clip.people * len(self.spec.layout.points))
        most = min(max(quick, 16), CHUNK_CLIPS) if self.device == "cpu" else CHUNK_CLIPS
        self._chunk = min(most, engine.max_batch)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.backend})"

    @property
    def backend(self) -> str:
        return f"{self.device}, {self.precision}, {self.engine.describe()}"

    @property
    def classes(self) -> tuple[str, ...]:
        return self.spec.classes

    @property
    def person_classes(self) -> tuple[str, ...]:
        """The actions that it tells of each person. A TensorRT engine tells none."""
        return self.spec.person_classes if "person_logits" in self.engine.gives else ()

    def logits(
        self,
        poses: ArrayLike,
        objects: ArrayLike | None = None,
        *,
        check: bool = True,
        facts: ArrayLike | None = None,
    ) -> Any:
        """Raw coordinates [B, T, M, N, C] and [B, T, n, C] to logits [B, classes].

        Arrays give an array. CUDA tensors give a CUDA tensor, computed on the current stream. For
        those, `check=False` returns without waiting, and the caller must test the logits for NaN.

        A continuous model takes any T and M and `facts` [B, T, M, F], and gives logits by step.
        """
        if getattr(poses, "is_cuda", False):
            return self.engine.device_logits(cast(Any, poses), objects, check)
        return self.outputs(poses, objects, facts=facts).logits

    def features(self, poses: ArrayLike, objects: ArrayLike | None = None) -> Floats:
        """The last block's output: [B, frames after striding, M × (N + n), width]."""
        return cast(Floats, self.outputs(poses, objects, features=True).features)

    def outputs(
        self,
        poses: ArrayLike,
        objects: ArrayLike | None = None,
        *,
        features: bool = False,
        people: bool = False,
        facts: ArrayLike | None = None,
    ) -> Outputs:
        """The logits and, from the same pass, the features and each person's logits if asked."""
        spec = self.spec
        poses, objects = shaped_arrays(spec.layout, poses, objects, spec.batch_axes)
        if people and not spec.person_classes:
            raise MpgcnError("this model has no person head; train one on person labels")
        if isinstance(spec, ContinuousSpec) and not features:
            return self._of_each_step(spec, poses, objects, facts)
        if facts is not None:
            raise MpgcnError("only a continuous model reads facts")

        def room(*shape: int) -> Floats:
            return np.empty((len(poses), *shape), np.float32)

        results = Outputs(
            room(len(spec.classes)),
            room(*spec.feature_shape) if features else None,
            room(spec.clip.people, len(spec.person_classes)) if people else None,
        )
        for start in range(0, len(poses), self._chunk):
            chunk = slice(start, start + self._chunk)
            parts: list[Any] = [None if array is None else array[chunk] for array in results]
            try:
                self.engine.run(poses[chunk], objects[chunk], *parts)
            except MpgcnError:  # the engine finds a bad coordinate, and these say where it is
                require_finite("poses", poses)
                require_finite("objects", objects)
                raise
        return results

    def _of_each_step(
        self, spec: ContinuousSpec, poses: Floats, objects: Floats, facts: ArrayLike | None
    ) -> Outputs:
        """Each chunk is the start of a recording."""
        shape = (*poses.shape[:3], len(spec.facts))
        if not len(poses):
            raise MpgcnError("there are no chunks to score")
        if (facts is not None or spec.facts) and np.shape(cast(Any, facts)) != shape:
            raise MpgcnError(f"facts must have shape {list(shape)}: each value's index, or -1")
        indices = np.zeros(shape, np.int32) if facts is None else np.asarray(facts, np.int32)
        chunks = zip(poses, objects, indices, strict=True)
        scores = self.engine.advance([Steps(self.engine.make_past(), *each) for each in chunks])
        logits, of_people = zip(*scores, strict=True)
        return Outputs(
            np.array(logits), None, None if of_people[0] is None else np.array(of_people)
        )

    def classify(self, fitted: Fitted, slots: dict[int, int]) -> tuple[Floats, Prediction]:
        """One fitted clip's logits, and what they mean. `slots` is `fitted.slots()`."""
        fitted.require_occupied()
        names = self.person_classes
        out = self.outputs(fitted.poses[None], fitted.objects[None], people=bool(names))
        prediction = Prediction.from_logits(
            out.logits[0], self.classes, self.spec.doubt(fitted.poses)
        )
        if out.person_logits is not None:
            actions = [names[action] for action in out.person_logits[0].argmax(axis=1).tolist()]
            prediction = replace(
                prediction, actions={who: actions[slot] for who, slot in slots.items()}
            )
        return out.logits[0], prediction
