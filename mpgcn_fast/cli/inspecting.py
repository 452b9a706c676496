from argparse import Namespace
from dataclasses import asdict

import numpy as np

from mpgcn_fast.cli.tables import table
from mpgcn_fast.data.splits import folds_of
from mpgcn_fast.data.store import SPLITS, Dataset
from mpgcn_fast.runtime.model_file import StoredModel, read_model


def run(arguments: Namespace) -> None:
    path = arguments.path
    is_dataset = (path / "dataset.json").exists()
    print(describe_dataset(Dataset(path)) if is_dataset else describe_model(read_model(path)))


def describe_dataset(dataset: Dataset) -> str:
    rows, info = dataset.rows, dataset.info
    facts = [("dataset", dataset.path), ("about", info.description), ("layout", info.layout)]
    facts += [("clips", f"{len(dataset):,}")]
    facts += [(name, f"{rows[name].min()} to {rows[name].max()}") for name in ("frames", "people")]
    facts += [("folds", len(folds_of(dataset)) or "none")]
    counts = np.zeros((len(info.classes), len(SPLITS)), int)
    np.add.at(counts, (rows["label"], rows["split"]), 1)
    if counts[:, 1:].any():
        balance = [
            ["class", *SPLITS],
            *([name, *row] for name, row in zip(info.classes, counts, strict=True)),
        ]
    else:
        balance = [["class", "clips"], *map(list, zip(info.classes, counts[:, 0], strict=True))]
    return f"{table(facts, text_columns=2)}\n\n{table(balance)}"


def describe_model(model: StoredModel) -> str:
    spec = model.spec
    facts: list[tuple[str, object]] = [
        ("layout", spec.layout),
        ("classes", ", ".join(spec.classes)),
    ]
    for section in ("clip", "network", "origin"):
        facts += [
            (f"{section}.{key}", value) for key, value in asdict(getattr(spec, section)).items()
        ]
    facts.append(("stored values", f"{sum(tensor.size for tensor in model.weights.values()):,}"))
    return table(facts, text_columns=2)
