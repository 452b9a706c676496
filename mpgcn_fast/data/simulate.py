"""Simulated volleyball rallies, for the demo and for tests. Nothing here is real data."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from mpgcn_fast.clips.clip import Clip
from mpgcn_fast.data.store import DatasetInfo, LabelledClip, Split
from mpgcn_fast.skeleton import Layout

PLAYS = ("pass", "set", "spike")
INFO = DatasetInfo(
    Layout.of("coco17", ["ball"]),
    tuple(f"{side}_{play}" for play in PLAYS for side in ("left", "right")),
    person_classes=("waiting", *PLAYS),
    mirrored_classes=tuple((f"left_{play}", f"right_{play}") for play in PLAYS),
    description="SIMULATED rallies",
)
FRAME_SIZE = (1280, 720)
FRAMES = 12
TEAM = 2

Array = NDArray[np.float64]

# A player who faces right, in body heights from between the feet, y up. Left joints, then right.
_HEAD = [(0.05, 0.93), (0.03, 0.95), (0.05, 0.95), (-0.03, 0.94), (0.01, 0.94)]
_SHOULDERS = [(-0.07, 0.82), (0.07, 0.82)]
_LEGS = [(-0.05, 0.52), (0.05, 0.52), (-0.05, 0.28), (0.09, 0.28), (-0.09, 0.0), (0.09, 0.0)]
_ARMS = {  # elbows, then wrists
    "waiting": [(-0.10, 0.66), (0.11, 0.66), (-0.06, 0.52), (0.16, 0.53)],
    "pass": [(0.08, 0.66), (0.17, 0.68), (0.28, 0.56), (0.30, 0.57)],
    "set": [(-0.08, 0.98), (0.14, 0.98), (0.00, 1.14), (0.08, 1.14)],
    "spike": [(-0.16, 0.72), (0.12, 1.00), (-0.12, 0.58), (0.20, 1.17)],
}
_JUMP = {"waiting": 0.0, "pass": 0.0, "set": 0.06, "spike": 0.4}
# The ball's velocity to the net and upwards, in body heights a clip, before and after the touch.
_BALL = {
    "pass": ((-2.5, -2.0), (1.0, 2.5)),
    "set": ((0.8, -2.0), (0.5, 2.5)),
    "spike": ((0.4, -1.2), (5.0, -2.0)),
}


def simulate_rallies(
    train: int, test: int, seed: int = 0, feints: bool = False
) -> Iterator[LabelledClip]:
    """With `feints`, an opponent goes through a play too, so only the ball tells which is real."""
    random = np.random.default_rng(seed)
    for number in range(train + test):
        split: Split = "train" if number < train else "test"
        label = INFO.classes[number % len(INFO.classes)]
        clip, actions = _rally(random, label, feints)
        yield LabelledClip(f"rally-{number}", clip, label, split, person_labels=actions)


def _rally(random: np.random.Generator, label: str, feints: bool) -> tuple[Clip, tuple[str, ...]]:
    side, play = label.split("_")
    actor = random.integers(TEAM) + (0 if side == "left" else TEAM)
    actions = tuple(play if player == actor else "waiting" for player in range(2 * TEAM))
    moves = list(actions)
    if feints:
        moves[random.integers(TEAM) + (TEAM if side == "left" else 0)] = random.choice(PLAYS)
    time = np.linspace(0, 1, FRAMES) - random.uniform(0.4, 0.6)  # the touch is at 0
    height = random.uniform(130, 190)
    net = np.array([random.uniform(540, 740), random.uniform(560, 650)])
    players = []
    for player, action in enumerate(moves):
        facing = 1 if player < TEAM else -1
        behind = 0.5 + 1.1 * (player % TEAM) + random.uniform(0, 0.6)
        feet = np.array([-behind, random.uniform(-0.2, 0.2)]) + np.outer(
            time, random.normal(0, 0.2, 2)
        )
        body = feet[:, None] + body_in_action(action, time) * random.uniform(0.9, 1.1)
        players.append(net + body * (facing, -1) * height)
        if player == actor:
            before, after = random.normal(_BALL[play], 0.3)
            if feints:  # its flight gives nothing away, only whose hand it meets
                before, after = random.normal(0, 2, (2, 2))
            flight = np.where(time[:, None] < 0, before, after) * time[:, None]
            touch = body[np.abs(time).argmin(), INFO.layout.index("right_wrist")]
            ball = net + (touch + flight) * (facing, -1) * height
    poses = np.stack(players, axis=1)
    poses += random.normal(0, 0.012 * height, poses.shape)
    poses[random.random(poses.shape[:-1]) < 0.02] = 0  # joints that a detector would miss
    ball[random.random(FRAMES) < 0.05] = 0
    return Clip(
        poses.astype(np.float32), ball[:, None].astype(np.float32), FRAME_SIZE, 12.0
    ), actions


def body_in_action(action: str, time: Array) -> Array:
    """Joints [frames, 17, 2] of a player who moves into the action's pose around the touch."""
    rest, peak = (
        np.array(_HEAD + _SHOULDERS + _ARMS[name] + _LEGS) for name in ("waiting", action)
    )
    effort = np.exp(-((time / 0.25) ** 2))[:, None, None]
    return rest + effort * (peak - rest + (0, _JUMP[action]))
