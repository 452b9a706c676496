"""How well each strategy keeps people in their slots, on real tracks."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mpgcn_fast.cli.tables import percent, table
from mpgcn_fast.clips.clip import Clip, Ids, checked_clip, visible
from mpgcn_fast.clips.court import within
from mpgcn_fast.clips.fitting import REASSIGNMENTS, ClipFormat, Reassignment, occupants_of
from mpgcn_fast.clips.gate import settle
from mpgcn_fast.clips.recording import Recording
from mpgcn_fast.data.published.volleyball import read_tracks
from mpgcn_fast.data.statistics import in_slots, unbroken_runs
from mpgcn_fast.options import corners_of
from mpgcn_fast.skeleton import Layout
from mpgcn_fast.sources.pose_files import openpose
from mpgcn_fast.sources.pose_files.common import Hints

BREAKS = 1.0  # a track, on average; with as many spectators as players, four ids for each player
MISSED = 0.02


class Scene(NamedTuple):
    clip: Clip
    who: Ids  # [frames, people]: the true identities, of which the first `players` are players
    players: int


def degraded(poses: np.ndarray, random: np.random.Generator) -> Scene:
    """Real players, with simulated spectators, confidences, misses and broken tracks."""
    frames, players = poses.shape[:2]
    seen = np.asarray(visible(poses, 2).any(axis=2))
    moves = np.ma.masked_array(
        np.diff(poses[:, :, 0], axis=0), ~(seen[1:] & seen[:-1])[..., None].repeat(2, 2)
    )
    camera = np.vstack([[0, 0], np.ma.median(moves, axis=1).filled(0).cumsum(axis=0)])
    bodies = poses[seen][random.integers(seen.sum(), size=players)]
    low, high = poses[seen].min(axis=(0, 1)), poses[seen].max(axis=(0, 1))
    crowd = (bodies - bodies[:, :1]) * random.uniform(0.5, 1, (players, 1, 1))
    crowd = crowd + random.uniform(low - 50, high + 50, (players, 1, 2)) + camera[:, None, None]
    poses, seen = np.hstack([poses, crowd]), np.hstack([seen, np.ones_like(seen)])
    poses += random.normal(0, 0.02, poses.shape) * np.ptp(poses[..., 1], axis=2)[..., None, None]

    usual = np.r_[random.normal(0.8, 0.08, players), random.normal(0.6, 0.15, players)]
    scores = np.clip(usual + random.normal(0, 0.05, seen.shape), 0.25, 1)
    breaks = random.random(seen.shape) < BREAKS / (frames - 1)
    seen &= ~np.roll(breaks & (random.random(seen.shape) < 0.5), -1, axis=0)  # lost for a frame
    seen &= random.random(seen.shape) >= MISSED
    order = random.permutation(2 * players)
    breaks[0] = True  # a tracker numbers its tracks as they appear
    numbers = np.where(breaks[:, order], breaks[:, order].cumsum().reshape(frames, -1), 0)
    ids = np.where(seen[:, order], np.maximum.accumulate(numbers), -1)
    clip = Clip((poses * seen[..., None, None])[:, order], tracks=ids, scores=scores[:, order])
    return Scene(clip, np.where(seen[:, order], order, -1).astype(np.int32), players)


def measure(
    scenes: Sequence[Scene], layout: Layout, slots: int, strategy: Reassignment
) -> tuple[float, float]:
    """The mean frames for which a slot holds one person unbroken, and the players' share kept."""
    form, runs, kept, total = ClipFormat(1, slots, reassignment=strategy), [], 0, 0
    for clip, who, players in scenes:
        placed = in_slots(who, occupants_of(checked_clip(layout, clip), layout, form))
        runs.append(unbroken_runs(placed))
        kept += int(((placed >= 0) & (placed < players)).sum())
        total += int(((who >= 0) & (who < players)).sum())
    return float(np.concatenate(runs).mean()), kept / total


def rows(name: str, scenes: Sequence[Scene], layout: Layout, slots: int) -> Iterator[list[object]]:
    results = {strategy: measure(scenes, layout, slots, strategy) for strategy in REASSIGNMENTS}
    for strategy, (run, kept) in results.items():
        yield [
            name,
            strategy,
            slots,
            f"{run:.1f}",
            f"{run / results['paper'][0]:.2f}×",
            percent(kept),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("volleyball", type=Path, help="with videos/ and tracking/")
    parser.add_argument("openpose", type=Path, help="a folder of OpenPose frames at 30 a second")
    parser.add_argument(
        "court", type=corners_of, help="in those frames; who stands on it is a player"
    )
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    lines: list[list[object]] = [
        ["data", "strategy", "slots", "unbroken", "of the paper's", "kept"]
    ]

    info, clips, *_ = read_tracks(arguments.volleyball)
    random = np.random.default_rng(arguments.seed)
    scenes = [degraded(each.clip.poses, random) for each in clips]
    people = np.mean([(scene.who >= 0).sum(axis=1).mean() for scene in scenes])
    ids = np.mean([len(np.unique(np.asarray(s.clip.tracks)[s.who >= 0])) for s in scenes])
    print(f"{len(scenes)} Volleyball clips: {people:.1f} detections a frame, {ids:.1f} ids a clip")
    lines += rows("Volleyball", scenes, info.layout, 12)

    recording = settle(openpose.read(arguments.openpose, Hints(fps=30)))
    clip = recording.clip(list(recording.frames))
    assert clip.tracks is not None  # nobody knows who is who here, so the tracker's ids stand in
    court = within(Recording.of_clip("", recording.layout, clip), arguments.court)
    players = np.isin(clip.tracks, np.concatenate([np.asarray(f.tracks) for f in court.frames]))
    later = int(clip.tracks.max()) + 1
    who = np.where(players | (clip.tracks < 0), clip.tracks, clip.tracks + later)
    for slots in (2, 4, 6, 12):
        lines += rows("OpenPose", [Scene(clip, who, later)], recording.layout, slots)
    print(table(lines, text_columns=2))


if __name__ == "__main__":
    main()
