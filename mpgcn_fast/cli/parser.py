"""Every command's options. Each has the name of a parameter of the command's function."""

from argparse import SUPPRESS, ArgumentParser
from pathlib import Path

from mpgcn_fast.cli import options
from mpgcn_fast.version import __version__

_PRESET_HELP = "nba, volleyball, volleyball-weak, kinetics or volleyball-baseline"
_INPUT_HELP = "a clip, a dataset, a pose file, a video, a camera's number or a stream's address"
_FORMATS = (
    *("sbu", "volleyball", "nba", "pyskl", "kinetics", "mpgcn", "people"),
    *("openpose", "alphapose", "mmpose", "ultralytics", "mediapipe", "deeplabcut", "sleap"),
    *("csv", "parquet", "numpy"),
)


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "mpgcn", description="Group activity recognition from skeletons and the ball."
    )
    parser.add_argument("--version", action="version", version=f"mpgcn-fast {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command, summary, add_options in (
        ("demo", "demo", "simulate rallies and matches, train, predict and draw", _demo),
        ("import", "import_dataset", "make a dataset from pose files or a published one", _import),
        ("extract", "extract", "make a dataset from labelled videos", _extract),
        ("inspect", "inspect", "describe a dataset or a model", _inspect),
        ("train", "train", "train a model on a dataset", _train),
        ("eval", "evaluate", "score a model on a dataset or a labelled video", _eval),
        ("predict", "predict", "say what happens in a clip, or when in a video", _predict),
        ("explain", "explain", "draw why a model decided as it did", _explain),
        ("fuse", "fuse", "join models into one that weighs their logits", _fuse),
        ("reproduce", "reproduce", "train the rows of a table of the papers", _reproduce),
        ("convert", "convert", "make a model from a checkpoint of the authors'", _convert),
        ("export", "export", "write a checked .onnx, .engine or .mpgcn", _export),
        ("bench", "bench", "time a model on this machine", _bench),
        ("doctor", "doctor", "say what was built and how to mend the rest", lambda _: None),
    ):
        sub = commands.add_parser(
            name, help=summary, description=summary, argument_default=SUPPRESS
        )
        sub.set_defaults(command=command)
        add_options(sub)
    return parser


def _demo(sub: ArgumentParser) -> None:
    sub.add_argument("-o", "--output", type=Path, help="a new folder (default: mpgcn-demo)")
    sub.add_argument("--epochs", type=int, help="for the model of clips (default: 10)")


def _import(sub: ArgumentParser) -> None:
    sub.add_argument(
        "format", type=str.lower, choices=_FORMATS, metavar="FORMAT", help=", ".join(_FORMATS)
    )
    sub.add_argument("source", type=Path, metavar="SOURCE")
    options.add_dataset_options(sub)
    sub.add_argument("--boxes", action="store_true", help="volleyball: players' key-frame boxes")
    sub.add_argument("--tracks", action="store_true", help="volleyball: players' box tracks")
    sub.add_argument("--protocol", help="pyskl: which splits, such as xsub")
    sub.add_argument(
        "--classes", type=Path, metavar="FILE", help="names for numbered classes, one a line"
    )
    sub.add_argument(
        "--coordinates", type=str.lower, choices=("xyc", "xyz"), help="numpy: three channels"
    )
    sub.add_argument(
        "--fact",
        action="append",
        metavar="COLUMN",
        help="tables: something fixed about each person (team, side, role and position are found)",
    )
    options.add_source_options(sub)


def _extract(sub: ArgumentParser) -> None:
    sub.add_argument(
        "videos",
        type=Path,
        metavar="VIDEOS",
        help="a video, or a folder of videos or frame folders",
    )
    options.add_dataset_options(sub)
    sub.add_argument("--device", help=options.DEVICE_HELP)
    sub.add_argument(
        "--detections",
        type=Path,
        metavar="FOLDER",
        help="where they are kept (default: mpgcn-detections, beside DATASET)",
    )
    options.add_source_options(sub, files=False)
    options.add_detector_options(sub)


def _inspect(sub: ArgumentParser) -> None:
    sub.add_argument("path", type=Path, metavar="DATASET|MODEL")
    sub.add_argument("-o", "--sheet", type=Path, metavar="PICTURE", help="draw a contact sheet")
    sub.add_argument("--people", type=int, help="slots to count drops for (default: training's)")
    sub.add_argument(
        "--reassignment", choices=("tracks", "paper", "confidence"), help="default: tracks"
    )


def _train(sub: ArgumentParser) -> None:
    sub.add_argument("dataset", type=Path)
    sub.add_argument("-o", "--output", type=Path, required=True, metavar="RUN")
    sub.add_argument("--preset", help=f"a paper's network and recipe: girn, {_PRESET_HELP}")
    sub.add_argument("--config", type=Path, metavar="FILE", help="settings, as in RUN/config.yaml")
    sub.add_argument(
        "--model",
        type=str.lower,
        choices=("continuous", "mpgcn", "girn"),
        help="default: continuous for recordings, mpgcn for clips",
    )
    sub.add_argument(
        "--width",
        type=str.lower,
        choices=("small", "medium", "full"),
        help="default: by the dataset's size",
    )
    sub.add_argument(
        "--fold",
        type=options.fold,
        help="the fold to leave for testing (default: the first), or all",
    )
    sub.add_argument("--seed", type=int)
    sub.add_argument("--init", type=Path, metavar="MODEL", help="fine-tune from this model")
    sub.add_argument("--resume", action="store_true", help="go on from the run's checkpoint")
    _add_settings(sub)


def _add_settings(sub: ArgumentParser) -> None:
    sub.add_argument(
        "--set", action="append", metavar="KEY=VALUE", help="such as network.links=full"
    )
    sub.add_argument("--epochs", type=int)
    sub.add_argument("--device", help=options.DEVICE_HELP)


def _eval(sub: ArgumentParser) -> None:
    sub.add_argument("models", type=Path, nargs="+", metavar="MODEL", help="several are fused")
    sub.add_argument("input", metavar="DATASET", help="or, with --labels, a video or a pose file")
    sub.add_argument(
        "--split", type=str.lower, choices=("train", "val", "test"), help="default: test"
    )
    sub.add_argument("--fold", type=int, help="default: the fold that the model was trained for")
    sub.add_argument(
        "--scores",
        type=Path,
        action="append",
        metavar="CSV",
        help="fuse another model's scores",
    )
    sub.add_argument(
        "--weights", type=float, nargs="+", metavar="W", help="for each model, then each --scores"
    )
    sub.add_argument("--save-scores", type=Path, metavar="CSV", help="write each clip's logits")
    sub.add_argument("--confusion", type=Path, metavar="PICTURE", help="draw the confusion matrix")
    sub.add_argument("--tsne", type=Path, metavar="PICTURE", help="draw a t-SNE of the embeddings")
    sub.add_argument("--labels", type=Path, metavar="CSV", help="score a timeline against these")
    sub.add_argument(
        "--overlap",
        type=float,
        help="the least that matches an event to a span (default: 0.3)",
    )
    sub.add_argument(
        "--tolerance",
        type=float,
        metavar="SECONDS",
        help="the most between an event and an instant (default: 0.5)",
    )
    sub.add_argument(
        "--timeline", action="store_true", help="score a clip model's events on whole recordings"
    )
    options.add_engine_options(sub)
    options.add_timeline_options(sub)
    options.add_input_options(sub)


def _predict(sub: ArgumentParser) -> None:
    sub.add_argument("model", type=Path, metavar="MODEL")
    sub.add_argument("input", metavar="INPUT", help=_INPUT_HELP)
    sub.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="write a .csv or .json, not the screen"
    )
    sub.add_argument("--csv", action="store_true", help="print the result as CSV")
    sub.add_argument("--render", type=Path, metavar="VIDEO", help="draw it all on an .mp4")
    extent = sub.add_mutually_exclusive_group()
    extent.add_argument("--whole", action="store_true", help="give one label for a whole recording")
    extent.add_argument(
        "--timeline", action="store_true", help="give the events of a clip file too"
    )
    sub.add_argument("--starts", action="store_true", help="also write a row when an event starts")
    options.add_engine_options(sub)
    options.add_timeline_options(sub)
    options.add_input_options(sub)


def _explain(sub: ArgumentParser) -> None:
    sub.add_argument("model", type=Path, metavar="MODEL")
    sub.add_argument("input", metavar="INPUT", help="a clip, a dataset, a pose file or a video")
    sub.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="FILE",
        help=".png, .pdf or .svg; .gif to animate",
    )
    sub.add_argument("--label", help="the class to explain (default: the one predicted)")
    sub.add_argument(
        "--at",
        type=float,
        metavar="SECONDS",
        help="continuous: the moment to explain (default: that of the strongest event)",
    )
    sub.add_argument("--device", help=f"of the detectors: {options.DEVICE_HELP}")
    options.add_input_options(sub)


def _fuse(sub: ArgumentParser) -> None:
    sub.add_argument("models", type=Path, nargs="+", metavar="MODEL")
    sub.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL")
    sub.add_argument("--weights", type=float, nargs="+", metavar="W", help="default: 1 for each")


def _reproduce(sub: ArgumentParser) -> None:
    sub.add_argument(
        "table", type=str.lower, metavar="TABLE", help="1 to 6 or 8 to 13 of MP-GCN's, or girn"
    )
    sub.add_argument("dataset", type=Path, metavar="DATASET")
    sub.add_argument(
        "-o", "--output", type=Path, metavar="FOLDER", help="for the runs (default: in runs/)"
    )
    sub.add_argument(
        "--recipe", choices=("paper", "ours"), help="default: the paper's on the paper's data"
    )
    sub.add_argument("--seeds", type=int, nargs="+", help="default: 0")
    sub.add_argument("--split", choices=("val", "test"), help="default: test")
    _add_settings(sub)


def _convert(sub: ArgumentParser) -> None:
    sub.add_argument("checkpoint", type=Path)
    sub.add_argument("--preset", required=True, help=_PRESET_HELP)
    sub.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL")
    sub.add_argument(
        "--frame-height", type=int, help="of its training videos (default: the preset's)"
    )
    sub.add_argument(
        "--fps", type=float, help="of its training clips, so that video can be resampled"
    )


def _bench(sub: ArgumentParser) -> None:
    sub.add_argument(
        "model", nargs="?", default=None, metavar="MODEL", help="default: an untrained nba model"
    )
    sub.add_argument(
        "--batch", type=int, help="clips, or a continuous model's cameras (default: 1)"
    )
    sub.add_argument("--people", type=int, help="continuous: in each camera (default: 12)")
    options.add_engine_options(sub)


def _export(sub: ArgumentParser) -> None:
    sub.add_argument("model", type=Path, metavar="MODEL")
    sub.add_argument("-o", "--output", type=Path, required=True, metavar="FILE")
    sub.add_argument(
        "--precision",
        type=str.lower,
        choices=("fp32", "fp16"),
        help="default: fp32 for ONNX, fp16 for TensorRT",
    )
    sub.add_argument("--force", action="store_true", help="replace FILE")
    group = sub.add_argument_group("TensorRT")
    group.add_argument("--route", choices=("auto", "plugin", "onnx"), help="default: the faster")
    group.add_argument("--batch", type=int, help="the batch to tune for (default: 1)")
    group.add_argument("--max-batch", type=int, help="default: 16, or 4 cameras")
    group.add_argument(
        "--timing-cache", type=Path, metavar="FILE", help="default: beside the engine"
    )
