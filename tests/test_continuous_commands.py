"""Every command on a continuous model."""

import csv
import io
import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import mpgcn_fast as api
from mpgcn_fast import Clip, MpgcnError, Recognizer
from mpgcn_fast.clips.recording import Recording
from mpgcn_fast.data import DatasetInfo, LabelledClip, write_dataset
from mpgcn_fast.data.store import LabelledEvent
from mpgcn_fast.engines.engine import Engine, Steps, StepScores
from mpgcn_fast.engines.foreign import ForeignEngine
from mpgcn_fast.engines.loading import open_file, open_model
from mpgcn_fast.engines.tensorrt_engine import read_companion
from mpgcn_fast.model.members import fuse
from mpgcn_fast.model.model_file import StoredModel, read_model, write_model
from mpgcn_fast.recognition import inputs
from mpgcn_fast.recognition.captions import Captions
from mpgcn_fast.recognition.events import Event
from mpgcn_fast.recognition.moments import find_moment, influence_on
from mpgcn_fast.sources.clip_file import save_clip
from tests.conftest import need_gpu, need_module
from tests.continuous import SPECS, assert_alike, engine_scores, model_of, scene, torch_scores

SPEC, NAMES = SPECS["points"], ["ann", "bo", "cy", "di", "7"]
STORED = Path(__file__).parent / "formats" / "3"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("continuous") / "model.safetensors"
    write_model(path, model_of("points"))
    return path


@pytest.fixture(scope="module")
def table(model):
    poses, objects, _ = scene(SPEC, 80)
    rows = ["frame,track,team,x,y,ball_x,ball_y"]
    for frame, slot in np.argwhere(poses.any(axis=(2, 3))):
        places = ",".join(map(str, (*poses[frame, slot, 0], *objects[frame, 0])))
        rows.append(f"{frame},{NAMES[slot]},{SPEC.facts[0].values[slot % 2]},{places}")
    (path := model.with_name("play.csv")).write_text("\n".join(rows))
    return path


def clip_of(poses, objects):
    tracks = np.tile(np.arange(poses.shape[1], dtype=np.int32), (len(poses), 1))
    facts = {who: {"team": SPEC.facts[0].values[who % 2]} for who in tracks[0].tolist()}
    return Clip(poses, objects, fps=10, tracks=tracks, facts=facts)


def native_scores(stored, arrays):
    return engine_scores(open_model(stored, "cpu", None, 1), arrays, [1000])


class Forgetful(ForeignEngine):
    """Our engine, as a runtime that takes only whole chunks."""

    def __init__(self, stored):
        self.spec, self.own = stored.spec, open_model(stored, "cpu", None, 1)
        self.max_batch, self.max_frames = 2, self.spec.context_frames + 9 * self.spec.network.stride

    def _compute(self, inputs, wanted):
        poses = inputs["poses"]
        assert len(poses) <= self.max_batch and poses.shape[1] <= self.max_frames
        objects = inputs.get("objects", np.zeros((*poses.shape[:2], 0, poses.shape[-1]), "f4"))
        facts = inputs.get("facts", np.zeros((*poses.shape[:3], 0), np.int32))
        chunks = zip(poses, objects, facts, strict=True)
        scores = self.own.advance([Steps(self.own.make_past(), *chunk) for chunk in chunks])
        return [np.array(each) for each in zip(*scores, strict=True)][: len(wanted)]


@pytest.mark.parametrize("name", SPECS)
def test_a_halo_gives_the_scores_of_a_stream(name):
    engine, spec = Forgetful(model_of(name)), SPECS[name]
    stride = spec.network.stride
    arrays = scene(spec, spec.context_frames + 40 * stride, people=3)
    assert_alike(
        engine_scores(engine, arrays, [1, 30, 2]), native_scores(model_of(name), arrays), 1e-5
    )

    cameras = [scene(spec, 6 * stride * n, people=n, seed=n) for n in (1, 4, 2)]
    together = engine.advance([Steps(engine.make_past(), *each) for each in cameras])
    for each, scores in zip(cameras, together, strict=True):
        np.testing.assert_allclose(scores.logits, native_scores(model_of(name), each)[0], atol=1e-4)


def test_a_halo_follows_the_number_of_slots_and_refuses_bad_chunks():
    engine, (poses, objects, facts) = Forgetful(model_of("points")), scene(SPEC, 30)
    poses[:10, 2:] = poses[20:, 1:] = 0
    past, parts = engine.make_past(), []
    for frames, slots in ((slice(10), 2), (slice(10, 20), 5), (slice(20, 30), 1)):
        good = Steps(past, poses[frames, :slots], objects[frames], facts[frames, :slots])
        for cameras, message in (
            ([good, good], "twice"),
            ([good, good._replace(past=Forgetful(model_of("boxes")).make_past())], "another model"),
            ([good._replace(poses=good.poses * np.nan)], "nan"),
            ([Steps(past, *scene(SPEC, 20, people=13))], "up to 12 people"),
        ):
            with pytest.raises(MpgcnError, match=message):
                engine.advance(cameras)
        parts.append(engine.advance([good])[0].logits)
    wanted = native_scores(model_of("points"), (poses, objects, facts))[0]
    np.testing.assert_allclose(np.concatenate(parts), wanted, atol=1e-4)


def test_a_stored_onnx_export_and_companion_give_the_same_logits():
    need_module("onnxruntime")
    info, probe = read_companion(STORED / "continuous.engine")
    engine = open_file(STORED / "continuous.onnx", "cpu", None, 1)
    assert engine.spec == info.model and info.max_frames > info.model.context_frames
    logits, _ = engine_scores(engine, probe[:3], [1, 20])
    np.testing.assert_allclose(logits, probe.logits, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "precision"),
    [
        pytest.param("points", "fp32", marks=pytest.mark.extended),
        pytest.param("skeletons", "fp16", marks=pytest.mark.slow),
        pytest.param("boxes", "fp32", marks=pytest.mark.slow),
        pytest.param("fusion", "fp32", marks=pytest.mark.slow),
    ],
)
def test_onnx_gives_the_scores_of_our_engine(name, precision, tmp_path):
    need_module("onnxruntime")
    stored = (
        fuse([model_of("points"), other_model()], [3, 1]) if name == "fusion" else model_of(name)
    )
    write_model(tmp_path / "m", stored)
    path = api.export(tmp_path / "m", tmp_path / "m.onnx", precision=precision).path
    assert str(Path(api.__file__).parent).encode() not in path.read_bytes()
    for people, lengths in ((1, [1000]), (7, [1, 40, 3])):
        arrays = scene(stored.spec, 330, people)
        found = engine_scores(open_file(path, "cpu", None, 1), arrays, lengths)
        assert_alike(found, native_scores(stored, arrays), 2e-4 if precision == "fp32" else 0.03)


@pytest.mark.slow
def test_an_engine_builds(model, tmp_path):
    need_module("tensorrt_rtx")
    report = api.export(model, tmp_path / "m.engine").report
    assert "plugin takes clips" in report[0] and "kept the onnx route" in report[-1]
    info, probe = read_companion(tmp_path / "m.engine")
    assert (info.model, info.max_batch) == (SPEC, 4)
    assert_alike([probe.logits], native_scores(model_of("points"), probe[:3])[:1], 2e-4)


@pytest.mark.gpu
def test_an_engine_gives_the_scores_of_ours_on_a_gpu(model, tmp_path):
    need_gpu()
    pytest.importorskip("tensorrt")
    engine = Recognizer.load(api.export(model, tmp_path / "m.engine").path).engine
    arrays = scene(SPEC, 330)
    wanted = native_scores(model_of("points"), arrays)
    assert_alike(engine_scores(engine, arrays, [1, 250, 3]), wanted, 0.03)


def test_a_plan_is_checked_and_gives_the_same_events(mpgcn, model, table, tmp_path, monkeypatch):
    assert "of the model on 4 clips" in mpgcn("export", model, "-o", tmp_path / "m.mpgcn")
    predicted = [mpgcn("predict", m, table, "--fps=10") for m in (model, tmp_path / "m.mpgcn")]
    assert predicted[0] == predicted[1]
    wrong = read_model(model)
    wrong.weights["person_classifier.bias"] += 0.1
    plan = api.exporting.exporter.proven_plan(wrong)
    monkeypatch.setattr("mpgcn_fast.exporting.exporter.proven_plan", lambda _: plan)
    assert "off the source model" in mpgcn.fails("export", model, "-o", tmp_path / "wrong.mpgcn")


def test_predict_names_tracks_and_gives_starts_only_if_asked(mpgcn, model, table):
    predict = partial(mpgcn, "predict", model, table, "--fps=10")
    events = json.loads(predict("--json"))["events"]
    assert all([*event] == ["start", "end", "label", "score", "tracks"] for event in events)
    kicks = [event for event in events if event["label"] == "kick"]
    assert kicks and all(kick["start"] == kick["end"] for kick in kicks)
    assert set() < {who for kick in kicks for who in kick["tracks"]} <= {*NAMES[:4], 7}
    rows = list(csv.DictReader(io.StringIO(predict("--csv"))))
    assert [row["tracks"] for row in rows] == [";".join(map(str, e["tracks"])) for e in events]

    told = json.loads(predict("--json", "--starts"))["events"]
    started = [event for event in told if event.pop("state") == "started"]
    assert len(started) == len(events) and all(event["end"] is None for event in started)
    assert all(event in told for event in events) and "started" not in predict()


def test_a_live_source_tells_of_starts_on_the_screen(mpgcn, model, table, monkeypatch):
    read = inputs.read_poses
    monkeypatch.setattr(inputs, "read_poses", lambda *given: replace(read(*given), live=True))
    predict = partial(mpgcn, "predict", model, table, "--fps=10")
    events, screen = predict("--json").splitlines(), predict().splitlines()[1:]
    assert "started" in screen[0] and sum("started" in line for line in screen) == len(events)
    assert len(screen) == len(predict("--json", "--starts").splitlines()) == 2 * len(events)


def test_a_clip_gets_a_label_and_a_datasets_recording_its_events(mpgcn, model, tmp_path):
    clip = clip_of(*scene(SPEC, 80)[:2])
    save_clip(tmp_path / "clip.npz", clip)
    assert "scores" in json.loads(mpgcn("predict", model, tmp_path / "clip.npz", "--json"))
    assert "add --timeline" in mpgcn.fails("predict", model, tmp_path / "clip.npz", "--starts")
    info = DatasetInfo(SPEC.layout, SPEC.classes, recordings=True)
    play = LabelledClip("play", clip, split="test", events=(LabelledEvent(9, 30, "rest"),))
    data = write_dataset(tmp_path / "data", info, [play]).path
    assert json.loads(mpgcn("predict", model, data, "--clip=play", "--json"))["events"]
    twice, once = api.evaluate([model, model], data, weights=[1, 3]), api.evaluate(model, data)
    assert twice.classes == once.classes and "2 models" in twice.backend


class Kicks(Engine):
    """Whoever is at x > 500 kicks, the more surely the further out."""

    spec, device, precision, gives = SPEC, "cpu", "fp32", SPEC.outputs

    def make_past(self):
        return [np.zeros(SPEC.clip.people)] * SPEC.look_ahead_frames

    def advance(self, cameras):
        ((past, poses, _, _),) = cameras
        past += [np.pad(x, (0, SPEC.clip.people - len(x))) for x in poses[:, :, 0, 0]]
        places = np.array([past.pop(0) for _ in poses], np.float32)[:, : poses.shape[1], None]
        people = np.where(places > 500, (places - 500) / 10, -9).astype(np.float32)
        return [StepScores(np.pad(people.max(1), ((0, 0), (0, 2)), constant_values=-9), people)]


def kicking(frames, kicks):
    poses = np.tile(np.float32([[100, 100], [480, 300], [470, 100]])[:, None], (frames, 1, 1, 1))
    for frame, (who, x) in kicks.items():
        poses[frame, who, 0, 0] = x
    return clip_of(poses, np.full((frames, 1, 2), 200, np.float32))


def test_a_court_is_drawn_with_each_caption_on_time(tmp_path):
    av, path = need_module("av"), tmp_path / "court.mp4"
    (kick,) = Recognizer(Kicks()).timeline(kicking(40, {12: (1, 530)}), render=path)
    assert (kick.start, kick.tracks) == (pytest.approx(1.2), (1,))
    with av.open(path) as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode()]
    captioned = [n for n, frame in enumerate(frames) if frame[12:40, 12:120].max() > 200]
    assert len(frames) == 40 and captioned[:10] == [*range(12, 22)] and len(captioned) <= 11
    zoom = frames[0].shape[1] / 696  # the court, and a margin of 48
    away, home = (
        frames[0][int((y + 48) * zoom), int((x + 48) * zoom)] for x, y in ((100, 100), (480, 300))
    )
    assert (away.argmax(), home.argmax()) == (2, 0)


def test_a_span_is_captioned_before_it_ends():
    captions, started = Captions(SPEC), Event(2, 2.1, "rest", 0.6, announced=3)
    captions.tell([started], [], {4: "rest"})
    assert not captions.between(1.9, 2) and captions.between(50, 50.1)[0].tracks == (4,)
    captions.tell([], [replace(started, end=51)], {})
    assert captions.between(50.9, 51) and not captions.between(51, 51.1)


@pytest.mark.parametrize(("at", "frame", "who"), [(None, 380, 2), (3.02, 30, 1), (99.9, 999, 1)])
def test_the_moment_and_who_mattered(at, frame, who):
    clip = kicking(1000, {30: (1, 520), 380: (2, 540), 999: (1, 530)})
    moment = find_moment(Kicks(), SPEC, Recording.of_clip("play", SPEC.layout, clip), None, at)
    why = influence_on(Kicks(), SPEC, moment)
    assert len(moment.stretch.times) <= SPEC.context_frames + 81
    assert why.shown.times[why.step] == pytest.approx(frame / 10)
    assert (moment.label, why.people[0], why.shares[0]) == (0, who, 1)


def test_a_moments_stretch_has_the_scores_of_the_whole_recording():
    stored, spec = model_of("skeletons"), SPECS["skeletons"]
    engine, arrays = open_model(stored, "cpu", None, 1), scene(spec, 600, people=2)
    recording = Recording.of_clip("play", spec.layout, Clip(*arrays[:2], fps=30))
    why = influence_on(engine, spec, find_moment(engine, spec, recording, 1, 15))
    steps = (np.round(why.shown.times * 30).astype(int) + spec.look_ahead_frames) // 3
    wanted = 1 / (1 + np.exp(-native_scores(stored, arrays)[0][steps, 1]))
    np.testing.assert_allclose(why.scores, wanted, atol=1e-3)


def test_explain(mpgcn, model, table, trained, tmp_path):
    command = ["explain", model, table, "--fps=10", "-o", tmp_path / "why.png"]
    assert "nobody at 60" in mpgcn.fails(*command, "--at=60")
    assert "for a continuous model" in mpgcn.fails("explain", trained, *command[2:], "--at=1")
    report = mpgcn(*command, "--at=2", "--label=scrum")
    assert report.startswith("scrum (") and "at 2.00" in report and "ann" in report
    assert (tmp_path / "why.png").read_bytes().startswith(b"\x89PNG")


def test_bench_and_inspect(mpgcn, model, monkeypatch):
    monkeypatch.setattr("mpgcn_fast.diagnostics.benching.SECONDS", 0)
    assert "2 cameras of 3 people" in mpgcn("bench", model, "--batch=2", "--people=3")
    timing = api.bench(model)
    assert timing.people == 12 and 0 < timing.ms <= timing.slowest_ms
    report = mpgcn("inspect", model)
    assert "1.00 s (10 frames)" in report and "up to 12" in report and "clip." not in report


def other_model():
    stored = model_of("points")
    rules = tuple(replace(rule, threshold=0.2, excludes=()) for rule in SPEC.rules)
    network = replace(SPEC.network, main_dilations=(1, 4), scene_dilations=(2, 3))
    return StoredModel(replace(SPEC, rules=rules, network=network), stored.weights)


def test_a_fusion_is_the_weighted_mean(mpgcn, model, table, trained, tmp_path):
    write_model(tmp_path / "other", other := other_model())
    both = api.fuse([model, tmp_path / "other"], tmp_path / "both", weights=[3, 1])
    stored, arrays = read_model(both), scene(SPEC, 60)
    assert [rule.threshold for rule in stored.spec.rules] == [0.5, 0.425, 0.425]
    assert stored.spec.context_frames == other.spec.context_frames > SPEC.context_frames
    members = (native_scores(each, arrays) for each in (model_of("points"), other))
    wanted = [0.75 * first + 0.25 * second for first, second in zip(*members, strict=True)]
    assert_alike(engine_scores(open_model(stored, "cpu", None, 1), arrays, [1, 9]), wanted, 1e-5)
    assert_alike(torch_scores(stored, arrays), wanted, 2e-4)
    assert json.loads(mpgcn("predict", both, table, "--fps=10", "--json"))["events"]
    assert "fusion.weights" in mpgcn("inspect", both)

    assert "model of clips" in mpgcn.fails("fuse", model, trained, "-o", tmp_path / "mixed")
    sooner = replace(SPEC, network=replace(SPEC.network, look_ahead=0))
    with pytest.raises(MpgcnError, match="same look-ahead"):
        fuse([other, StoredModel(sooner, other.weights)], [1, 1])
