import json
from dataclasses import replace

import numpy as np
import pytest

from mpgcn_fast import Clip, MpgcnError
from mpgcn_fast.data import Dataset, DatasetInfo, LabelledClip, Layout, write_dataset
from mpgcn_fast.data.splits import split_clips
from mpgcn_fast.sources.clip_file import read_clip, save_clip

INFO = DatasetInfo(Layout.of("box", ["ball"]), ("a", "b"), person_classes=("stand", "jump"))
ANNOTATIONS = (
    "100.jpg r-pass 50 10 4 8 digging 20 10 4 8 standing \n200.jpg l_set 7 9 2 2 setting \n"
)
SBU_ROWS = "".join(
    f"{frame}," + ",".join(f"{frame}.{n}5" for n in range(90)) + "\n" for frame in (3, 4)
)


def clips(count=6):
    random = np.random.default_rng(0)
    for n in range(count):
        frames, people = n % 7 + 1, n % 3
        clip = Clip(
            100 * random.random((frames, people, 5, 2)),
            100 * random.random((frames, 1, 2)),
            (640, 360),
            25.0,
        )
        actions = ("jump", None)[:people]
        yield LabelledClip(
            f"clip-é{n}", clip, "ab"[n % 2], source=f"video {n // 4}", person_labels=actions
        )


def test_the_store_keeps_everything(tmp_path):
    write_dataset(tmp_path / "d", INFO, clips())
    dataset = Dataset(tmp_path / "d")
    assert dataset.info == INFO
    for found, wanted in zip(dataset, clips(), strict=True):
        assert replace(found, clip=None) == replace(wanted, clip=None)
        assert (found.clip.frame_size, found.clip.fps) == ((640, 360), 25.0)
        assert np.array_equal(found.clip.poses, wanted.clip.poses.astype(np.float32))
        assert np.array_equal(found.clip.objects, wanted.clip.objects.astype(np.float32))


def test_a_failed_write_leaves_nothing_and_harms_nothing(tmp_path):
    bad = replace(next(clips()), name="odd", label="c")
    with pytest.raises(MpgcnError, match="clip odd: unknown class 'c'"):
        write_dataset(tmp_path / "d", INFO, [*clips(), bad])
    assert not list(tmp_path.iterdir())
    write_dataset(tmp_path / "d", INFO, clips())
    with pytest.raises(MpgcnError, match="already exists"):
        write_dataset(tmp_path / "d", INFO, clips(2))
    assert len(Dataset(tmp_path / "d")) == 6


def test_a_damaged_store_is_explained(tmp_path):
    path = write_dataset(tmp_path / "d", INFO, clips()).path
    (path / "poses.bin").write_bytes(b"1234")
    with pytest.raises(MpgcnError, match=r"poses.bin is missing or cut short"):
        Dataset(path)
    (path / "dataset.json").write_text(json.dumps({"format_version": 4}))
    with pytest.raises(MpgcnError, match="upgrade"):
        Dataset(path)
    with pytest.raises(MpgcnError, match="not a dataset"):
        Dataset(tmp_path)


def test_validation_holds_out_whole_sources(tmp_path):
    dataset = write_dataset(tmp_path / "d", INFO, clips(80))
    splits = split_clips(dataset, None)
    train, val = (set(dataset.rows["source"][splits[name]]) for name in ("train", "val"))
    assert len(splits["val"]) == 12 and len(splits["train"]) == 68 and not train & val


def test_clip_files(tmp_path):
    clip = replace(list(clips())[2].clip, skeleton="box")
    save_clip(tmp_path / "a.npz", clip)
    found = read_clip(tmp_path / "a.npz")
    assert (found.frame_size, found.fps, found.skeleton) == ((640, 360), 25.0, "box")
    assert np.array_equal(found.poses, clip.poses)
    np.save(tmp_path / "pickle.npy", np.array([{}]))
    np.savez(tmp_path / "pickle.npz", poses=np.array([{}]))
    np.savez(tmp_path / "typo.npz", poses=clip.poses, object=clip.objects)
    (tmp_path / "cut.npz").write_bytes((tmp_path / "a.npz").read_bytes()[:200])
    for name in ("pickle.npy", "pickle.npz", "typo.npz", "cut.npz"):
        with pytest.raises(MpgcnError, match=f"{name}: not a clip file"):
            read_clip(tmp_path / name)


def imported(mpgcn, folder, kind, text):
    inside = (
        "videos/4/annotations.txt" if kind == "volleyball" else "s01s02/03/001/skeleton_pos.txt"
    )
    (folder / inside).parent.mkdir(parents=True)
    (folder / inside).write_bytes(text.encode())
    arguments = ["import", kind, folder, "-o", folder / "out"] + ["--boxes"] * (
        kind == "volleyball"
    )
    return mpgcn(*arguments)


def test_boxes_become_skeletons_from_left_to_right(tmp_path, mpgcn):
    imported(mpgcn, tmp_path, "volleyball", ANNOTATIONS)
    first = Dataset(tmp_path / "out")[0]
    assert (first.name, first.label, first.split) == ("4/100", "r_pass", "test")
    assert first.person_labels == ("standing", "digging")
    assert first.clip.poses[0, 0].tolist() == [[22, 14], [20, 10], [24, 10], [20, 18], [24, 18]]


@pytest.mark.parametrize(
    ("kind", "text", "gap"), [("volleyball", ANNOTATIONS, " "), ("sbu", SBU_ROWS, ",")]
)
@pytest.mark.parametrize(
    "resave",
    [
        lambda text, gap: "\ufeff" + text.replace("\n", "\r\n\r\n"),
        lambda text, gap: gap.join(map(str, range(91))) + "\n" + text,
        lambda text, gap: "Exported 2024\n" + text.upper().replace(gap, "\t"),
        lambda text, gap: text.replace(gap, ";").replace("3.", "3,").replace("4.", "4,") + ";;;\n",
    ],
)
def test_files_as_people_save_them(tmp_path, mpgcn, kind, text, gap, resave):
    imported(mpgcn, tmp_path / "clean", kind, text)
    imported(mpgcn, tmp_path / "saved", kind, resave(text, gap))
    clean, saved = (Dataset(tmp_path / name / "out").fingerprint for name in ("clean", "saved"))
    assert clean == saved


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("volleyball", ANNOTATIONS.replace("l_set", "l_sett"), "line 2: unknown label"),
        ("volleyball", ANNOTATIONS.replace("50 10", "50"), "line 1: expected"),
        ("volleyball", ANNOTATIONS.replace("50", "5o"), "line 1: expected a number"),
        ("sbu", SBU_ROWS.replace("3.05,", ""), "line 1: expected a frame number and 90"),
        ("sbu", SBU_ROWS.replace("3.05", "x"), "line 1: expected a number"),
        ("sbu", SBU_ROWS.replace("4.05", "inf"), "is inf"),
        ("volleyball", "'" + ANNOTATIONS, "line 1: expected"),
        ("sbu", "", "no rows"),
    ],
)
def test_bad_rows_are_named(tmp_path, mpgcn, kind, text, message):
    assert message in imported(mpgcn.fails, tmp_path, kind, text)
    assert not (tmp_path / "out").exists()


def test_the_real_datasets(real_data, tmp_path, mpgcn):
    mpgcn("import", "volleyball", "--boxes", real_data / "volleyball", "-o", tmp_path / "v")
    assert list(map(len, split_clips(Dataset(tmp_path / "v"), None).values())) == [2152, 1341, 1337]
    mpgcn("import", "sbu", real_data / "sbu", "-o", tmp_path / "s")
    sbu = Dataset(tmp_path / "s")
    tested = np.concatenate([split_clips(sbu, fold)["test"] for fold in range(1, 6)])
    assert sorted(tested) == list(range(282))
