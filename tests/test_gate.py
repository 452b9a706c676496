"""The gate: time, missing points, confidences and identities, for every caller alike."""

import ctypes
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mpgcn_fast as api
from mpgcn_fast import Clip, MpgcnError, Recognizer, Stream
from mpgcn_fast.clips.fitting import ClipFormat, fit_clip
from mpgcn_fast.clips.gate import settle, settle_clip
from mpgcn_fast.clips.recording import Frame, Recording
from mpgcn_fast.data import DatasetInfo, LabelledClip, Layout, Skeleton, write_dataset
from mpgcn_fast.data.batches import fit_batch
from mpgcn_fast.data.default_format import default_format
from mpgcn_fast.model.familiar import Familiar
from mpgcn_fast.model.model_file import read_model, write_model
from mpgcn_fast.notes import Notes
from mpgcn_fast.sources.clip_file import save_clip
from tests.builds import build
from tests.c_types import CDetail, CEvent, CFrame, COptions
from tests.jumping import EVENTS, FPS, LAYOUT, MODEL, assert_events, jumping, spectators

BOX = Layout.of("box")
COURT = Layout.of(Skeleton("dot", ("dot",), (), "dot"), ["ball"])


@pytest.fixture(scope="module")
def recognizer():
    return Recognizer.load(MODEL, "cpu")


def settled(clip, layout=LAYOUT):
    return settle_clip(layout, clip, Notes())


def clocked(fps=None, **stated):
    """The rate, the times, and which frames have somebody, for those numbers or time stamps."""
    ((name, values),) = stated.items()
    somebody = Frame(np.full((1, 5, 2), (100, 200), np.float32), np.zeros((0, 2), np.float32))
    frames = (somebody._replace(**{name: value}) for value in values)
    recording = settle(Recording("in", BOX, frames, fps=fps))
    frames = list(recording.frames)
    return recording.fps, [round(f.time, 4) for f in frames], [len(f.poses) for f in frames]


def test_frames_are_placed_by_their_numbers():
    assert clocked(10, number=[100, 101, 104]) == (
        10,
        [10, 10.1, 10.2, 10.3, 10.4],
        [1, 1, 0, 0, 1],
    )
    assert clocked(30, number=[0, 3, 6, 12]) == (10, [0, 0.1, 0.2, 0.3, 0.4], [1, 1, 1, 0, 1])
    assert clocked(number=[2, 4]) == (None, [2, 3, 4], [1, 0, 1])


def test_frames_are_placed_by_their_stamps():
    stamps = [round(n / 25 + 0.003 * (n % 2), 3) for n in (*range(21), 22, 23, *range(50, 61))]
    fps, times, people = clocked(time=stamps)
    assert fps == pytest.approx(25, abs=0.1) and times[-1] == pytest.approx(2.4, abs=0.02)
    assert people == [1] * 24 + [0] * 26 + [1] * 11  # one late frame is no gap, and a second is


@pytest.mark.parametrize(
    ("numbers", "message"),
    [
        ([n * 1_000_000 // 30 for n in range(600)], "look like time stamps"),
        ([round(n * 1000 / 30) for n in range(600)], "look like time stamps"),
        ([0, 1, 2, 1], "frame 1 follows frame 2"),
        ([0, 1, 2, 3, 10**12], "follows frame 3"),
        ([-1, 0], "start at 0 or later"),
    ],
)
def test_numbers_that_are_not_frames_are_refused(numbers, message):
    with pytest.raises(MpgcnError, match=message):
        clocked(30, number=numbers)


@pytest.mark.parametrize(
    "marker",
    [
        (-1, -1, 0),
        (-1, -1, 1),
        (-999, -999, 0.5),
        (9999, 9999, 1),
        (np.nan,) * 3,
        (50, 60, 0),
        (0, 0, 0.3),
        (5, 6, np.nan),
    ],
)
def test_every_marker_means_missing(marker):
    clean = jumping()
    lost = np.random.default_rng(0).random(clean.poses.shape[:3]) < 0.02
    clean.poses[lost] = 0
    marked = np.where(lost[..., None], np.float32(marker), clean.poses)
    assert np.array_equal(settled(replace(clean, poses=marked)).poses, clean.poses)
    assert not np.array_equal(marked, clean.poses, equal_nan=True)  # the caller's array is intact


def test_any_marker_that_repeats_means_missing_and_a_negative_position_does_not():
    poses = np.float32([[[[-7, -7]] * 3 + [[-3, 20], [-5, -5]]]])
    assert settled(Clip(poses), BOX).poses[0, 0].tolist() == [[0, 0]] * 3 + [[-3, 20], [-5, -5]]


def test_the_origin_of_a_court_is_a_place_for_whoever_gets_there():
    steps = np.arange(-3, 4, dtype=np.float32)
    walker, far = np.c_[steps, steps / 2], np.c_[steps + 40, steps + 20]
    far[3] = 0  # lost for a frame
    ball = np.c_[np.maximum(steps, 0), 0 * steps]  # it lies on the centre spot at first
    poses = np.stack([walker, far], axis=1)[:, :, None]
    clip = settled(Clip(poses, ball[:, None], tracks=np.tile([4, 9], (7, 1))), COURT)
    assert clip.poses.any(axis=(2, 3)).T.tolist() == [[True] * 7, [n != 3 for n in range(7)]]
    assert clip.objects.any(axis=2).all() and np.abs(clip.poses - poses).max() < 1e-6


@pytest.mark.parametrize("scale", [1.4, 8, 100, 255])
def test_confidences_on_any_scale_give_the_same_events(recognizer, scale):
    clip = jumping()
    clip.poses[..., 2] *= scale
    assert_events(recognizer.timeline(clip))
    if scale == 100:
        np.testing.assert_allclose(settled(clip).poses, jumping().poses, rtol=1e-6)


def test_one_wild_confidence_changes_only_itself():
    clip, wanted = jumping(), jumping().poses
    clip.poses[0, 0, 0, 2], wanted[0, 0, 0, 2] = 87, 1
    assert np.array_equal(settled(clip).poses, wanted)


def test_shares_of_the_picture_are_not_pixels():
    pixels = replace(jumping(), frame_size=(1280, 720))
    shares = replace(pixels, poses=pixels.poses / np.float32([1280, 720, 1]))
    np.testing.assert_allclose(settled(shares).poses, pixels.poses, rtol=1e-6)
    unsized = Recording.of_clip("in", LAYOUT, settled(replace(shares, frame_size=None)))
    with pytest.raises(MpgcnError, match="give --frame-size"):
        list(settle(replace(unsized, in_picture=True)).frames)


def test_a_swapped_frame_size_is_refused_where_it_matters():
    clip = settled(replace(jumping(), frame_size=(720, 1280)))
    assert fit_clip(clip, LAYOUT, ClipFormat(20, 3)).occupied
    with pytest.raises(MpgcnError, match="said to be 720 wide"):
        fit_clip(clip, LAYOUT, ClipFormat(20, 3, frame_height=720))


def shuffled(poses, seed=0):
    random = np.random.default_rng(seed)
    return np.array([random.permutation(frame) for frame in poses])


@pytest.mark.parametrize("ids", [None, "none", "row numbers"])
@pytest.mark.parametrize("scores", [None, 0.9])
def test_rows_in_any_order_are_tracked(recognizer, ids, scores):
    clip = jumping()
    shape = clip.poses.shape[:2]
    tracks = {None: None, "none": np.full(shape, -1), "row numbers": np.indices(shape)[1]}[ids]
    mixed = replace(
        clip, poses=shuffled(clip.poses), tracks=tracks, scores=scores and np.full(shape, scores)
    )
    assert list(recognizer.timeline(mixed)) == list(recognizer.timeline(clip))
    assert np.array_equal(recognizer.prepare([mixed])[0], recognizer.prepare([clip])[0])


def test_rows_that_are_people_stay_so_as_they_cross_and_real_ids_are_kept():
    poses = jumping().poses[:40, :2].copy()
    poses[:, 1] = poses[:, 0]
    poses[:, 1, :, 0] += np.linspace(-200, 200, 40)[:, None]
    poses[10:15, 0] = 0
    assert settled(Clip(poses)).tracks is None
    ids = np.tile([11, 22], (40, 1))
    assert np.array_equal(settled(Clip(shuffled(poses), tracks=ids)).tracks, ids)


def test_the_tracker_follows_the_camera_and_starts_again_at_a_cut():
    def frame(xs, **camera):
        poses = np.float32(
            [[(x, 50), (x - 20, 1), (x + 20, 1), (x - 20, 99), (x + 20, 99)] for x in xs]
        )
        return Frame(
            poses.reshape(-1, 5, 2), np.zeros((0, 2)), np.full(len(xs), -1, np.int32), **camera
        )

    frames = [frame([100, 300]), frame([]), frame([302, 101, 600])]
    frames += [frame([500, 300], shift=(200, 0)), frame([500, 300], cut=True)]
    found = [(f.tracks - 1000).tolist() for f in settle(Recording("", BOX, iter(frames))).frames]
    assert found == [[1, 2], [], [2, 1, 3], [2, 1], [4, 5]]


def test_a_team_of_points_is_tracked_and_none_of_it_dropped(tmp_path):
    random = np.random.default_rng(0)
    places = np.mgrid[5:115:10, 10:50:20].reshape(2, -1).T + random.normal(
        0, 0.4, (30, 22, 2)
    ).cumsum(0)
    clip = Clip(shuffled(places[:, :, None]), np.ones((30, 1, 2)), tracks=np.full((30, 22), -1))
    dataset = write_dataset(
        tmp_path / "d", DatasetInfo(COURT, ("a",)), [LabelledClip("a", clip, "a")]
    )
    stored = dataset.clip(0)
    followed = np.take_along_axis(stored.poses[:, :, 0], stored.tracks.argsort(1)[..., None], 1)
    assert np.abs(np.diff(followed, axis=0)).max() < 2
    assert default_format(dataset, np.arange(1)).people == 22


@pytest.mark.parametrize(("players", "others", "size"), [(0.85, 0.92, 0.6), (0.7, 0.95, 1.0)])
def test_still_spectators_do_not_displace_players(recognizer, players, others, size):
    poses = np.concatenate([spectators(10, size), jumping().poses], axis=1)
    scores = np.tile([others] * 10 + [players] * 3, (len(poses), 1))
    tracks = np.tile(np.arange(13) * 7, (len(poses), 1))
    assert_events(recognizer.timeline(Clip(poses, fps=FPS, tracks=tracks, scores=scores)))


def test_padding_is_cut_off_and_a_few_empty_frames_are_not(recognizer):
    jump = Clip(jumping().poses[20:40])
    padded = [Clip(np.pad(jump.poses, [(0, n), (0, 0), (0, 0), (0, 0)])) for n in (280, 5)]
    assert recognizer.predict(padded[0]) == recognizer.predict(jump)
    assert len(settled(padded[1]).poses) == 25


def test_a_gap_in_a_stream_is_empty_as_in_a_file(recognizer):
    poses = jumping().poses[20:40].copy()
    stream = Stream(recognizer, FPS)
    for number in (*range(6), *range(14, 20)):
        stream.push(poses[number], time=number / FPS)
    poses[6:14] = 0
    assert stream.latest.prediction == recognizer.predict(Clip(poses))


@pytest.mark.parametrize("lost", [2, 3, 5])
def test_a_moment_with_nobody_does_not_change_an_event(recognizer, lost):
    clip = jumping()
    clip.poses[25 : 25 + lost] = 0
    assert_events(recognizer.timeline(clip))


def test_what_was_changed_is_said_once_in_one_line(mpgcn, recognizer, tmp_path, caplog):
    clip = jumping()
    clip.poses[..., 2] *= 100
    clip.poses[:5, 0, 0] = -1
    save_clip(tmp_path / "in.npz", replace(clip, poses=shuffled(clip.poses)))
    mpgcn("predict", MODEL, tmp_path / "in.npz", "--timeline")
    (line,) = caplog.messages
    assert (
        "5 points taken as missing" in line and "confidences scaled" in line and "tracked" in line
    )
    caplog.clear()
    fresh = Recognizer.load(MODEL, "cpu")
    assert fresh.predict(clip) == fresh.predict(clip) and len(caplog.messages) == 1
    caplog.clear()
    streamed(recognizer, clip)
    assert len(caplog.messages) == 1 and "the stream: 5 points" in caplog.text
    caplog.clear()
    fresh.predict(Clip(np.concatenate([spectators(2, 1), jumping().poses], axis=1)))
    assert caplog.messages == ["a clip: the model reads 3 of up to 5 people in a frame"]
    caplog.clear()
    assert_events(recognizer.timeline(jumping()))
    assert not caplog.messages


def untidy(seed):
    """The usual recording, with some of the faults that the gate mends."""
    random, clip = np.random.default_rng(seed), jumping(seed)
    poses, shape = clip.poses, clip.poses.shape[:2]
    poses[..., 2] *= random.choice([1, 1.4, 100])
    poses[random.random(poses.shape[:3]) < 0.005] = random.choice([0, -1, -999, np.nan])
    return Clip(
        shuffled(poses, seed) if random.random() < 0.7 else poses,
        fps=FPS,
        tracks=np.full(shape, -1, np.int32) if random.random() < 0.4 else None,
        scores=random.uniform(70, 95, shape).astype(np.float32) if random.random() < 0.5 else None,
    )


def rows_of(clip):
    nothing = [None] * len(clip.poses)
    tracks, scores = (nothing if rows is None else rows for rows in (clip.tracks, clip.scores))
    return zip(clip.poses, tracks, scores, strict=True)


def streamed(recognizer, clip):
    stream = Stream(recognizer, FPS)
    events = [
        e
        for poses, tracks, scores in rows_of(clip)
        for e in stream.push(poses, None, tracks, scores)
    ]
    return events + stream.finish(), stream


@settings(max_examples=12)
@given(st.integers(0, 10**6))
def test_predict_a_stream_and_training_agree(recognizer, tmp_path_factory, seed):
    clip, folder = untidy(seed), tmp_path_factory.mktemp("agree")
    save_clip(folder / "in.npz", clip)
    assert list(recognizer.timeline(folder / "in.npz")) == streamed(recognizer, clip)[0]

    first = Clip(
        **{name: a[:20] if isinstance(a, np.ndarray) else a for name, a in vars(clip).items()}
    )
    assert streamed(recognizer, first)[1].latest.prediction == recognizer.predict(first)
    save_clip(folder / "first.npz", first)
    written = write_dataset(
        folder / "written", DatasetInfo(LAYOUT, ("a",)), [LabelledClip("a", first, "a")]
    )
    imported = api.import_dataset(
        "numpy", folder / "first.npz", folder / "imported", skeleton="coco17", coordinates="xyc"
    )
    for dataset in (written, imported):
        learnt = fit_batch(dataset, np.arange(1), recognizer.spec.clip).poses
        assert np.array_equal(learnt, recognizer.prepare([first])[0])


@pytest.mark.extended
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("is_wary", [False, True])
def test_the_c_api_agrees_and_gives_the_same_events(tmp_path, seed, is_wary):
    stored, path = read_model(MODEL), tmp_path / "m.safetensors"
    if is_wary:  # it mends and centres, and doubts three people a little
        form = replace(stored.spec.clip, mend=True, centre=(2.0, 1.5))
        familiar = Familiar((0, 0, 0, 0), (9, 9, 1.8, 9))
        stored = replace(stored, spec=replace(stored.spec, clip=form, familiar=familiar))
    write_model(path, stored)
    recognizer = Recognizer.load(path, "cpu")
    library, clip = ctypes.CDLL(str(build("plain", "libmpgcn_loadable"))), untidy(seed)
    library.mpgcn_stream_changes.restype = ctypes.c_char_p
    library.mpgcn_stream_event_detail.restype = ctypes.POINTER(CDetail)
    plan = api.export(path, tmp_path / "m.mpgcn").path
    model, stream, window = (ctypes.c_void_p() for _ in range(3))
    assert library.mpgcn_load(bytes(plan), None, ctypes.byref(model)) == 0
    assert library.mpgcn_stream_open(model, ctypes.byref(COptions(FPS)), ctypes.byref(stream)) == 0
    assert library.mpgcn_stream_set_threshold(stream, ctypes.c_double(2)) == 2
    frames = [
        ctypes.byref(
            CFrame(
                -1,
                len(poses),
                *(a if a is None else a.ctypes.data for a in (poses, scores, tracks)),
            )
        )
        for poses, tracks, scores in rows_of(clip)
    ]
    events, ended = [], ctypes.POINTER(CEvent)()
    for frame in (*frames, None):
        assert library.mpgcn_stream_push(stream, frame, ctypes.byref(window)) == 0
        for index in range(library.mpgcn_stream_events(stream, ctypes.byref(ended))):
            event = ended[index]
            detail = library.mpgcn_stream_event_detail(stream, ctypes.byref(event)).contents
            label = recognizer.classes[event.label]
            events.append(api.Event(event.start, event.end, label, event.score, detail.announced))
    wanted, in_python = streamed(recognizer, clip)
    assert events == wanted and len(events) >= (1 if is_wary else len(EVENTS))
    assert ("unlike the training clips" in str(in_python.notes)) == is_wary
    assert library.mpgcn_stream_changes(stream).decode() == str(in_python.notes)
    library.mpgcn_stream_free(stream)
    library.mpgcn_free(model)


def test_a_long_recording_passes_in_flat_memory():
    def peak(minutes):
        frames = [
            Frame(poses, np.zeros((0, 3)), np.full(3, -1, np.int32)) for poses in jumping().poses
        ]
        coming = (frames[n % 200]._replace(number=n) for n in range(minutes * 60 * FPS))
        tracemalloc.start()
        count = sum(1 for _ in settle(Recording("", LAYOUT, coming, fps=FPS)).frames)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert count == minutes * 60 * FPS
        return used

    assert peak(20) < peak(1) + 20_000
