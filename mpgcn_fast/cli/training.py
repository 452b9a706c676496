from argparse import Namespace

from mpgcn_fast.data.store import Dataset


def run(arguments: Namespace) -> None:
    dataset = Dataset(arguments.dataset)  # a mistyped path is reported before torch loads

    from mpgcn_fast.train.start import Request
    from mpgcn_fast.train.trainer import train

    shorthands = {name: getattr(arguments, name) for name in ("epochs", "seed")}
    overrides = [f"train.{name}={value}" for name, value in shorthands.items() if value is not None]
    request = Request(
        arguments.preset,
        arguments.config,
        (*arguments.set, *overrides),
        arguments.fold,
        arguments.init,
        arguments.resume,
        arguments.device,
        arguments.model,
        arguments.width,
    )
    train(dataset, arguments.output, request)
