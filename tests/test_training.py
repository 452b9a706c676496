import csv
import resource
import signal
import subprocess
import sys
import time
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import yaml

from mpgcn_fast import Clip
from mpgcn_fast.data import DatasetInfo, LabelledClip, Layout, simulate, write_dataset
from mpgcn_fast.data.splits import split_clips
from mpgcn_fast.model.model_file import read_model
from mpgcn_fast.nn import device
from mpgcn_fast.training.batches import Batches
from mpgcn_fast.training.checkpoint import read_checkpoint
from mpgcn_fast.training.config import Augmentation, Recipe
from mpgcn_fast.training.defaults import our_defaults
from mpgcn_fast.training.step import learning_rate
from tests.builds import ROOT, run, succeed
from tests.conftest import TINY, need_gpu

TRAIN = [sys.executable, ROOT / "tools" / "train.py"]
EVERY_EPOCH = ["--set=train.checkpoint_seconds=0", *TINY]


def same_weights(*runs):
    first, second = (read_model(folder).weights for folder in runs)
    return all(np.array_equal(first[name], second[name]) for name in first)


def metrics(folder):
    return list(csv.DictReader((folder / "metrics.csv").read_text().splitlines()))


def kill_when(command, condition):
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        while not condition():
            assert process.poll() is None
            time.sleep(0.0005)
        process.send_signal(
            signal.SIGTERM if "torch.distributed.run" in command else signal.SIGKILL
        )


def test_a_run_leaves_its_records(trained):
    names = {
        "model.safetensors",
        "checkpoint.safetensors",
        "config.yaml",
        "metrics.csv",
        "curves.png",
    }
    assert {file.name for file in trained.iterdir()} == names | {"tensorboard"}
    assert [int(row["epoch"]) for row in metrics(trained)] == list(range(1, 13))
    assert float(metrics(trained)[-1]["val_mca"]) > 0.85


def test_training_never_reads_the_test_clips(mpgcn, rallies, tmp_path):
    def relabel(clip):
        if clip.split != "test":
            return clip
        return replace(clip, label="left_set", clip=replace(clip.clip, poses=clip.clip.poses * 2))

    other = write_dataset(tmp_path / "other", simulate.INFO, map(relabel, rallies))
    for name, dataset in (("a", rallies), ("b", other)):
        mpgcn("train", dataset.path, "-o", tmp_path / name, "--epochs=2", *TINY)
    assert same_weights(tmp_path / "a", tmp_path / "b")


@pytest.mark.parametrize("optimizer", [pytest.param("adamw", marks=pytest.mark.slow), "sgd"])
def test_a_killed_run_resumes_to_the_same_bits(rallies, tmp_path, optimizer):
    options = [rallies.path, "--epochs=5", f"--set=train.optimizer={optimizer}", *EVERY_EPOCH]
    succeed(*TRAIN, *options, "-o", tmp_path / "whole")
    killed = tmp_path / "killed"
    command = [*TRAIN, *options, "-o", killed, "--resume"]

    def saving():
        return any(killed.glob(".checkpoint*"))

    kill_when(command, saving)  # its very first checkpoint
    kill_when(
        command,
        lambda: (killed / "metrics.csv").exists() and len(metrics(killed)) >= 2 and saving(),
    )
    kill_when(command, lambda: len(metrics(killed)) >= 3 and not saving())
    assert not (killed / "model.safetensors").exists()
    succeed(*command)
    assert same_weights(tmp_path / "whole", killed)
    assert len(metrics(killed)) == 5 and not saving()


def test_a_full_disk_leaves_the_last_checkpoint_whole(rallies, trained, tmp_path):
    # Enough for the first checkpoint, and too little once it has the optimizer's state.
    room = (trained / "model.safetensors").stat().st_size * 5 // 4
    command = [*TRAIN, rallies.path, "-o", tmp_path / "run", "--epochs=2", *EVERY_EPOCH]
    result = run(
        *command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    )
    assert result.returncode == 1 and "checkpoint.safetensors" in result.stderr.splitlines()[-1]
    assert read_checkpoint(tmp_path / "run").progress.history == ()
    assert "wrote" in succeed(*command, "--resume")


@pytest.mark.extended
def test_two_processes_train_validate_and_resume(rallies, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    command = [
        *torchrun,
        "--local-addr=127.0.0.1",
        TRAIN[1],
        rallies.path,
        "--epochs=6",
        *EVERY_EPOCH,
    ]
    assert "on 2 x cpu" in succeed(*command, "-o", tmp_path / "whole")
    held_out = len(split_clips(rallies, None)["val"])
    assert held_out % 2 == 1
    assert {row["val_clips"] for row in metrics(tmp_path / "whole")} == {str(held_out)}
    killed = tmp_path / "killed"
    kill_when(
        [*command, "-o", killed],
        lambda: (killed / "metrics.csv").exists() and len(metrics(killed)) >= 2,
    )
    assert "from epoch" in succeed(*command, "-o", killed, "--resume")
    assert same_weights(tmp_path / "whole", killed)


def test_nan_stops_the_run_and_spares_the_checkpoint(mpgcn, rallies, tmp_path):
    wild = ["--set=train.learning_rate=1e12", "--set=train.optimizer=sgd"]
    assert "NaN" in mpgcn.fails("train", rallies.path, "-o", tmp_path / "r", *wild, *EVERY_EPOCH)
    assert all(np.isfinite(t).all() for t in read_checkpoint(tmp_path / "r").tensors.values())
    assert not (tmp_path / "r" / "model.safetensors").exists()


def test_an_existing_run_is_safe(mpgcn, rallies, trained, tmp_path):
    before = (trained / "model.safetensors").read_bytes()
    command = ["train", rallies.path, "-o", trained]
    assert "--resume" in mpgcn.fails(*command)
    assert "cannot change train.epochs" in mpgcn.fails(*command, "--resume", "--epochs=99")
    (tmp_path / "notes.txt").touch()
    assert "already exists" in mpgcn.fails("train", rallies.path, "-o", tmp_path, "--resume")
    assert (trained / "model.safetensors").read_bytes() == before


def test_settings_come_from_a_file_and_then_the_command_line(mpgcn, rallies, trained, tmp_path):
    file = tmp_path / "settings.yaml"
    file.write_text("train:\n  epochs: 9\n  learning_rate: 1e-3\n  class_weights: yes\n")
    command = ["train", rallies.path, "--config", file, *TINY, "-o"]
    mpgcn(*command, tmp_path / "r", "--epochs=1")
    used = yaml.safe_load((tmp_path / "r" / "config.yaml").read_text())["train"]
    assert (used["epochs"], used["learning_rate"], used["class_weights"]) == (1, 0.001, True)
    command.append(tmp_path / "never")
    assert "did you mean 'train.epochs'" in mpgcn.fails(*command, "--set=train.epocs=3")
    assert "did you mean 'linear'" in mpgcn.fails(*command, "--set=network.links=liner")
    assert "must be a whole number" in mpgcn.fails(*command, "--set=train.epochs=many")
    assert "cuda:99 is not there" in mpgcn.fails(*command, "--device=cuda:99")
    file.write_text("train:\n  learning_rte: 1\n")
    assert "settings.yaml: unknown setting 'train.learning_rte'" in mpgcn.fails(*command)
    assert not (tmp_path / "never").exists()


def test_a_preset_keeps_the_papers_recipe(mpgcn, rallies, tmp_path):
    command = ["train", rallies.path, "-o", tmp_path / "r", "--preset=volleyball", "--epochs=1"]
    assert "at least 20 frames, got 12" in mpgcn.fails(*command)
    mpgcn(*command, *TINY, "--set=clip.people=4")
    saved = read_checkpoint(tmp_path / "r").progress
    assert (saved.config.train, saved.config.augment) == (Recipe(epochs=1), Augmentation())
    assert (saved.spec.origin.preset, saved.spec.network.scaling) == ("volleyball", "pixels")
    rates = [learning_rate(Recipe(), epoch / 65) for epoch in (0, 2.5, 5, 35, 65)]
    assert rates == pytest.approx([0, 0.05, 0.1, 0.05, 0])


def test_fine_tuning_on_other_classes(mpgcn, rallies, trained, tmp_path):
    info = replace(simulate.INFO, classes=("other", "left_spike"), mirrored_classes=None)
    clips = (replace(c, label=c.label if c.label == "left_spike" else "other") for c in rallies)
    dataset = write_dataset(tmp_path / "d", info, clips).path
    frozen = ["--epochs=1", "--set=train.learning_rate=0", "--set=train.calibrate=false"]
    mpgcn("train", dataset, "-o", tmp_path / "r", "--init", trained, *frozen)
    old, new = read_model(trained).weights, read_model(tmp_path / "r").weights
    assert np.array_equal(
        old["main.1.spatial.project.weight"], new["main.1.spatial.project.weight"]
    )
    assert np.array_equal(old["classifier.weight"][4], new["classifier.weight"][1])
    assert "how its labels mirror" in mpgcn.fails(
        "train", dataset, "-o", tmp_path / "m", "--set=augment.mirror=true"
    )


def test_a_gpu_that_torch_cannot_use_is_mentioned(monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 0)
    monkeypatch.setattr(device, "driver_gpus", lambda: 1)
    with pytest.warns(UserWarning, match="CUDA build of torch"):
        assert device.choose_device("auto").type == "cpu"


def augmented(dataset, **settings):
    """One clip, sixteen times over: plain, and augmented."""
    clips = np.zeros(16, np.intp)
    config = our_defaults(dataset, clips)
    config = replace(
        config,
        clip=replace(config.clip, slots="given", centre=None, mend=False),
        augment=Augmentation(**settings),
    )
    batches = Batches(dataset, clips, config)
    return next(batches.in_order()), next(batches.shuffled(1))


def test_mirroring_swaps_sides_joints_and_labels(rallies):
    plain, batch = augmented(rallies, mirror=True)
    flipped = batch.labels != plain.labels
    assert 0 < flipped.sum() < 16
    assert {rallies.info.classes[label] for label in batch.labels} == {"left_pass", "right_pass"}
    wanted = plain.poses[0][:, :, rallies.info.layout.mirrored_joints]
    wanted[..., 0] = np.where(wanted[..., 0] != 0, 1280 - wanted[..., 0], 0)
    np.testing.assert_allclose(batch.poses[flipped][0], wanted, atol=1e-3)
    np.testing.assert_allclose(batch.poses[~flipped][0], plain.poses[0])
    assert (batch.objects[flipped][0] + plain.objects[0])[..., 0].max() == pytest.approx(1280)


def test_the_other_augmentations(rallies):
    plain, moved = augmented(rallies, scale=0.2, shift=0.2)
    assert np.array_equal(moved.poses == 0, plain.poses == 0) and not np.allclose(
        moved.poses, plain.poses
    )
    shuffled = augmented(rallies, shuffle_slots=1)[1].poses
    assert (
        np.array_equal(np.sort(shuffled, 2), np.sort(plain.poses, 2))
        and (shuffled != plain.poses).any()
    )
    dropped = augmented(rallies, drop_joints=0.25)[1].poses
    assert (dropped[plain.poses != 0] == 0).mean() == pytest.approx(0.25, abs=0.02)
    cropped = augmented(rallies, crop=0.6)[1].poses
    assert np.isin(cropped, plain.poses).all() and (cropped != plain.poses).any()


def test_the_heap_holds_only_indices_of_a_dataset(tmp_path):
    def peak(count):
        clip = Clip(np.ones((8, 4, 17, 2), np.float32))
        clips = (LabelledClip(str(n), clip, "ab"[n % 2], source=str(n // 50)) for n in range(count))
        dataset = write_dataset(
            tmp_path / str(count), DatasetInfo(Layout.of("coco17"), ("a", "b")), clips
        )
        tracemalloc.start()
        train = split_clips(dataset, None)["train"]
        for _ in Batches(dataset, train, our_defaults(dataset, train)).shuffled(1):
            pass
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert (peak(5500) - peak(500)) / 5000 < 200  # bytes a clip, of its 4,352


@pytest.mark.gpu
def test_a_captured_step_learns_on_a_gpu(mpgcn, rallies, tmp_path):
    need_gpu()
    assert "1 x cuda" in mpgcn(
        "train", rallies.path, "-o", tmp_path / "r", "--epochs=12", *TINY, "--device=cuda"
    )
    assert float(metrics(tmp_path / "r")[-1]["val_mca"]) > 0.85


def test_actions_follow_their_people_through_mirroring_and_shuffling(rallies):
    clips = np.arange(4, 100, 6)  # spikes, in which the one who acts reaches highest
    config = our_defaults(rallies, clips)
    config = replace(config, augment=Augmentation(mirror=True, shuffle_slots=0.5))
    batch = next(Batches(rallies, clips, config).shuffled(1))
    highest = np.where(batch.poses[..., 1] > 0, batch.poses[..., 1], np.inf).min(axis=(1, 3))
    assert np.array_equal(batch.person_labels.argmax(axis=1), highest.argmin(axis=1))
    ordered = next(
        Batches(rallies, clips, replace(config, augment=Augmentation(mirror=True))).shuffled(1)
    )
    assert (np.diff(np.median(ordered.poses[..., 0], axis=(1, 3))) > 0).all()


def test_turning_keeps_distances_and_jitter_keeps_the_missing_missing(rallies):
    plain, turned = augmented(rallies, rotate=30)
    seen = plain.poses[0].any(axis=-1)
    spreads = [clip[seen].var(axis=0).sum() for clip in turned.poses]
    np.testing.assert_allclose(spreads, plain.poses[0][seen].var(axis=0).sum(), rtol=1e-4)
    for changed in (turned, augmented(rallies, jitter=0.1)[1]):
        assert np.array_equal(changed.poses == 0, plain.poses == 0)
        assert not np.allclose(changed.poses, plain.poses)
