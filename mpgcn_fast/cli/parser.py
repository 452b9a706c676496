"""Every command's options."""

import re
from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

from mpgcn_fast import __version__

_PRESET_HELP = "nba, volleyball, volleyball-weak, kinetics or volleyball-baseline"


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "mpgcn", description="Group activity recognition from skeletons and the ball."
    )
    parser.add_argument("--version", action="version", version=f"mpgcn-fast {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, module: str, summary: str) -> ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(module=module)
        return sub

    sub = command("demo", "demo", "simulate rallies, train, evaluate, predict and draw")
    sub.add_argument("-o", "--output", type=Path, help="a new folder (default: mpgcn-demo)")
    sub.add_argument("--epochs", type=int, default=10, help="default: %(default)s")

    sub = command("import", "importing", "make a dataset from another format")
    sub.add_argument("format", type=str.lower, choices=("sbu", "volleyball"))
    sub.add_argument("source", type=Path)
    sub.add_argument("-o", "--output", type=Path, required=True, metavar="DATASET")
    sub.add_argument("--boxes", action="store_true", help="volleyball: players' key-frame boxes")
    sub.add_argument("--fps", type=float, help="the frame rate, which these files do not state")

    sub = command("inspect", "inspecting", "describe a dataset or a model")
    sub.add_argument("path", type=Path, metavar="DATASET|MODEL")

    _add_training_options(command("train", "training", "train a model on a dataset"))

    sub = command("eval", "evaluating", "score a model on a dataset; several models are fused")
    sub.add_argument("models", type=Path, nargs="+", metavar="MODEL")
    sub.add_argument("dataset", type=Path, metavar="DATASET")
    sub.add_argument("--split", type=str.lower, choices=("train", "val", "test"), default="test")
    sub.add_argument("--fold", type=int, help="default: the fold that the model was trained for")
    _add_engine_options(sub)

    sub = command("predict", "predicting", "say what happens in a clip")
    sub.add_argument("model", type=Path, metavar="MODEL")
    sub.add_argument("input", type=Path, metavar="INPUT", help=".npz, .npy, SBU .txt, or a dataset")
    sub.add_argument("--clip", metavar="NAME", help="which clip, where INPUT is a dataset")
    sub.add_argument("--frame-size", type=_frame_size, metavar="WIDTHxHEIGHT")
    _add_engine_options(sub)

    sub = command("convert", "converting", "make a model from a checkpoint of the authors' program")
    sub.add_argument("checkpoint", type=Path)
    sub.add_argument("--preset", required=True, help=_PRESET_HELP)
    sub.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL")
    sub.add_argument(
        "--frame-height", type=int, help="of its training videos (default: the preset's)"
    )

    _add_export_options(command("export", "exporting", "write a checked .onnx, .engine or .mpgcn"))

    sub = command("bench", "benching", "time a model on this machine")
    sub.add_argument(
        "model", type=Path, nargs="?", metavar="MODEL", help="default: an untrained nba model"
    )
    sub.add_argument("--batch", type=int, default=1, help="default: %(default)s")
    _add_engine_options(sub)

    command("doctor", "doctor", "say what was built, what will be used and how to mend the rest")
    return parser


def _add_training_options(sub: ArgumentParser) -> None:
    sub.add_argument("dataset", type=Path)
    sub.add_argument("-o", "--output", type=Path, required=True, metavar="RUN")
    sub.add_argument("--preset", help=f"the paper's network and recipe: {_PRESET_HELP}")
    sub.add_argument("--config", type=Path, metavar="FILE", help="settings, as in RUN/config.yaml")
    sub.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="such as network.links=full"
    )
    sub.add_argument("--model", type=str.lower, choices=("mpgcn", "girn"), help="default: mpgcn")
    sub.add_argument(
        "--width",
        type=str.lower,
        choices=("small", "medium", "full"),
        help="default: by the dataset's size",
    )
    sub.add_argument("--fold", type=int, help="the fold to leave for testing (default: the first)")
    sub.add_argument("--epochs", type=int)
    sub.add_argument("--seed", type=int)
    sub.add_argument("--init", type=Path, metavar="MODEL", help="fine-tune from this model")
    sub.add_argument("--resume", action="store_true", help="go on from the run's checkpoint")
    sub.add_argument("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")


def _add_export_options(sub: ArgumentParser) -> None:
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
    group.add_argument(
        "--route", choices=("auto", "plugin", "onnx"), default="auto", help="default: the faster"
    )
    group.add_argument("--batch", type=int, default=1, help="the batch to tune for (default: 1)")
    group.add_argument("--max-batch", type=int, help="default: 16")
    group.add_argument(
        "--timing-cache", type=Path, metavar="FILE", help="default: beside the engine"
    )


def _add_engine_options(sub: ArgumentParser) -> None:
    sub.add_argument("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")
    sub.add_argument("--precision", help="fp32 (default) or bf16 on a CPU, fp16 on a GPU")
    sub.add_argument("--threads", type=int, help="default: one for each core, up to 16")
    sub.add_argument("--json", action="store_true", help="print the result as JSON")


def _frame_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)\s*[xX×,]\s*(\d+)", text.strip())):
        raise ArgumentTypeError(f"write it as 1280x720, not {text!r}")
    return int(match[1]), int(match[2])
