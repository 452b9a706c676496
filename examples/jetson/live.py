"""Prints what is happening in front of a camera, or in a video. docs/jetson.md sets it up."""

import argparse
import os
from collections import deque
from typing import Any

import numpy as np

from mpgcn_fast import Clip, MpgcnError, Recognizer
from mpgcn_fast.data.clip import Floats

COCO_SPORTS_BALL = 32
LEAST_JOINT_CONFIDENCE = 0.5


def tracked_people(result: Any) -> dict[int, Floats]:
    """Each track's [17, 3] joints. A joint that the detector doubts is missing."""
    if result.boxes.id is None:
        return {}
    joints = result.keypoints.data.cpu().numpy()
    joints = joints * (joints[..., 2:] >= LEAST_JOINT_CONFIDENCE)
    return dict(zip(result.boxes.id.int().tolist(), joints, strict=True))


def likeliest_object(result: Any) -> Floats:
    boxes = result.boxes.cpu().numpy()
    if not len(boxes):
        return np.zeros((1, 3), np.float32)
    best = boxes.conf.argmax()
    return np.array([[*boxes.xywh[best, :2], boxes.conf[best]]], np.float32)


def as_poses(window: deque[dict[int, Floats]]) -> Floats:
    tracks = sorted({track for frame in window for track in frame})
    absent = np.zeros((17, 3), np.float32)
    return np.array([[frame.get(track, absent) for track in tracks] for frame in window])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model or export with the coco17 skeleton")
    parser.add_argument("source", help="a camera's number, a video or an RTSP address")
    parser.add_argument("--pose", required=True, help="an Ultralytics pose model or engine")
    parser.add_argument("--ball", help="an Ultralytics detector, if the model has a ball")
    parser.add_argument("--ball-class", type=int, default=COCO_SPORTS_BALL)
    parser.add_argument("--window", type=int, required=True, help="frames that one activity lasts")
    parser.add_argument("--hop", type=int, default=8, help="frames between predictions")
    arguments = parser.parse_args()
    recognizer = Recognizer.load(arguments.model)
    layout = recognizer.spec.layout
    if (
        layout.skeleton.name != "coco17"
        or layout.axes != 2
        or len(layout.objects) != bool(arguments.ball)
    ):
        parser.error(f"the model needs {layout}; this gives 2D coco17, and one object with --ball")

    os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}  # no analytics or installs
    from ultralytics import YOLO

    find_ball = YOLO(arguments.ball, task="detect") if arguments.ball else None
    frames = YOLO(arguments.pose, task="pose").track(
        arguments.source, stream=True, tracker="botsort.yaml", verbose=False
    )
    people: deque[dict[int, Floats]] = deque(maxlen=arguments.window)
    balls: deque[Floats] = deque(maxlen=arguments.window)
    for number, result in enumerate(frames, 1):
        people.append(tracked_people(result))
        if find_ball:
            found = find_ball(result.orig_img, classes=[arguments.ball_class], verbose=False)
            balls.append(likeliest_object(found[0]))
        if number < arguments.window or number % arguments.hop or not any(people):
            continue
        channels, (height, width) = slice(layout.channels), result.orig_shape
        objects = np.array(balls)[..., channels] if find_ball else None
        try:
            prediction = recognizer.predict(
                Clip(as_poses(people)[..., channels], objects, (width, height))
            )
            print(f"frame {number}: {prediction.label} {prediction.scores[prediction.label]:.0%}")
        except MpgcnError as error:
            print(f"frame {number}: {error}")


if __name__ == "__main__":
    main()
