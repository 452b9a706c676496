import csv
import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from mpgcn_fast import Event, MpgcnError, Recognizer, Stream
from mpgcn_fast.cli import main
from mpgcn_fast.data.spans import Span
from mpgcn_fast.evaluation.event_scores import match_events
from mpgcn_fast.model.model_file import StoredModel, read_model, write_model
from mpgcn_fast.native import native
from mpgcn_fast.sources.clip_file import save_clip
from tests.conftest import TINY
from tests.matches import label_rows, match, ultralytics_frames, with_confidence, write_lines


@pytest.fixture(scope="module")
def recognizer(trained):
    return Recognizer.load(trained, "cpu")


@pytest.fixture(scope="module")
def matches(tmp_path_factory):
    """A run on two long pose files that a CSV labels, and a third that it has not seen."""
    folder, rows = tmp_path_factory.mktemp("matches"), "video,start,end,label\n"
    for name, rallies, seed in (("a", 60, 1), ("b", 60, 2), ("unseen", 18, 3)):
        clip, spans = match(rallies, seed, uneven=True)
        write_lines(folder / "poses" / f"{name}.jsonl", ultralytics_frames(with_confidence(clip)))
        rows += label_rows(name, spans).replace("\n", ",test\n" if name == "unseen" else ",train\n")
    (folder / "labels.csv").write_text(rows.replace("label", "label,split", 1))
    source = ["ultralytics", folder / "poses", "--labels", folder / "labels.csv", "--fps=12"]
    assert main([*map(str, ["import", *source, "--object=ball", "-o", folder / "data"])]) == 0
    settings = ["--epochs=8", "--set=train.validation=false", *TINY]
    assert main(["train", str(folder / "data"), "-o", str(folder / "run"), *settings]) == 0
    return folder


def pushed(stream, clip, times=None):
    for index, frame in enumerate(zip(clip.poses, clip.objects, strict=True)):
        stream.push(*frame, time=None if times is None else times[index])
    return stream.latest


@pytest.mark.parametrize("slower", [1, 3])
def test_a_window_is_fitted_as_a_clip_is_at_any_rate(recognizer, rallies, slower):
    clip = rallies.clip(170)
    slow = replace(clip, poses=clip.poses.repeat(slower, 0), objects=clip.objects.repeat(slower, 0))
    window = pushed(Stream(recognizer, 12 * slower), slow)
    assert (window.start, window.end) == (0, 1) and window.prediction == recognizer.predict(clip)


def test_dropped_frames_are_placed_by_their_times(recognizer, rallies):
    clip = rallies.clip(170)
    kept = np.r_[0, 1:12:2]  # the six frames that the model samples
    sparse = replace(clip, poses=clip.poses[kept], objects=clip.objects[kept])
    window = pushed(Stream(recognizer, 12), sparse, 50 + kept / 12)
    assert window.start == pytest.approx(50) and window.prediction == recognizer.predict(clip)


def test_nobody_and_short_streams(recognizer, rallies):
    stream = Stream(recognizer, 12)
    assert stream.finish() == []
    events = [event for _ in range(40) for event in stream.push([], [[5, 5]])]
    assert events + stream.finish() == [] and stream.latest.prediction is None
    stream, rally = Stream(recognizer, 60), rallies[170]
    assert pushed(stream, rally.clip) is None
    score = pytest.approx(recognizer.predict(rally.clip).score)
    assert stream.finish() == [Event(0, 0.2, rally.label, score, announced=11 / 60)]


def test_what_a_stream_needs_is_asked_for(recognizer, trained, rallies):
    with pytest.raises(MpgcnError, match="--fps"):
        Stream(recognizer)
    model = read_model(trained)
    in_pixels = replace(model.spec, clip=replace(model.spec.clip, frame_height=720))
    with pytest.raises(MpgcnError, match="--frame-size"):
        Stream(Recognizer(StoredModel(in_pixels, model.weights), "cpu"), 12)
    stream, clip = Stream(recognizer, 12), rallies.clip(0)
    stream.push(clip.poses[0], clip.objects[0], time=5)
    for frame, message in (
        ((clip.poses[0], None), "objects are missing"),
        ((clip.poses[0] * 1e9, clip.objects[0]), "must lie within"),
        ((clip.poses[0], clip.objects[0], [1, 2]), "tracks must have shape"),
        ((clip.poses[0], clip.objects[0], None, None, 4), "not before"),
    ):
        with pytest.raises(MpgcnError, match=message):
            stream.push(*frame)


def merged(labels, length=8, hop=1, start=0):
    """A letter for each window: b is the background, a capital is unsure, and a dot is nobody."""
    merger, found = native().EventMerger(0), []
    for number, label in enumerate(labels):
        logits = np.array([name == label.lower() for name in "bxy"], np.float32)
        logits *= 0.1 if label.isupper() else 3
        first = start + number * hop
        found += merger.add(first, first + length, None if label == "." else logits)
    return [(e.start - start, e.end - start, "bxy"[e.label]) for e in found + merger.finish()]


def test_merging():
    assert merged("bbxxxbbbbbyyy") == [(5.5, 8.5, "x"), (13.5, 20, "y")]
    assert merged("bxxXxxbbbb") == [(4.5, 9.5, "x")]
    assert merged("byyxxxxxyybbbb") == [(6.5, 11.5, "x")]
    assert merged("bbbybbXXXX....") == []
    assert merged("x" * 30, length=1) == [(0, 30, "x")]  # windows that only touch


def test_a_quarter_of_a_window_is_kept_at_every_time():
    for start in (*range(200), 10**9 + 7):
        assert merged("bbxxbbbbbb", start=start) == [(5.5, 7.5, "x")]


def test_events_match_once():
    spans = [Span(0, 2, "a"), Span(5, 7, "a"), Span(9, 10, "b")]
    events = [Event(*each, 1) for each in ((0, 1, "A"), (1, 2, "a"), (6.9, 9, "a"), (9, 10, "a"))]
    counts = match_events(events, spans)
    assert counts == {"a": (2, 4, 1), "b": (1, 0, 0)}
    assert (counts["a"].precision, counts["a"].recall, counts["b"].precision) == (0.25, 0.5, None)


def test_from_a_pose_file_to_a_scored_timeline(mpgcn, matches):
    given = [matches / "run", matches / "poses" / "unseen.jsonl", "--fps=12"]
    scores = json.loads(mpgcn("eval", *given, "--labels", matches / "labels.csv", "--json"))
    assert scores["labelled"] == 18 and min(scores["precision"], scores["recall"]) > 0.75
    result = json.loads(mpgcn("predict", *given, "--json"))
    assert len(result["events"]) == scores["predicted"]
    assert {"reading", "gate and tracking", "slots and windows", "recognition"} == set(
        result["stages"]
    )
    assert "background" not in mpgcn("predict", *given)
    assert json.loads(mpgcn("predict", *given, "--json", "--threshold=1"))["events"] == []
    assert "--fps" in mpgcn.fails("predict", *given[:2])


def test_a_model_with_a_ball_refuses_input_without_one(mpgcn, matches, tmp_path):
    clip = with_confidence(match(1)[0])
    people = write_lines(tmp_path / "people.jsonl", ultralytics_frames(clip, names=()))
    command = ["predict", matches / "run", people, "--fps=12"]
    assert "no source for the ball" in mpgcn.fails(*command)
    balls = write_lines(tmp_path / "balls.jsonl", ultralytics_frames(clip, names=["Basketball"]))
    assert mpgcn(*command, "--object-files", balls) == mpgcn(*command[:2], balls, "--fps=12")


def test_a_class_name_stays_text_in_a_csv(mpgcn, trained, rallies, tmp_path):
    model = read_model(trained)
    spec = replace(model.spec, classes=tuple(f"={name}()" for name in model.spec.classes))
    write_model(tmp_path / "m.safetensors", StoredModel(spec, model.weights))
    save_clip(tmp_path / "clip.npz", rallies.clip(170))
    command = ["predict", tmp_path / "m.safetensors", tmp_path / "clip.npz"]
    mpgcn(*command, "--timeline", "-o", tmp_path / "events.csv")
    for text in ((tmp_path / "events.csv").read_text(), mpgcn(*command, "--csv")):
        assert next(csv.DictReader(text.splitlines()))["label"] == "'=left_set()"
    assert "already exists" in mpgcn.fails(*command, "-o", tmp_path / "events.csv")


def test_a_long_pose_file_takes_no_more_memory_than_a_short_one(mpgcn, matches, tmp_path):
    def peak(repeats):
        (tmp_path / "long.jsonl").write_text(
            (matches / "poses" / "unseen.jsonl").read_text() * repeats
        )
        tracemalloc.start()
        mpgcn("predict", matches / "run", tmp_path / "long.jsonl", "--fps=12", "--hop=50")
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(3) + 500_000 > peak(7)  # holding the added frames would take several times that
