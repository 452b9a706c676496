"""Groups of options that several commands share, and the types of their values."""

import re
from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

DEVICE_HELP = "auto (default), cpu, cuda or cuda:N"


def add_engine_options(sub: ArgumentParser) -> None:
    sub.add_argument("--device", default="auto", help=DEVICE_HELP)
    sub.add_argument("--precision", help="fp32 (default) or bf16 on a CPU, fp16 on a GPU")
    sub.add_argument("--threads", type=int, help="default: one for each core, up to 16")
    sub.add_argument("--json", action="store_true", help="print the result as JSON")


def add_source_options(sub: ArgumentParser, files: bool = True) -> None:
    group = sub.add_argument_group("what the input does not state")
    group.add_argument("--fps", type=float, help="its frame rate")
    group.add_argument("--skeleton", help="coco17, body25, sbu15, box, or a YAML file")
    group.add_argument(
        "--object",
        type=_object,
        action="append",
        default=[],
        metavar="NAME[=CLASS]",
        help="an object, such as ball, and the detector's name for it",
    )
    group.add_argument(
        "--court",
        type=polygon,
        metavar="'X,Y X,Y X,Y ...'",
        help="in pixels; people outside are left out",
    )
    if files:
        group.add_argument("--frame-size", type=_frame_size, metavar="WIDTHxHEIGHT")
        group.add_argument(
            "--object-files",
            type=Path,
            metavar="PATH",
            help="Ultralytics frames that hold the objects",
        )


def add_detector_options(sub: ArgumentParser) -> None:
    group = sub.add_argument_group("detectors, for video (.pt, .engine or .onnx)")
    group.add_argument("--pose", metavar="WEIGHTS", help="default: the model's, or yolo11s-pose.pt")
    group.add_argument(
        "--detector", action="append", metavar="WEIGHTS", help="for the objects; may be repeated"
    )
    group.add_argument("--image-size", type=int, help="default: the model's, or 640")
    group.add_argument("--confidence", type=float, help="default: the model's, or 0.1")


def add_input_options(sub: ArgumentParser) -> None:
    sub.add_argument("--clip", metavar="NAME", help="which clip, where INPUT is a dataset")
    add_source_options(sub)
    add_detector_options(sub)


def add_timeline_options(sub: ArgumentParser) -> None:
    group = sub.add_argument_group("timeline")
    group.add_argument(
        "--window", type=int, metavar="FRAMES", help="default: as long as a training clip"
    )
    group.add_argument("--hop", type=int, metavar="FRAMES", help="default: an eighth of the window")
    group.add_argument(
        "--threshold", type=float, default=0.5, help="the least score of an event (default: 0.5)"
    )


def add_dataset_options(sub: ArgumentParser) -> None:
    sub.add_argument("-o", "--output", type=Path, required=True, metavar="DATASET")
    sub.add_argument(
        "--labels", type=Path, metavar="CSV", help="video,start,end,label (default: class folders)"
    )
    sub.add_argument(
        "--mirror",
        type=_pair,
        nargs="*",
        metavar="A:B",
        help="allow mirroring in training, and name any classes that swap",
    )


def fold(text: str) -> int | str:
    return "all" if text.lower() == "all" else int(text)


def _frame_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)\s*[xX×,]\s*(\d+)", text.strip())):
        raise ArgumentTypeError(f"write it as 1280x720, not {text!r}")
    return int(match[1]), int(match[2])


def _object(text: str) -> tuple[str, str]:
    name, _, wanted = (part.strip() for part in text.partition("="))
    if not name:
        raise ArgumentTypeError(f"write it as ball or ball=Basketball, not {text!r}")
    return name.lower(), wanted or name


def _pair(text: str) -> tuple[str, str]:
    first, colon, second = text.partition(":")
    if not colon:
        raise ArgumentTypeError(f"write it as left_spike:right_spike, not {text!r}")
    return first, second


def polygon(text: str) -> list[tuple[float, float]]:
    values = [float(value) for value in re.findall(r"-?\d+\.?\d*", text)]
    if len(values) < 6 or len(values) % 2 or max(values) <= 1:
        raise ArgumentTypeError("give three or more corners in pixels, as '0,300 1280,300 640,720'")
    return list(zip(values[::2], values[1::2], strict=True))
