"""A simulated match: rallies with pauses between them, and files that hold it."""

import json
from dataclasses import replace

import numpy as np

from mpgcn_fast.data import Clip, simulate

FPS = 12


def match(rallies, seed=1, uneven=False):
    """The clip, and (start, end, label) of each rally. In a pause the players stand still."""
    poses, objects, spans, random = [], [], [], np.random.default_rng(seed)
    for rally in simulate.simulate_rallies(rallies, 0, seed):
        before, after = random.integers(FPS // 2, 2 * FPS, 2) if uneven else (FPS, FPS)
        start = (sum(map(len, poses)) + before) / FPS
        still = [0] * before, [-1] * after
        poses += [rally.clip.poses[still[0]], rally.clip.poses, rally.clip.poses[still[1]]]
        objects += [np.zeros((before, 1, 2)), rally.clip.objects, np.zeros((after, 1, 2))]
        spans.append((start, start + 1, rally.label))
    return Clip(np.concatenate(poses), np.concatenate(objects), simulate.FRAME_SIZE, FPS), spans


def label_rows(video, spans):
    return "".join(f"{video},{start},{end},{label}\n" for start, end, label in spans)


def with_confidence(clip):
    def sure(points):
        return np.concatenate([points, points.any(axis=-1, keepdims=True) * 0.75], axis=-1)

    return replace(clip, poses=sure(clip.poses.round(2)), objects=sure(clip.objects.round(2)))


def box(points):
    seen = points[points[:, :2].any(axis=1)]
    corners = [*seen[:, :2].min(axis=0) - 10, *seen[:, :2].max(axis=0) + 10]
    return dict(zip(("x1", "y1", "x2", "y2"), map(float, corners), strict=True))


def ultralytics_frames(clip, tracked=True, names=("sports ball",)):
    """`clip` has confidences."""
    for people, objects in zip(clip.poses, clip.objects, strict=True):
        items = [
            {"name": "person", "confidence": 0.9, "box": box(joints)}
            | {"keypoints": dict(zip(("x", "y", "visible"), joints.T.tolist(), strict=True))}
            | ({"track_id": number} if tracked else {})
            for number, joints in enumerate(people, 1)
        ]
        for name, point in zip(names, objects, strict=False):
            if point.any():
                items.append({"name": name, "confidence": point[2].item(), "box": box(point[None])})
                items.append({"name": name, "confidence": 0.3, "box": box(point[None] + 99)})
        yield items


def write_lines(path, frames):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(frame) + "\n" for frame in frames))
    return path


def write_files(folder, frames, pattern="{:06}"):
    folder.mkdir(parents=True)
    for number, frame in enumerate(frames):
        (folder / pattern.format(number)).write_text(json.dumps(frame))
    return folder
