"""A continuous plan with no Python: through the C API, under the sanitizers, and on NEON."""

import ctypes
import platform
from ctypes import POINTER, byref, c_double, c_float, c_int, c_size_t, c_void_p
from dataclasses import replace

import numpy as np
import pytest

from mpgcn_fast import Event, MpgcnError, Recognizer, Stream
from mpgcn_fast.lowering.continuous import continuous_stages
from mpgcn_fast.lowering.plan import build_plan, plan_of_stages
from mpgcn_fast.native import native
from mpgcn_fast.recognition.stepping import probabilities
from tests.builds import PlanRun, build, succeed
from tests.c_types import CDetail, CEvent, CFrame, COptions, CWindow
from tests.conftest import need_programs
from tests.continuous import SPECS, assert_alike, model_of, scene, torch_scores

pytestmark = pytest.mark.extended

IDS = np.array([40, 7, 12, 90, 3], np.int32)
FACTS = {int(who): {"team": ("away", "home")[row % 2]} for row, who in enumerate(IDS[:-1])}
TEAMS = np.array([0, 1, 0, 1, -1], np.int32)


@pytest.fixture(scope="module")
def library():
    library = ctypes.CDLL(str(build("plain", "libmpgcn_loadable")))
    for name in ("stream_changes", "fact_name", "fact_value", "last_error"):
        getattr(library, f"mpgcn_{name}").restype = ctypes.c_char_p
    library.mpgcn_class_threshold.restype = c_double
    library.mpgcn_get_continuous.restype = POINTER(c_double)
    library.mpgcn_stream_event_detail.restype = POINTER(CDetail)
    return library


@pytest.fixture
def model(library, name):
    plan, model = bytes(build_plan(model_of(name))), c_void_p()
    assert library.mpgcn_load_memory(plan, c_size_t(len(plan)), None, byref(model)) == 0
    yield model
    library.mpgcn_free(model)


class CStream:
    def __init__(self, library, model, spec, fps, hop=0):
        self.library, self.spec, self.handle = library, spec, c_void_p()
        options = COptions(fps, (c_int * 3)(0, 0, hop))
        assert library.mpgcn_stream_open(model, byref(options), byref(self.handle)) == 0

    def add(self, poses, objects, time):
        frame = CFrame(time, len(poses), poses.ctypes.data, None, IDS.ctypes.data)
        frame.objects = objects.ctypes.data
        facts = c_void_p(TEAMS.ctypes.data)
        assert self.library.mpgcn_stream_add(self.handle, byref(frame), facts) == 0

    def finish(self):
        assert self.library.mpgcn_stream_push(self.handle, None, byref(c_void_p())) == 0

    def listed(self, what, kind):
        items = POINTER(kind)()
        count = getattr(self.library, f"mpgcn_stream_{what}")(self.handle, byref(items))
        return [items[index] for index in range(count)]

    def events(self, what="events"):
        def whole(e):
            detail = self.library.mpgcn_stream_event_detail(self.handle, byref(e)).contents
            who = tuple(detail.tracks[: detail.people])
            return Event(e.start, e.end, self.spec.classes[e.label], e.score, detail.announced, who)

        return list(map(whole, self.listed(what, CEvent)))

    def logits(self):
        classes = len(self.spec.classes)
        return [w.logits[:classes] if w.logits else None for w in self.listed("windows", CWindow)]

    def close(self):
        self.library.mpgcn_stream_free(self.handle)


def step(library, streams):
    handles = (c_void_p * len(streams))(*(stream.handle for stream in streams))
    assert library.mpgcn_streams_step(handles, c_size_t(len(streams))) == 0


@pytest.mark.parametrize(
    ("name", "fps", "hop"),
    [("points", 10, 0), ("skeletons", 25, 0), ("boxes", 20, 30), ("3d", 30, 0)],
)
def test_cameras_in_c_tell_what_pythons_do_in_the_same_frame(library, model, name, fps, hop):
    spec, recognizer = SPECS[name], Recognizer(model_of(name), "cpu")
    cameras = [scene(spec, 240, seed=seed) for seed in range(3)]
    in_c = [CStream(library, model, spec, fps, hop) for _ in cameras]
    in_python = [Stream(recognizer, fps, hop=hop or None) for _ in cameras]
    events, compared = [], 0
    for at in (*range(100), *range(102, 150), *range(190, 240)):
        for (poses, objects, _), ours, theirs in zip(cameras, in_c, in_python, strict=True):
            ours.add(poses[at], objects[at], at / fps)
            theirs.add(poses[at], objects[at], IDS, time=at / fps, facts=FACTS)
        step(library, in_c)
        for ours, theirs, ended in zip(in_c, in_python, Stream.step(in_python), strict=True):
            assert (ours.events(), ours.events("started")) == (ended, theirs.started)
            events += ended
            for window in ours.listed("windows", CWindow)[-1:]:
                latest, logits = theirs.latest, ours.logits()[-1]
                assert (window.start, window.end) == (latest.start, latest.end)
                assert (logits is None) == (latest.prediction is None)
                if logits:
                    wanted = [latest.prediction.scores[label] for label in spec.classes]
                    assert probabilities(np.float32(logits)).tolist() == wanted
                    compared += 1
    for ours, theirs in zip(in_c, in_python, strict=True):
        ours.finish()
        assert ours.events() == theirs.finish()
        assert library.mpgcn_stream_changes(ours.handle).decode() == str(theirs.notes)
        ours.close()
    assert len(events) > 3 and compared > 10
    assert any(event.tracks for event in events) == bool(spec.person_classes)


@pytest.mark.parametrize("name", ["points"])
def test_a_recording_added_whole_gives_every_step_of_a_live_one(library, model, name):
    poses, objects, _ = scene(SPECS[name], 600)

    def watch(is_live, threshold=None):
        stream, logits, events = CStream(library, model, SPECS[name], 10), [], []
        if threshold is not None:
            assert library.mpgcn_stream_set_class_threshold(stream.handle, 0, threshold) == 0
        for at in range(600):
            stream.add(poses[at], objects[at], -1)
            if is_live:
                step(library, [stream])
                logits, events = logits + stream.logits(), events + stream.events()
        stream.finish()
        told = logits + stream.logits(), events + stream.events()
        stream.close()
        return told

    logits, events = watch(is_live=False)
    assert (logits, events) == watch(is_live=True) and len(logits) == 600
    # At a threshold of 0 the first class starts at once, and the others are as they were.
    lowered = watch(False, threshold=c_double(0))[1]
    changed = set(lowered) ^ set(events)
    assert {event.label for event in changed} == {"kick"}


@pytest.mark.parametrize("name", ["points"])
def test_a_model_describes_itself_and_refuses_clips(library, model):
    description = library.mpgcn_get_continuous(model)
    assert description[0] == 10 and ctypes.cast(description, POINTER(c_int))[2:5] == [1, 10, 1]
    assert [library.mpgcn_fact_name(model, fact) for fact in (0, 1)] == [b"team", None]
    assert [library.mpgcn_fact_value(model, 0, n) for n in range(3)] == [b"away", b"home", None]
    assert library.mpgcn_class_threshold(model, 0) == c_float(0.6).value
    assert library.mpgcn_run(model, c_size_t(1), None, None, None) == 3
    assert b"continuous" in library.mpgcn_last_error()


@pytest.mark.parametrize(
    ("stage", "fields", "without", "reason"),
    [
        ("keypoints", {"masked": False}, (), "must be masked"),
        ("main.1.spatial", {"inputs": ("joined",)}, (), "weight is"),
        ("scene.0.spatial", {"inputs": ("main.1",)}, (), "edges.starts is"),
        ("main.1.spatial", {"inputs": ("main.0",)}, ("meetings.0",), "they need a join"),
        (
            "joined",
            {"inputs": ("branches.0.0", "branches.1.1", "branches.2.1", "branches.3.1")},
            ("branches.0.1",),
            "differ in their number of blocks",
        ),
    ],
)
def test_stages_that_are_wired_wrongly_are_refused(emulator, stage, fields, without, reason):
    stages = [
        replace(each, **fields) if each.name == stage else each
        for each in continuous_stages(model_of("skeletons"))
        if not each.name.startswith(without)
    ]
    with pytest.raises(MpgcnError, match=reason):
        native().cpu_step_engine(plan_of_stages(SPECS["skeletons"], stages), "fp32", 1)


def check_run_steps(folder, name, toolchain, mode, *launcher):
    arrays = scene(SPECS[name], 24 * SPECS[name].network.stride, people=3)
    plan, *inputs, output = (folder / n for n in ("plan", "poses", "objects", "facts", "output"))
    for file, content in zip((plan, *inputs), (build_plan(model_of(name)), *arrays), strict=True):
        file.write_bytes(bytes(content))
    program, order = build(toolchain, "run_steps"), {"MPGCN_EMULATOR_ORDER": "shuffled"}
    said = succeed(*launcher, program, mode, plan, 3, *inputs, output, env=order)
    logits, people = wanted = torch_scores(model_of(name), arrays)
    own, of_people = np.split(np.fromfile(output, np.float32), [logits.size])
    found = own.reshape(logits.shape), None if people is None else of_people.reshape(people.shape)
    assert_alike(found, wanted, 0.02 if mode == "cuda" else 2e-4)
    return said


@pytest.mark.parametrize("mode", ["fp32", "cuda"])
@pytest.mark.parametrize("name", ["points", "boxes"])
def test_both_engines_under_sanitizers(tmp_path, name, mode):
    check_run_steps(tmp_path, name, "sanitized", mode)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="NEON is tested natively")
@pytest.mark.parametrize("name", ["points", "skeletons"])
def test_steps_on_neon_under_qemu(tmp_path, name):
    need_programs("aarch64-linux-gnu-g++", "qemu-aarch64")
    assert "neon" in check_run_steps(tmp_path, name, "aarch64", "fp32", "qemu-aarch64")


def test_the_tensorrt_plugin_refuses_a_continuous_plan(tmp_path):
    plan = build_plan(model_of("boxes"))
    result = PlanRun(tmp_path, SPECS["boxes"], plan, *scene(SPECS["boxes"], 2)[:2]).attempt(
        "sanitized", "plugin"
    )
    assert result.returncode == 1 and "plugin takes clips" in result.stderr
