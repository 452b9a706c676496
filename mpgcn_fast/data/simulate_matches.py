"""Simulated volleyball matches, as whole recordings with their events. Nothing here is real."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mpgcn_fast.clips.clip import Clip
from mpgcn_fast.data.simulate import FRAME_SIZE, INFO, PLAYS, TEAM, Array, body_in_action
from mpgcn_fast.data.store import SPLITS, Dataset, DatasetInfo, LabelledClip, LabelledEvent
from mpgcn_fast.data.writing import write_dataset

FPS = 12
LANDING = "landing"  # the instant at which the ball meets the floor
MATCHES = DatasetInfo(
    INFO.layout,
    (*PLAYS, LANDING),
    mirrored_classes=(),
    description="SIMULATED matches",
    recordings=True,
)
TRACKS = (11, 12, 21, 22)  # the left team, and then the right
_PLAY_SECONDS, _LONGEST_ATTACK_SECONDS = 1.0, 6.5
_GRAVITY = 2.5  # body heights a second squared; so gentle that the ball stays in view


class _Touch(NamedTuple):
    time: float
    play: str
    player: int


class _Rally(NamedTuple):
    touches: list[_Touch]
    landing: float


def write_matches(
    path: str | Path, train: int = 8, val: int = 2, test: int = 2, seconds: int = 60, seed: int = 0
) -> Dataset:
    """Each play is a span that names its player, and the ball's landing is an instant."""
    random = np.random.default_rng(seed)

    def matches() -> Iterator[LabelledClip]:
        splits = [
            s for s, count in zip(SPLITS, (train, val, test), strict=True) for _ in range(count)
        ]
        for number, split in enumerate(splits, 1):
            clip, events = _match(random, seconds)
            name = f"match-{number}"
            yield LabelledClip(name, clip, split=split, source=name, events=events)

    return write_dataset(path, MATCHES, matches())


def _rallies(random: np.random.Generator, seconds: int) -> Iterator[_Rally]:
    """Each side passes, sets and spikes in turn, until a spike lands."""
    time, touches = random.uniform(1.5, 3), list[_Touch]()
    side = int(random.integers(2))
    while time + _LONGEST_ATTACK_SECONDS < seconds:
        first = int(random.integers(TEAM))
        for turn, play in enumerate(PLAYS):
            touches.append(_Touch(time, play, side * TEAM + (first + turn) % TEAM))
            time += random.uniform(1.2, 1.7)
        side = 1 - side
        if random.random() < 0.6 or time + _LONGEST_ATTACK_SECONDS >= seconds:
            yield _Rally(touches, round((touches[-1].time + random.uniform(0.6, 1)) * FPS) / FPS)
            time, touches = time + random.uniform(2, 6), []


def _match(random: np.random.Generator, seconds: int) -> tuple[Clip, tuple[LabelledEvent, ...]]:
    time, rallies = np.arange(seconds * FPS) / FPS, list(_rallies(random, seconds))
    touches = [touch for rally in rallies for touch in rally.touches]
    bodies = np.stack([_player(random, player, time, touches) for player in range(2 * TEAM)], 1)
    ball = np.full((len(time), 2), np.nan)
    for rally in rallies:
        _fly(random, ball, time, rally, bodies)

    height = random.uniform(120, 150)
    net = np.array([random.uniform(590, 690), random.uniform(600, 660)])
    poses, ball = (net + points * (1, -1) * height for points in (bodies, ball))
    poses += random.normal(0, 0.012 * height, poses.shape)
    poses[random.random(poses.shape[:-1]) < 0.02] = 0  # joints that a detector would miss
    ball[np.isnan(ball[:, 0]) | (random.random(len(ball)) < 0.05)] = 0
    clip = Clip(
        poses.astype(np.float32),
        ball[:, None].astype(np.float32),
        FRAME_SIZE,
        FPS,
        tracks=np.tile(np.array(TRACKS, np.int32), (len(time), 1)),
        facts={track: {"team": "ab"[player // TEAM]} for player, track in enumerate(TRACKS)},
    )
    landings = (round(rally.landing * FPS) for rally in rallies)
    events = [LabelledEvent(frame, frame, LANDING) for frame in landings]
    for touch in touches:
        start = round((touch.time - _PLAY_SECONDS / 2) * FPS)
        end = start + _PLAY_SECONDS * FPS
        events.append(LabelledEvent(start, end, touch.play, TRACKS[touch.player]))
    return clip, tuple(events)


def _player(random: np.random.Generator, player: int, time: Array, touches: list[_Touch]) -> Array:
    """Joints [frames, 17, 2] in body heights from the foot of the net, y up."""
    rest = body_in_action("waiting", time)
    body = rest + sum(
        body_in_action(touch.play, time - touch.time) - rest
        for touch in touches
        if touch.player == player
    )
    speeds, phases = random.uniform(0.3, 1.2, (3, 2)), random.uniform(0, 2 * np.pi, (3, 2))
    wandering = np.sin(time[:, None, None] * speeds + phases).sum(axis=1) * (0.15, 0.05)
    feet = wandering + np.array([-0.9 - 1.4 * (player % TEAM), 0])
    facing = 1 if player < TEAM else -1
    joints: Array = (feet[:, None] + body * random.uniform(0.9, 1.1)) * (facing, 1)
    return joints


def _fly(
    random: np.random.Generator, ball: Array, time: Array, rally: _Rally, bodies: Array
) -> None:
    """From a serve, through each player's hand, to the floor and one bounce."""
    wrist = INFO.layout.index("right_wrist")
    stops = [(t.time, bodies[round(t.time * FPS), t.player, wrist]) for t in rally.touches]
    served_to, spiked_from = np.sign(stops[0][1][0]), np.sign(stops[-1][1][0])
    floor = np.array([-spiked_from * random.uniform(0.8, 3), 0])
    stops.insert(0, (stops[0][0] - 1.3, np.array([-3.5 * served_to, 1.1])))
    stops += [(rally.landing, floor), (rally.landing + 1, floor - (0.7 * spiked_from, 0))]
    for (start, here), (end, there) in pairwise(stops):
        flying = (time >= start) & (time <= end)
        since = time[flying, None] - start
        rise = _GRAVITY / 2 * since * (end - start - since)
        ball[flying] = here + (there - here) * since / (end - start) + rise * (0, 1)
