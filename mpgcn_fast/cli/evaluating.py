import json
from argparse import Namespace

from mpgcn_fast.cli.tables import table
from mpgcn_fast.data.store import Dataset
from mpgcn_fast.recognition.evaluation import Scores, evaluate, fold_to_score
from mpgcn_fast.recognition.recognizer import Recognizer

MOST_CLASSES_SHOWN = 30


def run(arguments: Namespace) -> None:
    dataset, split = Dataset(arguments.dataset), arguments.split
    engine = (arguments.device, arguments.precision, arguments.threads)
    recognizers = [Recognizer.load(path, *engine) for path in arguments.models]
    fold = fold_to_score([each.spec for each in recognizers], dataset, split, arguments.fold)
    scores = evaluate(recognizers, dataset, split, fold)
    backend = recognizers[0].backend
    if arguments.json:
        print(json.dumps(scores.as_dict() | {"split": split, "fold": fold, "backend": backend}))
    else:
        print(f"{scores.clips:,} {split} clips{f' of fold {fold}' if fold else ''} ({backend})")
        print(describe_scores(scores))


def describe_scores(scores: Scores) -> str:
    summary = f"accuracy {scores.mca:.1%}, mean per-class accuracy {scores.mpca:.1%}"
    if len(scores.classes) > MOST_CLASSES_SHOWN:
        return f"{summary}\nThe confusion matrix is too wide to show; --json has it."
    numbers = range(1, len(scores.classes) + 1)
    rows = zip(numbers, scores.classes, scores.confusion, strict=True)
    matrix = [["true \\ predicted", *numbers], *([f"{n} {name}", *row] for n, name, row in rows)]
    return f"{summary}\n\n{table(matrix)}"
