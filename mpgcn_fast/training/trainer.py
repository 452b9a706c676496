"""The training loop."""

import math
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from mpgcn_fast.data.store import Dataset
from mpgcn_fast.errors import MpgcnError, concerning
from mpgcn_fast.files import staged
from mpgcn_fast.model import model_file
from mpgcn_fast.nn.fused.kernels import empty_cache
from mpgcn_fast.nn.storage import Module, save
from mpgcn_fast.notes import say
from mpgcn_fast.training.checkpoint import (
    Checkpoint,
    EpochMetrics,
    Progress,
    read_checkpoint,
    write_checkpoint,
)
from mpgcn_fast.training.cluster import Cluster, join_cluster
from mpgcn_fast.training.courses import course_for
from mpgcn_fast.training.run_folder import RunLog, claimed, has_checkpoint
from mpgcn_fast.training.start import Request, kind_to_train, resume_run, start_run
from mpgcn_fast.training.step import Step, resolve_precision
from mpgcn_fast.viz.curves import draw_curves

# Running statistics trail the weights by ten steps, and in a short run those still move them.
SHORT_RUN_STEPS, MOST_NORM_BATCHES = 500, 32


def train_one(dataset: Dataset, run: Path, request: Request) -> Path:
    """Train, and return the path of the model: the weights after the last epoch, never a pick."""
    train_each(dataset, {run: request})
    return run / model_file.FILE_NAME


def train_each(dataset: Dataset, runs: dict[Path, Request]) -> None:
    """One after another, on the first one's device."""
    with join_cluster(next(iter(runs.values())).device) as cluster:
        for run, request in runs.items():
            _train(dataset, run, request, cluster)


def _train(dataset: Dataset, run: Path, request: Request, cluster: Cluster) -> None:
    saved = read_checkpoint(run) if has_checkpoint(run, request.resume) else None
    seeing = cluster.total(torch.tensor([int(saved is not None)])).item()
    if seeing not in (0, cluster.processes):
        raise MpgcnError(f"only some machines see the checkpoint in {run}; use a shared folder")
    if kind_to_train(dataset, request, saved) != "continuous":
        if dataset.info.recordings and cluster.leads and not (saved or request.model):
            say("These options are for a model of clips, so the recordings are cut into clips.")
        dataset = dataset.as_clips()
    model, progress = resume_run(dataset, request, saved) if saved else start_run(dataset, request)
    _Trainer(dataset, run, model.to(cluster.device), progress, cluster).run_all_epochs(saved)


class _Trainer:
    def __init__(
        self, dataset: Dataset, run: Path, model: Module, progress: Progress, cluster: Cluster
    ) -> None:
        self.run, self.model, self.progress, self.cluster = run, model, progress, cluster
        self.recipe = progress.config.train
        self.course = course_for(model, dataset, progress, cluster)
        self.precision = resolve_precision(self.recipe.precision, cluster.device)
        self.saved_epochs, self.saved_at = len(progress.history), time.monotonic()

    def run_all_epochs(self, saved: Checkpoint | None) -> None:
        with ExitStack() as stack:
            stack.callback(empty_cache)
            log = None
            if self.cluster.leads:
                stack.enter_context(claimed(self.run))
                if saved is None:
                    has_checkpoint(self.run, resume=False)  # one may have appeared meanwhile
                    self._checkpoint(None)
                with staged(self.run / "config.yaml", replace=True) as draft:
                    draft.write_text(self.progress.config.to_yaml(), encoding="utf-8")
                log = stack.enter_context(closing(RunLog(self.run, self.saved_epochs)))
                print(self._summary(), flush=True)
            solo, done = self.recipe.solo_epochs, self.saved_epochs
            for epochs in (range(1, solo + 1), range(solo + 1, self.recipe.epochs + 1)):
                if epochs and done < epochs[-1]:
                    self._run_stage(epochs, saved if done >= epochs[0] else None, log)
            self.course.finish()
            if self.cluster.leads:
                save(self.model, self.run / model_file.FILE_NAME)
                draw_curves(
                    [vars(epoch) for epoch in self.progress.history], self.run / "curves.png"
                )
                print(f"wrote {self.run / model_file.FILE_NAME}")
        self.cluster.barrier()

    def _run_stage(self, epochs: range, saved: Checkpoint | None, log: RunLog | None) -> None:
        """Each stage has its own optimizer and schedule."""
        alone = epochs[-1] < self.recipe.epochs
        torch.manual_seed(self.recipe.seed + 1)
        objective = self.course.objective(alone)
        with closing(Step(objective.to(self.cluster.device), self.recipe, self.cluster)) as step:
            if saved:
                saved.restore(step)
            self._run_epochs(step, epochs, log)

    def _run_epochs(self, step: Step, epochs: range, log: RunLog | None) -> None:
        for epoch in range(len(self.progress.history) + 1, epochs.stop):
            history = (*self.progress.history, self._run_epoch(step, epoch, epochs))
            self.progress = replace(self.progress, history=history)
            if log:
                log.record(history)
                if epoch == epochs[-1]:
                    self._checkpoint(None)
                elif time.monotonic() - self.saved_at >= self.recipe.checkpoint_seconds:
                    self._checkpoint(step)
                print(_describe(history[-1], self.recipe.epochs), flush=True)

    def _checkpoint(self, step: Step | None) -> None:
        write_checkpoint(self.run, self.progress, self.model, step)
        self.saved_epochs, self.saved_at = len(self.progress.history), time.monotonic()

    def _run_epoch(self, step: Step, epoch: int, stage: range) -> EpochMetrics:
        start, steps = time.monotonic(), self.course.batches.steps
        # Elsewhere, reading the loss would stall the GPU, or stop one process without the others.
        watch_loss = self.cluster.device.type == "cpu" and self.cluster.processes == 1
        seeds = np.random.SeedSequence([self.recipe.seed, epoch, self.cluster.rank])
        torch.manual_seed(seeds.generate_state(1).item())  # so that dropout resumes too
        step.objective.train()
        step.totals.zero_()
        hidden = None if self.cluster.leads else True
        batches = tqdm(
            self.course.batches.shuffled(epoch),
            f"epoch {epoch}",
            steps,
            leave=False,
            disable=hidden,
        )
        for number, batch in enumerate(batches, (epoch - stage[0]) * steps):
            step(batch, number, steps * len(stage))
            if watch_loss and not step.totals[0].isfinite():
                break
        if epoch == self.recipe.epochs and steps * len(stage) < SHORT_RUN_STEPS:
            step.measure_norms(islice(self.course.batches.shuffled(epoch), MOST_NORM_BATCHES))
        loss, right, clips = self.cluster.total(step.totals).tolist()
        self.cluster.adopt_leaders_statistics(self.model)
        state = torch.cat([tensor.flatten().float() for tensor in self.model.state_dict().values()])
        if not (math.isfinite(loss) and state.isfinite().all()):
            raise MpgcnError(
                f"the loss turned NaN or infinite in epoch {epoch}; the checkpoint of epoch "
                f"{self.saved_epochs} is intact. Start a run with a lower train.learning_rate"
            )
        metrics = EpochMetrics(epoch, 0, loss / clips, right / clips)
        if epoch > self.recipe.solo_epochs:
            with concerning(f"epoch {epoch}'s validation (a lower train.learning_rate may help)"):
                metrics = self.course.validated(metrics)
        return replace(metrics, seconds=time.monotonic() - start)

    def _summary(self) -> str:
        spec = self.progress.spec
        parameters = sum(parameter.numel() for parameter in self.model.parameters())
        fold = f", fold {spec.origin.fold}" if spec.origin.fold else ""
        resumed = f", from epoch {self.saved_epochs + 1}" if self.saved_epochs else ""
        form, data = self.course.describe()
        return (
            f"{spec.layout}, {form}, {len(spec.classes)} classes, {parameters:,} parameters\n"
            f"{data}{fold}; {self.precision} on {self.cluster.processes} x "
            f"{self.cluster.device.type}{resumed}"
        )


def _describe(metrics: EpochMetrics, epochs: int) -> str:
    shares = {
        "accuracy": metrics.train_mca,
        "validation": metrics.val_mca,
        "validation F1": metrics.val_f1,
    }
    scores = "".join(
        f"  {name} {share:6.1%}" for name, share in shares.items() if share is not None
    )
    return (
        f"epoch {metrics.epoch:{len(str(epochs))}}/{epochs}  loss {metrics.train_loss:.3f}"
        f"{scores}  {metrics.seconds:.1f} s"
    )
