from argparse import Namespace

from tqdm import tqdm

from mpgcn_fast.cli.inspecting import describe_dataset
from mpgcn_fast.data import sbu, volleyball
from mpgcn_fast.data.store import write_dataset
from mpgcn_fast.errors import MpgcnError


def run(arguments: Namespace) -> None:
    if not arguments.source.is_dir():
        raise MpgcnError(f"{arguments.source} is not a folder")
    if arguments.boxes != (arguments.format == "volleyball"):
        raise MpgcnError(
            "volleyball is read from its boxes and needs --boxes; no other format takes it"
        )
    info, read = {
        "sbu": (sbu.INFO, sbu.read_sbu),
        "volleyball": (volleyball.BOXES_INFO, volleyball.read_volleyball_boxes),
    }[arguments.format]
    with tqdm(
        read(arguments.source, arguments.fps), unit=" clips", leave=False, disable=None
    ) as clips:
        dataset = write_dataset(arguments.output, info, clips)
    print(describe_dataset(dataset))
