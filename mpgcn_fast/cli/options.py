"""Groups of options that several commands share."""

from argparse import ArgumentParser
from pathlib import Path

DEVICE_HELP = "auto (default), cpu, cuda or cuda:N"


def add_engine_options(sub: ArgumentParser) -> None:
    sub.add_argument("--device", help=DEVICE_HELP)
    sub.add_argument("--precision", help="fp32 (default) or bf16 on a CPU, fp16 on a GPU")
    sub.add_argument("--threads", type=int, help="default: one for each core, up to 16")
    sub.add_argument("--json", action="store_true", help="print the result as JSON")


def add_source_options(sub: ArgumentParser, files: bool = True) -> None:
    group = sub.add_argument_group("what the input does not state")
    group.add_argument("--fps", type=float, help="its frame rate")
    group.add_argument("--skeleton", help="coco17, body25, sbu15, box, or a YAML file")
    group.add_argument(
        "--object",
        action="append",
        metavar="NAME[=CLASS]",
        help="an object, such as ball, and the detector's name for it",
    )
    group.add_argument(
        "--court",
        metavar="'X,Y X,Y X,Y ...'",
        help="in pixels; people outside are left out",
    )
    if files:
        group.add_argument("--frame-size", metavar="WIDTHxHEIGHT")
        group.add_argument(
            "--object-files",
            type=Path,
            metavar="PATH",
            help="Ultralytics frames that hold the objects",
        )


def add_detector_options(sub: ArgumentParser) -> None:
    group = sub.add_argument_group(
        "detectors, for video (.pt, .engine, .onnx or MoveNet's .tflite)"
    )
    group.add_argument("--pose", metavar="WEIGHTS", help="default: the model's, or yolo11s-pose.pt")
    group.add_argument(
        "--detector", action="append", metavar="WEIGHTS", help="for the objects; may be repeated"
    )
    group.add_argument("--image-size", type=int, help="default: the model's, or 640 (MoveNet: 448)")
    group.add_argument("--confidence", type=float, help="default: the model's, or 0.1")


def add_input_options(sub: ArgumentParser) -> None:
    sub.add_argument("--clip", metavar="NAME", help="which clip, where INPUT is a dataset")
    add_source_options(sub)
    add_detector_options(sub)
    sub.add_argument(
        "--reconnect",
        type=float,
        metavar="SECONDS",
        help="how long to wait for a live source that is lost (default: 120)",
    )


def add_timeline_options(sub: ArgumentParser) -> None:
    group = sub.add_argument_group("timeline")
    group.add_argument(
        "--window",
        type=int,
        metavar="FRAMES",
        help="for a model of clips (default: as long as a training clip)",
    )
    group.add_argument(
        "--hop",
        type=int,
        metavar="FRAMES",
        help="between answers (default: an eighth of the window, or a continuous model's step)",
    )
    group.add_argument(
        "--threshold",
        type=float,
        help="the least score of an event (default: a continuous model's own, or 0.5)",
    )


def add_dataset_options(sub: ArgumentParser) -> None:
    sub.add_argument("-o", "--output", type=Path, required=True, metavar="DATASET")
    sub.add_argument(
        "--labels",
        type=Path,
        metavar="FILE",
        help="video,start,end,label, or from BORIS or Label Studio (default: class folders)",
    )
    sub.add_argument(
        "--mirror",
        nargs="*",
        metavar="A:B",
        help="allow mirroring in training, and name any classes that swap",
    )


def fold(text: str) -> int | str:
    return "all" if text.lower() == "all" else int(text)
