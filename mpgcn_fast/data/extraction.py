"""`extract`: from labelled videos to a dataset of tracked detections."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tqdm import tqdm

from mpgcn_fast.clips.court import within
from mpgcn_fast.clips.gate import NewTracker, settle
from mpgcn_fast.data.catalogue import Catalogue, Entry
from mpgcn_fast.data.label_clock import on_its_clock, require_within
from mpgcn_fast.data.store import Dataset, LabelledClip
from mpgcn_fast.data.writing import Import, from_file, splitting_of, with_mirror, write_import
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.files import require_vacant
from mpgcn_fast.options import Court, Mirror, Objects, PathLike, corners_of, optional_path, several
from mpgcn_fast.skeleton import Skeleton
from mpgcn_fast.sources.detectors.cache import DetectionCache
from mpgcn_fast.sources.detectors.choosing import (
    DetectorChoice,
    ObjectChoice,
    PoseChoice,
    choose_detector,
)
from mpgcn_fast.sources.detectors.detection import Detector
from mpgcn_fast.sources.pose_files.common import Hints
from mpgcn_fast.sources.video.decoding import UnreadableVideo, Video, is_video
from mpgcn_fast.stopwatch import Stopwatch

DETECTIONS_FOLDER = "mpgcn-detections"
LENGTH_MARGIN = 1.1  # some containers only estimate their length


@dataclass(frozen=True)
class Extraction:
    dataset: Dataset | None  # under torchrun, only the first process writes it
    left_out: tuple[str, ...]  # why, for each video that could not be read
    detections: Path  # where they are kept
    detected_frames: int  # by this process, and not found there already
    stages: dict[str, float]  # seconds


def extract(
    videos: PathLike,
    output: PathLike,
    *,
    labels: PathLike | None = None,
    mirror: Mirror | None = None,
    pose: PoseChoice | None = None,
    detector: ObjectChoice | Sequence[ObjectChoice] = (),
    object: Objects = (),
    image_size: int | None = None,
    confidence: float | None = None,
    skeleton: PathLike | Skeleton | None = None,
    fps: float | None = None,
    court: Court | None = None,
    detections: PathLike | None = None,
    device: str = "auto",
    tracker: NewTracker | None = None,
) -> Extraction:
    """`mpgcn extract`. docs/video.md has the options."""
    root, target = Path(videos), Path(output)
    rank, processes = int(os.environ.get("RANK", "0")), int(os.environ.get("WORLD_SIZE", "1"))
    if rank == 0:  # it may have finished before the others start
        require_vacant(target)
    hints, corners = Hints.of(skeleton, fps, object=object), corners_of(court)
    if detector and not hints.objects:
        raise MpgcnError("say what the detector is to find, such as --object ball")
    catalogue = Catalogue.find(root, is_video, "video or frames", optional_path(labels))
    for entry in catalogue.entries:
        _check_spans(entry, fps)
    choice = DetectorChoice(pose, several(detector), image_size, confidence, hints.skeleton, device)
    chosen = choose_detector(choice, hints.objects)
    info = with_mirror(catalogue.info(chosen.layout, f"detected in {root.resolve().name}"), mirror)

    folder = optional_path(detections) or target.resolve().parent / DETECTIONS_FOLDER
    work = _Work(folder, chosen)
    # Each process starts at a place of its own, and passes over what another has in hand.
    start = rank * len(catalogue.entries) // processes
    work.detect(catalogue.entries[start:] + catalogue.entries[:start], wait=False)
    if rank > 0:
        return work.result(None)
    work.detect(catalogue.entries, wait=True)
    readable = [entry for entry in catalogue.entries if entry.name not in work.failures]
    if not readable:
        raise MpgcnError(f"no video could be read: {next(iter(work.failures.values()))}")
    catalogue, notes = replace(catalogue, entries=readable), catalogue.notes

    def clips() -> Iterator[LabelledClip]:
        entries = tqdm(catalogue.entries, "tracking", unit=" videos", leave=False, disable=None)
        for entry in entries:
            recording = settle(work.caches[entry.name].recording(fps), work.stopwatch, tracker)
            yield from from_file(entry.path, entry.clips(within(recording, corners)))
            notes.add(recording.notes)

    splitting = splitting_of(entry.split for entry in catalogue.entries)
    found = Import(
        replace(info, detectors=chosen.record),
        clips(),
        notes=notes,
        settled=True,
        splitting=splitting,
    )
    return work.result(write_import(target, found))


class _Work:
    def __init__(self, folder: Path, detector: Detector) -> None:
        self.folder, self.detector, self.stopwatch = folder, detector, Stopwatch()
        self.caches: dict[str, DetectionCache] = {}
        self.failures: dict[str, str] = {}
        self.frames = 0

    def detect(self, entries: list[Entry], wait: bool) -> None:
        for number, entry in enumerate(entries, 1):
            if entry.name in self.failures:
                continue
            try:
                self._detect_one(entry, f"{number}/{len(entries)} {entry.name}", wait)
            except UnreadableVideo as error:
                self.failures[entry.name] = str(error)

    def result(self, dataset: Dataset | None) -> Extraction:
        left_out = tuple(self.failures.values()) if dataset else ()
        return Extraction(dataset, left_out, self.folder, self.frames, self.stopwatch.seconds)

    def _detect_one(self, entry: Entry, title: str, wait: bool) -> None:
        if entry.name not in self.caches:
            self.caches[entry.name] = DetectionCache(self.folder, entry.path, self.detector)
        if (cache := self.caches[entry.name]).is_finished:
            return
        with tqdm(desc=title, unit=" frames", leave=False, disable=None) as bar:

            def report(done: int, length: int | None) -> None:
                bar.total = length
                bar.update(done - bar.n)

            self.frames += cache.fill(self.stopwatch, report, wait)


def _check_spans(entry: Entry, fps: float | None) -> None:
    """A slip in the labels is reported before hours of detection, not after."""
    if not entry.spans:
        return
    try:
        video = Video(entry.path)
    except UnreadableVideo:
        return  # it is reported with the other bad videos
    rate = fps or video.fps
    spans = on_its_clock(entry.spans, entry.path, rate)
    if video.length:
        require_within(spans, entry.name, 0, LENGTH_MARGIN * video.length / (rate or 1), rate)
