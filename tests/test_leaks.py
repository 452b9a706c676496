"""Splits never move, and a model is never scored on what it learnt."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import mpgcn_fast as api
from mpgcn_fast import Clip, MpgcnError, Recognizer
from mpgcn_fast.data import Dataset, DatasetInfo, LabelledClip, Layout, write_dataset
from mpgcn_fast.data.learnt import remember
from mpgcn_fast.data.lots import TEST_BELOW, VALIDATION_BELOW, lot_of
from mpgcn_fast.data.marks import pose_marks
from mpgcn_fast.data.splits import split_clips
from mpgcn_fast.data.statistics import sources_by_split
from mpgcn_fast.model.model_file import read_model
from tests.conftest import TINY, need_module
from tests.jumping import EVENTS, FPS, LAYOUT, MODEL, jumping
from tests.videos import WhiteBoxes, pictures, write_video

TINY_SETTINGS = [option.removeprefix("--set=") for option in TINY if option.startswith("--set=")]
INFO = DatasetInfo(LAYOUT, ("jump", "wave", "background"), background="background")


def train(dataset, run, *settings, **options):
    settings = [*TINY_SETTINGS, *settings]
    return api.train(dataset, run, epochs=1, set=settings, device="cpu", **options).model


def write_poses(path, poses, digits=6):
    path.parent.mkdir(parents=True, exist_ok=True)
    header = [f"{joint}_{axis}" for joint in LAYOUT.skeleton.joints for axis in "xyc"]
    frame, track = np.indices(poses.shape[:2]).reshape(2, -1)
    rows = np.column_stack([frame, track, poses.reshape(len(frame), -1).astype(float).round(3)])
    form = ["%d", "%d", *[f"%.{digits}f"] * len(header)]
    np.savetxt(path, rows, form, ",", header=",".join(["frame", "track", *header]), comments="")
    return path


def write_labels(path, names, shift=0.0):
    rows = [f"{n},{a + shift},{b + shift},{label}\n" for n in names for a, b, label in EVENTS]
    path.write_text("video,start,end,label\n" + "".join(rows))
    return path


def matches(folder, seeds, shift=0.0, digits=6, fps=FPS, **options):
    """`seeds` has each match's name and content."""
    for name, seed in seeds.items():
        write_poses(folder / "poses" / f"{name}.csv", jumping(seed).poses, digits)
    labels = write_labels(folder / "labels.csv", seeds, shift)
    return api.import_dataset(
        "csv", folder / "poses", folder / "data", labels=labels, fps=fps, **options
    )


def class_folders(folder, seeds):
    for name, seed in seeds.items():
        write_poses(folder / "poses" / name, jumping(seed).poses[20:30])
    return api.import_dataset("csv", folder / "poses", folder / "data", fps=FPS)


def numbered(*numbers):
    return {f"match{number}": number for number in numbers}


def split_of(dataset):
    return {name: split for split, names in sources_by_split(dataset).items() for name in names}


@pytest.fixture(scope="module")
def ten(tmp_path_factory):
    return matches(tmp_path_factory.mktemp("ten"), numbered(*range(1, 11)))


@pytest.fixture(scope="module")
def model(ten):
    return train(ten, ten.path.parent / "run")


def test_no_match_moves_when_others_come_or_go(ten, model, tmp_path):
    before = split_of(ten)
    assert sources_by_split(ten)["test"] == ["match3.csv", "match8.csv"]
    assert sources_by_split(ten)["val"] == ["match5.csv"]
    more = matches(tmp_path / "more", numbered(*range(11, 0, -1)))
    assert before.items() < split_of(more).items()
    assert split_of(matches(tmp_path / "fewer", numbered(9, 3, 5))).items() < before.items()
    assert api.evaluate(model, more).split == "test"
    assert train(more, tmp_path / "tuned", init=model).exists()


def test_lots_are_fair_and_spread_numbered_sources():
    names = [f"{home} v {away}.mp4" for home in "abcdefghijklmnopqrst" for away in "abcdefghijklm"]
    assert np.mean([lot_of(name) < TEST_BELOW for name in names]) == pytest.approx(0.2, abs=0.06)
    for pattern in ("game_{}.mov", "day 2/cam{:03}", "{}"):
        lots = np.array([lot_of(pattern.format(number)) for number in range(100)])
        assert np.convolve(lots < TEST_BELOW, np.ones(8), "valid").min() >= 1
        assert np.maximum(lots[1:], lots[:-1]).min() >= VALIDATION_BELOW
    assert len({lot_of(n) for n in ("Match1", "match01.MP4", "match1 copy 2.csv")}) == 1


def test_import_says_what_is_for_testing_and_eval_works_with_two_matches(
    mpgcn, ten, tmp_path, caplog
):
    assert "match3.csv, match8.csv" in mpgcn("inspect", ten.path).split("for testing")[1]
    two = matches(tmp_path, numbered(1, 2))
    assert split_of(two) == {"match1.csv": "train", "match2.csv": "val"}
    report = mpgcn("inspect", two.path)
    assert "none; add sources, or choose the splits" in report
    assert ["wave", "1", "1", "0"] in [line.split()[:4] for line in report.splitlines()]
    run = train(two, tmp_path / "run")
    assert api.evaluate(run, two).split == "val" and "has no test clips" in caplog.text
    assert api.evaluate(run, ten).split == "test"


def test_a_lone_match_that_drew_the_test_is_learnt_and_never_scored(ten, tmp_path, caplog):
    one = matches(tmp_path, numbered(3))
    assert split_of(one) == {"match3.csv": "test"}
    run = train(one, tmp_path / "run")
    assert "every source drew the test split" in caplog.text
    for dataset in (one, ten):
        with pytest.raises(MpgcnError, match="learnt"):
            api.evaluate(run, dataset)
    chosen = write_dataset(tmp_path / "chosen", one.info, one)
    with pytest.raises(MpgcnError, match="no training clips"):
        train(chosen, tmp_path / "none")


def test_equal_clips_and_equal_names_share_a_split(tmp_path):
    seeds = {f"jump/{name}{n}.csv": n for n in range(8) for name in ("clip", "again")}
    seeds |= {f"wave/{m}{n}/{m}.csv": 10 * n + ord(m[0]) for n in range(8) for m in ("Ab", "ab")}
    seeds |= {"jump/clip.csv": 50, "jump/clip copy.csv": 50}
    found = split_of(class_folders(tmp_path, seeds))
    for n in range(8):
        assert found[f"jump/clip{n}.csv"] == found[f"jump/again{n}.csv"]
        assert found[f"Ab{n}"] == found[f"ab{n}"]
    assert found["jump/clip.csv"] == found["jump/clip copy.csv"] and "test" in found.values()


@pytest.mark.parametrize(
    ("seeds", "message"),
    [
        ({"train/jump/Match1/a.csv": 0, "test/jump/match1/b.csv": 1}, "keep each source in one"),
        ({"train/jump/a.csv": 0, "test/wave/b.csv": 0}, "have the same content"),
    ],
)
def test_one_source_or_content_in_two_given_splits_is_refused(tmp_path, seeds, message):
    with pytest.raises(MpgcnError, match=message):
        class_folders(tmp_path, seeds)


def test_the_rows_of_one_array_keep_their_splits_in_any_order(tmp_path):
    poses = np.array([jumping(seed).poses[20:24] for seed in range(30)])

    def tested(name, order):
        np.savez(tmp_path / f"{name}.npz", poses=poses[order], labels=["jump"] * len(order))
        dataset = api.import_dataset(
            "numpy", tmp_path / f"{name}.npz", tmp_path / name, skeleton="coco17", coordinates="xyc"
        )
        return {order[index] for index in split_clips(dataset, None)["test"]}

    first = tested("a", [*range(30)])
    assert first and first == tested("b", [*range(29, -1, -1), 4])


@pytest.mark.parametrize(
    "changes",
    [{}, {"fps": 9}, {"shift": 0.7}, {"court": [(0, 0), (450, 0), (450, 2000), (0, 2000)]}],
    ids=str,
)
def test_a_learnt_match_is_known_under_another_name(model, tmp_path, changes):
    # Its file is written anew, so only the poses can give it away.
    renamed = matches(tmp_path, {"match3": 1, "match1": 20}, digits=5, **changes)
    with pytest.raises(MpgcnError, match=r"has learnt \d+ of the \d+ test clips .*match3"):
        api.evaluate(model, renamed)
    with pytest.raises(MpgcnError, match="the --init model has learnt"):
        train(renamed, tmp_path / "run", init=model)
    assert api.evaluate(model, renamed, split="train").split == "train"


def test_it_is_known_in_another_layout(ten, model, tmp_path):
    layout = Layout.of("coco17", ["ball"], "xyc")

    def with_ball(labelled):
        poses = labelled.clip.poses[:, ::-1]
        clip = Clip(poses * (1, 1, 0.5), np.ones((len(poses), 1, 3)))
        return LabelledClip("other", clip, labelled.label, "test")

    dataset = write_dataset(
        tmp_path / "d", replace(INFO, layout=layout), [with_ball(ten.as_clips()[0])]
    )
    with pytest.raises(MpgcnError, match="has learnt 1 of the 1 test clips"):
        api.evaluate(model, dataset)


def test_a_learnt_recording_is_refused_and_an_unseen_one_is_scored(ten, model, tmp_path):
    labels, poses = write_labels(tmp_path / "labels.csv", ["final"]), ten.path.parent / "poses"
    final = tmp_path / "final.csv"
    for write in (
        lambda: shutil.copy(poses / "match1.csv", final),
        lambda: write_poses(final, jumping(1).poses[:190], digits=4),
    ):
        write()
        with pytest.raises(MpgcnError, match=r"has learnt .*final.csv"):
            api.evaluate(model, final, labels=labels, fps=FPS)
    shutil.copy(poses / "match3.csv", final)
    assert api.evaluate(model, final, labels=labels, fps=FPS).frames == 200


class ShakyBoxes(WhiteBoxes):
    name = "shaky boxes"

    @staticmethod
    def poses(image):
        return [pose + 0.37 for pose in WhiteBoxes.poses(image)]


def test_a_learnt_video_is_known_whatever_a_detector_makes_of_it(pyav, tmp_path):
    def extracted(name, pose):
        video = write_video(tmp_path / name / f"{name}.mp4", pictures(40))
        labels = tmp_path / f"{name}.csv"
        labels.write_text(f"video,start,end,label\n{name},1,2,hop\n")
        return video, labels, api.extract(video, tmp_path / f"d{name}", labels=labels, pose=pose)

    run = train(extracted("match1", WhiteBoxes())[2].dataset, tmp_path / "run")
    video, labels, again = extracted("match3", ShakyBoxes())
    with pytest.raises(MpgcnError, match="has learnt"):
        api.evaluate(run, again.dataset)
    with pytest.raises(MpgcnError, match="has learnt"):
        api.evaluate(run, video, labels=labels, pose=ShakyBoxes())


def test_the_memory_passes_through_init_fuse_resume_and_exports(mpgcn, model, tmp_path):
    need_module("onnxruntime")
    others = matches(tmp_path / "others", {"match1": 21, "match2": 22, "match3": 23})
    tuned, plain = train(others, tmp_path / "tuned", init=model), train(others, tmp_path / "plain")
    tuned.unlink()
    train(others, tmp_path / "tuned", resume=True)
    fusion = api.fuse([plain, tuned], tmp_path / "fusion.safetensors")
    exports = [api.export(tuned, tmp_path / f"m.{kind}").path for kind in ("mpgcn", "onnx")]
    renamed = matches(tmp_path / "renamed", {"match3": 1}, digits=5)
    assert api.evaluate(plain, renamed).split == "test"
    for heir in (tuned, fusion, *exports):
        with pytest.raises(MpgcnError, match="has learnt"):
            api.evaluate(heir, renamed)
        memory = Recognizer.load(heir, "cpu").spec.origin.memory
        assert memory.poses[:16] not in mpgcn("inspect", heir) and len(memory.poses) < 8000


def test_init_from_a_model_that_learnt_the_validation_clips(ten, tmp_path):
    greedy = train(ten, tmp_path / "greedy", "train.validation=false")
    for dataset in (ten, matches(tmp_path, numbered(1, 3, 5), digits=5)):
        with pytest.raises(MpgcnError, match=r"add --set train.validation=false"):
            train(dataset, tmp_path / "run", init=greedy)
    assert train(ten, tmp_path / "run", "train.validation=false", init=greedy).exists()


def test_empty_clips_still_people_and_a_coincidence_are_no_leak(tmp_path):
    learnt, posters = jumping(0).poses[20:30], np.repeat(jumping(9).poses[:1], 10, axis=0)

    def clips(seed, split):
        moving = jumping(seed).poses[20:30]
        moving[0, :2] = learnt[0, :2]
        for poses in (moving, posters, np.zeros_like(posters)):
            yield LabelledClip("clip", Clip(poses), "jump", split, source="match1")

    run = train(write_dataset(tmp_path / "a", INFO, clips(0, "train")), tmp_path / "run")
    assert (
        api.evaluate(run, write_dataset(tmp_path / "b", INFO, clips(1, "test"))).scores.clips == 3
    )


def test_empty_files_are_no_leak(tmp_path):
    for name, seed in (("train/jump/a", 0), ("test/jump/b", 1)):
        write_poses(tmp_path / "poses" / f"{name}.csv", jumping(seed).poses[20:30])
        write_poses(tmp_path / "poses" / f"{name}-nobody.csv", np.zeros((10, 1, 17, 3)))
    dataset = class_folders(tmp_path, {})
    assert api.evaluate(train(dataset, tmp_path / "run"), dataset).scores.clips == 2


def test_overlapping_windows_in_two_splits_are_refused(tmp_path):
    poses = jumping().poses
    windows = [
        LabelledClip(split, Clip(poses[start : start + 20]), "jump", split)
        for start, split in ((20, "train"), (23, "test"))
    ]
    dataset = write_dataset(tmp_path / "d", INFO, windows)
    with pytest.raises(MpgcnError, match="share frames with training clips"):
        api.evaluate(train(dataset, tmp_path / "run"), dataset)


def test_single_points_are_marked_by_their_paths(tmp_path):
    (tmp_path / "point.yaml").write_text("joints: [centre]\nbones: []\ncentre: centre\n")
    layout = Layout.of(tmp_path / "point.yaml")
    steps = np.random.default_rng(0).integers(1, 30, (2, 200, 22, 1, 2))
    places = (steps.cumsum(axis=1) + 3000 * np.arange(22)[:, None, None]).astype(np.float32)
    ids = np.tile(np.arange(22), (200, 1))
    clip = LabelledClip("a", Clip(places[0], tracks=ids), "jump")
    dataset = write_dataset(tmp_path / "d", replace(INFO, layout=layout), [clip])
    memory = remember(dataset, np.arange(1))
    same, other = (pose_marks(Clip(p[:, ::-1], tracks=ids[:, ::-1]), layout)[0] for p in places)
    assert (memory.count_poses(same), memory.count_poses(other)) == (8, 0)


def test_another_fold_of_sbu_imported_again(real_data, tmp_path):
    first = api.import_dataset("sbu", real_data / "sbu", tmp_path / "a")
    again = api.import_dataset("sbu", real_data / "sbu", tmp_path / "b", fps=15)
    assert len(split_clips(first, 1)["val"]) == 39  # as docs/accuracy.md was measured
    run = train(first, tmp_path / "run", fold=1)
    assert api.evaluate(run, again).fold == 1
    with pytest.raises(MpgcnError, match=r"has learnt \d+ of the \d+ test clips"):
        api.evaluate(run, again, fold=2)


def zeroed(path, start=0.75, end=1.0):
    content = bytearray(path.read_bytes())
    first, last = int(start * len(content)), int(end * len(content))
    content[first:last] = bytes(last - first)
    path.write_bytes(content)
    return path


def test_a_damaged_model_or_checkpoint_is_refused(ten, model, tmp_path):
    run = shutil.copytree(model.parent, tmp_path / "run")
    for source in (model, MODEL):  # the second has version 1, with no checksum
        with pytest.raises(MpgcnError, match="is damaged"):
            Recognizer.load(zeroed(shutil.copy(source, run / model.name)))
    (run / model.name).write_bytes(model.read_bytes().replace(b"jump", b"lump"))
    with pytest.raises(MpgcnError, match="fails its checksum"):
        read_model(run)
    zeroed(run / "checkpoint.safetensors", 0.9, 0.901)
    with pytest.raises(MpgcnError, match=r"checkpoint.safetensors: it is damaged"):
        train(ten, run, resume=True)


@pytest.mark.parametrize("name", ["poses.bin", "clips.bin", "origins.bin", "checksums.bin"])
def test_a_damaged_dataset_is_refused(ten, tmp_path, name):
    zeroed(shutil.copytree(ten.path, tmp_path / "d") / name)
    with pytest.raises(MpgcnError, match="is damaged"):
        Dataset(tmp_path / "d")


def test_a_large_dataset_is_checked_as_it_is_read(ten, tmp_path, monkeypatch):
    monkeypatch.setattr("mpgcn_fast.data.checksums.SAMPLED_BLOCKS", 2)
    zeroed(shutil.copytree(ten.path, tmp_path / "d") / "poses.bin", 0.5, 0.501)
    dataset = Dataset(tmp_path / "d")
    assert np.array_equal(dataset.clip(0).poses, ten.clip(0).poses)
    with pytest.raises(MpgcnError, match=r"poses.bin is damaged"):
        list(dataset)
