"""What `predict`, `explain` and `eval` read, through the gate and in a model's layout."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from mpgcn_fast.clips.clip import Clip, checked_clip, head_count
from mpgcn_fast.clips.court import within
from mpgcn_fast.clips.fitting import Fitted, fit_clip, note_head_count
from mpgcn_fast.clips.gate import NewTracker, settle, settle_clip
from mpgcn_fast.clips.mapping import LayoutMap
from mpgcn_fast.clips.recording import Recording
from mpgcn_fast.data.store import Dataset
from mpgcn_fast.errors import MpgcnError, concerning, unknown
from mpgcn_fast.model.continuous import ContinuousSpec
from mpgcn_fast.model.task import Task
from mpgcn_fast.notes import Notes, say
from mpgcn_fast.options import (
    Court,
    FrameSize,
    Objects,
    PathLike,
    corners_of,
    refuse_given,
    several,
)
from mpgcn_fast.skeleton import Skeleton
from mpgcn_fast.sources.clip_file import read_clip
from mpgcn_fast.sources.detectors.choosing import (
    DEFAULT_POSE,
    DetectorChoice,
    ObjectChoice,
    PoseChoice,
    Remembered,
    choose_detector,
)
from mpgcn_fast.sources.detectors.detection import video_recording
from mpgcn_fast.sources.pose_files.arrays import in_layout, with_hints
from mpgcn_fast.sources.pose_files.common import Hints, frame_files
from mpgcn_fast.sources.pose_files.formats import format_of, read_poses
from mpgcn_fast.sources.video.decoding import RECONNECT_SECONDS, Video, is_address, is_video
from mpgcn_fast.stopwatch import Stopwatch

CLIP_SUFFIXES = (".npz", ".npy", ".txt")
_OF_VIDEO = ("pose", "detector", "image_size", "confidence", "reconnect")


class InputOptions(TypedDict, total=False):
    """The options that say what an input does not state itself. docs/video.md explains them."""

    clip: str | None  # which one, where the input is a dataset
    fps: float | None
    frame_size: FrameSize | None
    skeleton: PathLike | Skeleton | None
    object: Objects
    object_files: PathLike | None
    court: Court | None
    pose: PoseChoice | None
    detector: ObjectChoice | Sequence[ObjectChoice]
    image_size: int | None
    confidence: float | None
    reconnect: float | None
    tracker: NewTracker | None


def is_clip_file(source: PathLike) -> bool:
    """A clip file or a dataset, which by default gets one label and not a timeline."""
    path = Path(source)
    return not is_address(str(source)) and (
        path.suffix.lower() in CLIP_SUFFIXES or Dataset.is_at(path)
    )


def is_whole_recording(source: PathLike, clip: str | None) -> bool:
    """Whether `clip` names a dataset's recording, and not a clip that is cut from one."""
    if clip is None or is_address(str(source)) or not Dataset.is_at(Path(source)):
        return False
    dataset = Dataset(Path(source))
    return dataset.info.recordings and ("@" not in clip or clip in dataset.names())


def settled_for(spec: Task, clip: Clip, notes: Notes) -> Clip:
    form = spec.clip
    clip = settle_clip(
        spec.layout, clip, notes, form.slots == "given", form.length_rule != "resample"
    )
    if clip.poses.shape[1] > form.people:
        note_head_count(notes, head_count(clip.poses), form)
    return clip


class ModelInput:
    def __init__(
        self,
        source: Clip | PathLike | int,
        spec: Task,
        model: Path,
        device: str,
        options: InputOptions,
    ) -> None:
        """The detectors' weights are looked for beside the `model` first, and run on `device`."""
        for name in options.keys() - InputOptions.__annotations__.keys():
            raise unknown("option", name, InputOptions.__annotations__)
        self._given = source if isinstance(source, Clip) else None
        self._source = "the clip" if self._given else str(source)
        self._path, self._spec, self._options = Path(self._source), spec, options
        self._folder, self._device = model if model.is_dir() else model.parent, device
        self._court = corners_of(options.get("court"))
        self._hints = Hints.of(
            options.get("skeleton"),
            options.get("fps"),
            options.get("frame_size"),
            options.get("object", ()),
            options.get("object_files"),
        )
        self._is_clip = bool(self._given) or is_clip_file(self._source)
        self._is_video = not self._is_clip and (
            is_address(self._source) or (is_video(self._path) and not frame_files(self._path))
        )
        self.video: Video | None = None
        self._refuse_what_cannot_apply()

    def fitted(self) -> Fitted:
        return self.fit(self.clip())

    def fit(self, clip: Clip) -> Fitted:
        with concerning(self.video.name if self.video else self._source):
            fitted = fit_clip(clip, self._spec.layout, self._spec.clip)
            fitted.require_occupied()
        return fitted

    def clip(self) -> Clip:
        """A clip file, a dataset's clip, or the whole of a recording."""
        if self._is_clip and not (self._court or self._options.get("tracker")):
            notes = Notes()
            clip = self._stored_clip(notes)
            if not Dataset.is_at(self._path):  # whose clips have passed the gate
                with concerning(self._source):
                    clip = settled_for(self._spec, clip, notes)
            notes.say(self._source)
            return clip
        recording = self.recording(Stopwatch())
        if recording.live:
            raise MpgcnError(f"{recording.name} is live, so it has no whole; give a file")
        clip = recording.whole()
        note_head_count(recording.notes, head_count(clip.poses), self._spec.clip)
        recording.notes.say(recording.name)
        return clip

    def recording(self, stopwatch: Stopwatch, keep_pictures: bool = False) -> Recording:
        if self._is_clip:
            notes = Notes()
            recording = Recording.of_clip(self._source, self._spec.layout, self._stored_clip(notes))
            recording.notes.add(notes)
        elif self._is_video:
            recording = self._detected(stopwatch, keep_pictures)
        else:
            recording = self._read(stopwatch)
        rows_are_slots = self._spec.clip.slots == "given"
        recording = recording.seen_as(self._spec.layout)
        recording = settle(recording, stopwatch, self._options.get("tracker"), rows_are_slots)
        return within(recording, self._court)

    def _refuse_what_cannot_apply(self) -> None:
        options, names = self._options, [item.name for item in self._spec.layout.objects]
        if not Dataset.is_at(self._path):
            refuse_given(options, "picks a clip of a dataset, and this input is not one", ["clip"])
        if self._is_video:
            refuse_given(options, "is for pose files, not video", ["frame_size", "object_files"])
        else:
            refuse_given(options, f"is for video, which {self._source} is not", _OF_VIDEO)
        if self._is_clip:
            refuse_given(options, "cannot apply to a clip, which has its objects", ["object_files"])
        if not names:
            refuse_given(options, "cannot apply, since the model has no objects", ["detector"])
        for name in dict(self._hints.objects).keys() - set(names):
            raise unknown("object", name, names or ["none: the model has no objects"])

    def _stored_clip(self, notes: Notes) -> Clip:
        layout, name = self._spec.layout, self._options.get("clip")
        if self._given:
            clip = self._given
        elif self._path.is_dir():
            dataset = Dataset(self._path).seen_as(layout)
            if name is None:
                example = f"--clip {dataset.name(0)}"
                raise MpgcnError(f"{self._path} is a dataset; name a clip, such as {example}")
            if dataset.info.recordings and "@" in name and name not in dataset.names():
                dataset = dataset.as_clips()
            clip = dataset.clip(dataset.find(name))
        else:
            clip = with_hints(read_clip(self._path, notes), self._hints)
            with concerning(self._source):
                return in_layout(clip, layout, self._hints)
        if self._hints.skeleton and clip.skeleton is None:
            clip = replace(clip, skeleton=self._hints.skeleton.name)
        with concerning(self._source):
            return checked_clip(layout, with_hints(clip, self._hints))

    def _object_classes(self) -> tuple[tuple[str, str], ...]:
        """For each of the model's objects: the class asked for, or remembered, or its own name."""
        made = None if self._options.get("detector") else self._spec.detectors
        known = {each.name: each.class_name for each in made.objects} if made else {}
        classes = known | dict(self._hints.objects)
        return tuple(
            (item.name, classes.get(item.name, item.name)) for item in self._spec.layout.objects
        )

    def _read(self, stopwatch: Stopwatch) -> Recording:
        layout, path = self._spec.layout, self._path
        hints = replace(self._hints, objects=self._object_classes(), usual_skeleton=layout.skeleton)
        if isinstance(self._spec, ContinuousSpec):
            hints = replace(hints, facts=tuple(fact.name for fact in self._spec.facts))
        recording = read_poses(format_of(path), path, hints)
        LayoutMap(recording.layout, replace(layout, objects=()), path)  # joints are mended first
        if layout.objects and not recording.layout.objects:
            raise MpgcnError(
                f"the model needs the {layout.objects[0].name}, and {path} has no source for one; "
                "give --object-files with a detector's output, or train with "
                "--set 'input.objects=[]'"
            )
        return replace(recording, frames=stopwatch.over("reading", recording.frames))

    def _detected(self, stopwatch: Stopwatch, keep_pictures: bool) -> Recording:
        """With the detectors that made the model's data, unless others are named."""
        options, made = self._options, self._spec.detectors
        known = [each.name for each in made.objects] if made else []
        for item in self._spec.layout.objects:
            if not options.get("detector") and item.name not in known:
                raise MpgcnError(
                    f"the model needs the {item.name}, and does not know a detector for it; give "
                    "--detector WEIGHTS"
                )
        patience = options.get("reconnect")
        self.video = video = Video(
            self._source, RECONNECT_SECONDS if patience is None else patience
        )
        if not video.live:
            refuse_given(options, f"is for a live source, which {video.name} is not", ["reconnect"])
        if not (made or options.get("pose")):
            say(f"The model does not say what made its poses, so {DEFAULT_POSE} will.")
        choice = DetectorChoice(
            options.get("pose"),
            several(options.get("detector", ())),
            options.get("image_size"),
            options.get("confidence"),
            self._hints.skeleton or (self._spec.layout.skeleton if made else None),
            self._device,
        )
        remembered = Remembered(made, self._folder) if made else None
        detector = choose_detector(choice, self._object_classes(), remembered, video.live)
        frames = detector.frames(video, stopwatch, keep_pictures=keep_pictures)
        return video_recording(video.name, detector.layout, frames, video, self._hints.fps)
