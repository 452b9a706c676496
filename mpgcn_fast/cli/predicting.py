import json
from argparse import Namespace
from dataclasses import asdict, replace

from mpgcn_fast.cli.tables import table
from mpgcn_fast.data.clip import Clip
from mpgcn_fast.data.clip_file import read_clip
from mpgcn_fast.data.store import Dataset
from mpgcn_fast.errors import MpgcnError, concerning
from mpgcn_fast.recognition.recognizer import Prediction, Recognizer
from mpgcn_fast.skeleton import Layout

SCORES_SHOWN = 5


def run(arguments: Namespace) -> None:
    recognizer = Recognizer.load(
        arguments.model, arguments.device, arguments.precision, arguments.threads
    )
    clip = _read_input(arguments, recognizer.spec.layout)
    with concerning(arguments.input):
        prediction = recognizer.predict(
            replace(clip, frame_size=arguments.frame_size or clip.frame_size)
        )
    print(json.dumps(asdict(prediction)) if arguments.json else describe_prediction(prediction))


def describe_prediction(prediction: Prediction) -> str:
    return table(
        [(name, f"{score:.1%}") for name, score in prediction.scores.items()][:SCORES_SHOWN]
    )


def _read_input(arguments: Namespace, layout: Layout) -> Clip:
    if not arguments.input.is_dir():
        if arguments.clip is not None:
            raise MpgcnError(f"--clip picks a clip of a dataset, but {arguments.input} is not one")
        return read_clip(arguments.input)
    dataset = Dataset(arguments.input)
    layout.require_same(dataset.info.layout, str(dataset.path))
    if arguments.clip is None:
        raise MpgcnError(
            f"{dataset.path} is a dataset; name a clip, such as --clip {dataset.name(0)}"
        )
    return dataset.clip(dataset.find(arguments.clip))
