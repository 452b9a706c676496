"""Every command is one Python call, with the same names and defaults."""

import inspect
import json
from argparse import SUPPRESS

import pytest

import mpgcn_fast as api
from mpgcn_fast import MpgcnError, Recognizer
from mpgcn_fast.cli.parser import build_parser
from mpgcn_fast.recognition.inputs import InputOptions
from mpgcn_fast.sources.clip_file import save_clip
from tests.jumping import EVENTS, MODEL, assert_events, jumping

(COMMANDS,) = (action.choices for action in build_parser()._actions if action.choices)
OF_PRINTING = {"help", "json", "csv"}


def parameters(function):
    names = set(inspect.signature(function).parameters)
    return names | set(InputOptions.__annotations__) if "options" in names else names


@pytest.mark.parametrize("command", COMMANDS)
def test_each_option_is_a_parameter_whose_default_is_the_functions(command):
    parser = COMMANDS[command]
    options = {action.dest: action.default for action in parser._actions}
    if command == "predict":
        known = parameters(Recognizer.load) | parameters(Recognizer.timeline)
        known |= {"model", "input", "output", "whole", "timeline", "starts"}
    else:
        known = parameters(getattr(api, parser.get_default("command")))
    assert set(options) - OF_PRINTING <= known
    assert set(options.values()) <= {SUPPRESS, None}


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("recordings"), "video,start,end,label,split\n"
    (folder / "in").mkdir()
    for seed, split in enumerate(("train", "train", "test")):
        save_clip(folder / "in" / f"{seed}.npz", jumping(seed))
        rows += "".join(f"{seed},{start},{end},{label},{split}\n" for start, end, label in EVENTS)
    (folder / "labels.csv").write_text(rows)
    return folder


def test_from_pose_files_to_an_export_with_only_progress_printed(
    recordings, tmp_path, mpgcn, capsys
):
    dataset = api.import_dataset(
        "numpy",
        str(recordings / "in"),
        output=str(tmp_path / "data"),
        labels=str(recordings / "labels.csv"),
        skeleton="coco17",
        coordinates="xyc",
        mirror=True,
    )
    assert (len(dataset.as_clips()), dataset.info.mirrored_classes) == (30, ())
    assert capsys.readouterr() == ("", "")
    settings = {"train.validation": False, "network.streams": ["joint", "bone"], "clip.frames": 5}
    run = api.train(dataset.path, output=tmp_path / "run", epochs=2, width="small", set=settings)
    assert api.inspect(run.model).spec.network.streams == ("joint", "bone")
    assert "epoch 2/2" in capsys.readouterr().out
    result = api.evaluate(run.folder, dataset)
    fusion = api.fuse([run.folder, run.model], tmp_path / "both.safetensors")
    exported = api.export(run.folder, output=tmp_path / "model.mpgcn")
    assert (
        api.evaluate(fusion, dataset).mca == api.evaluate(exported.path, dataset).mca == result.mca
    )
    assert capsys.readouterr() == ("", "") and result.scores.clips == 10
    printed = json.loads(mpgcn("eval", run.folder, dataset.path, "--json"))
    assert printed == json.loads(json.dumps(result.as_dict()))


def test_a_timeline_yields_what_predict_prints(recordings, mpgcn):
    path, recognizer = recordings / "in" / "2.npz", Recognizer.load(MODEL)
    timeline = recognizer.timeline(path)
    events = [next(timeline)]
    assert timeline.frames < 70  # it has not read the rest yet
    events += timeline
    assert_events(events)
    printed = json.loads(mpgcn("predict", MODEL, path, "--timeline", "--json"))["events"]
    told = [
        {key: getattr(event, key) for key in ("start", "end", "label", "score")} for event in events
    ]
    assert printed == [pytest.approx(each, abs=1e-3) for each in told]
    assert recognizer.predict(path) == recognizer.predict(jumping(2))
    scored = api.evaluate(MODEL, path, labels=recordings / "labels.csv")
    assert (scored.precision, scored.recall, scored.total.labelled) == (1, 1, 3)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("predict {model} {clip} --threshold 0.9", "--threshold is for a timeline"),
        ("predict {model} {clip} --pose a.pt", "--pose is for video"),
        ("predict {model} {clip} --clip a", "--clip picks a clip of a dataset"),
        ("predict {model} {clip} --frame-size big", "write --frame-size as 1280x720"),
        ("eval {model} {dataset} --threshold 0.9", "--threshold is for a recording"),
        ("eval {model} {dataset} --fps 10", "--fps is for a recording"),
        ("eval {model} {clip} --labels a.csv --split val", "--split is for a dataset"),
        ("export {model} -o {new}.onnx --batch 4", "--batch is only for a TensorRT"),
        ("inspect {model} --people 3", "--people is for a dataset"),
        ("import people {dataset} -o {new} --fps 10", "--fps is only for"),
    ],
)
def test_an_option_that_cannot_apply_is_an_error(
    mpgcn, recordings, rallies, tmp_path, words, message
):
    paths = {"model": MODEL, "clip": recordings / "in" / "0.npz", "dataset": rallies.path}
    assert message in mpgcn.fails(
        *(word.format(new=tmp_path / "new", **paths) for word in words.split())
    )


def test_a_misspelt_option_is_named():
    with pytest.raises(MpgcnError, match="unknown option 'fsp'; did you mean 'fps'"):
        Recognizer.load(MODEL).timeline(jumping(), fsp=10)
