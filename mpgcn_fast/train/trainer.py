"""The training loop."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import tqdm

from mpgcn_fast.data.clip import Floats
from mpgcn_fast.data.store import Dataset
from mpgcn_fast.errors import MpgcnError, concerning
from mpgcn_fast.files import staged
from mpgcn_fast.nn.fused.kernels import empty_cache
from mpgcn_fast.nn.mpgcn import MPGCN
from mpgcn_fast.nn.storage import save, to_stored
from mpgcn_fast.runtime import model_file
from mpgcn_fast.runtime.evaluation import Scores, count_confusion
from mpgcn_fast.runtime.recognizer import Recognizer
from mpgcn_fast.train.batches import Batches
from mpgcn_fast.train.checkpoint import EpochMetrics, Progress, read_checkpoint, write_checkpoint
from mpgcn_fast.train.cluster import Cluster, join_cluster
from mpgcn_fast.train.run_folder import RunLog, claimed, has_checkpoint
from mpgcn_fast.train.start import Request, resume_run, run_clips, start_run
from mpgcn_fast.train.step import Step
from mpgcn_fast.viz.curves import draw_curves


def train(dataset: Dataset, run: Path, request: Request) -> Path:
    """Train, and return the path of the model: the weights after the last epoch, never a pick."""
    with join_cluster(request.device) as cluster:
        saved = read_checkpoint(run) if has_checkpoint(run, request.resume) else None
        if cluster.total(torch.tensor([int(saved is not None)])).item() not in (
            0,
            cluster.processes,
        ):
            raise MpgcnError(f"only some machines see the checkpoint in {run}; use a shared folder")
        model, progress = (
            resume_run(dataset, request, saved) if saved else start_run(dataset, request)
        )
        trainer = _Trainer(dataset, run, model.to(cluster.device), progress, cluster)
        if saved:
            saved.restore_optimizer(model, trainer.step.optimizer)
        trainer.run_all_epochs(is_new=saved is None)
        del trainer  # it must not outlive the cluster
    return run / model_file.FILE_NAME


class _Trainer:
    def __init__(
        self, dataset: Dataset, run: Path, model: MPGCN, progress: Progress, cluster: Cluster
    ) -> None:
        self.run, self.model, self.progress, self.cluster = run, model, progress, cluster
        self.recipe = progress.config.train
        self.training, self.validation = (
            Batches(dataset, clips, progress.config, cluster.rank, cluster.processes)
            for clips in run_clips(dataset, progress)
        )
        if not self.training.steps:
            raise MpgcnError(f"{dataset.path} has fewer training clips than there are processes")
        weights = None
        if self.recipe.class_weights:
            labels = dataset.rows["label"][self.training.clips]
            counts = np.bincount(labels, minlength=len(dataset.info.classes))
            weights = torch.from_numpy(counts.mean() / np.maximum(counts, 1)).float()
        self.step = Step(model, self.recipe, weights, cluster)
        self.saved_epochs, self.saved_at = len(progress.history), time.monotonic()

    def run_all_epochs(self, is_new: bool) -> None:
        with ExitStack() as stack:
            stack.callback(empty_cache)
            log = None
            if self.cluster.leads:
                stack.enter_context(claimed(self.run))
                if is_new:
                    self._checkpoint()
                with staged(self.run / "config.yaml") as draft:
                    draft.write_text(self.progress.config.to_yaml())
                log = stack.enter_context(closing(RunLog(self.run, self.saved_epochs)))
                print(self._summary(), flush=True)
            for epoch in range(self.saved_epochs + 1, self.recipe.epochs + 1):
                history = (*self.progress.history, self._run_epoch(epoch))
                self.progress = replace(self.progress, history=history)
                if log:
                    log.record(history)
                    due = time.monotonic() - self.saved_at >= self.recipe.checkpoint_seconds
                    if due or epoch == self.recipe.epochs:
                        self._checkpoint()
                    print(_describe(history[-1], self.recipe.epochs), flush=True)
            if self.cluster.leads:
                save(self.model, self.run / model_file.FILE_NAME)
                draw_curves(
                    [vars(epoch) for epoch in self.progress.history], self.run / "curves.png"
                )
                print(f"wrote {self.run / model_file.FILE_NAME}")
        self.cluster.barrier()

    def _checkpoint(self) -> None:
        write_checkpoint(self.run, self.progress, self.model, self.step.optimizer)
        self.saved_epochs, self.saved_at = len(self.progress.history), time.monotonic()

    def _run_epoch(self, epoch: int) -> EpochMetrics:
        start, steps = time.monotonic(), self.training.steps
        # Elsewhere, reading the loss would stall the GPU, or stop one process without the others.
        watch_loss = self.cluster.device.type == "cpu" and self.cluster.processes == 1
        self.model.train()
        self.step.totals.zero_()
        hidden = None if self.cluster.leads else True
        batches = tqdm(
            self.training.shuffled(epoch), f"epoch {epoch}", steps, leave=False, disable=hidden
        )
        for number, batch in enumerate(batches, (epoch - 1) * steps):
            self.step(batch, number, steps * self.recipe.epochs)
            if watch_loss and not self.step.totals[0].isfinite():
                break
        loss, right, clips = self.cluster.total(self.step.totals).tolist()
        self.cluster.adopt_leaders_statistics(self.model)
        state = torch.cat([tensor.flatten().float() for tensor in self.model.state_dict().values()])
        if not (math.isfinite(loss) and state.isfinite().all()):
            raise MpgcnError(
                f"the loss turned NaN or infinite in epoch {epoch}; the checkpoint of epoch "
                f"{self.saved_epochs} is intact. Start a run with a lower train.learning_rate"
            )
        with concerning(f"epoch {epoch}'s validation (a lower train.learning_rate may help)"):
            validation = self._validate() if len(self.validation.clips) else ()
        return EpochMetrics(
            epoch, time.monotonic() - start, loss / clips, right / clips, *validation
        )

    def _scorer(self) -> Callable[[Floats, Floats], Tensor]:
        """On a CPU the inference engine is many times faster than the modules."""
        device = self.cluster.device
        if device.type == "cpu":
            recognizer = Recognizer(to_stored(self.model), "cpu", threads=torch.get_num_threads())
            return lambda *arrays: torch.from_numpy(recognizer.logits(*arrays))
        self.model.eval()
        return lambda *arrays: self.model(*(torch.from_numpy(a).to(device) for a in arrays)).cpu()

    @torch.no_grad()
    def _validate(self) -> tuple[float, float, float, int]:
        classes, score = self.progress.spec.classes, self._scorer()
        loss, labels, predicted = 0.0, [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        for batch in self.validation.in_order():
            logits = score(batch.poses, batch.objects)
            loss += F.cross_entropy(logits, torch.from_numpy(batch.labels), reduction="sum").item()
            labels.append(batch.labels)
            predicted.append(logits.argmax(1).numpy())
        confusion = count_confusion(np.concatenate(labels), np.concatenate(predicted), len(classes))
        scores = Scores(classes, self.cluster.total(torch.from_numpy(confusion)).numpy())
        loss = self.cluster.total(torch.tensor([loss])).item() / scores.clips
        return loss, scores.mca, scores.mpca, scores.clips

    def _summary(self) -> str:
        spec = self.progress.spec
        parameters = sum(parameter.numel() for parameter in self.model.parameters())
        fold = f", fold {spec.origin.fold}" if spec.origin.fold else ""
        resumed = f", from epoch {self.saved_epochs + 1}" if self.saved_epochs else ""
        return (
            f"{spec.layout}, {spec.clip.frames} frames × {spec.clip.people} people, "
            f"{len(spec.classes)} classes, {parameters:,} parameters\n"
            f"{len(self.training.clips):,} training and {len(self.validation.clips):,} validation "
            f"clips{fold}; {self.step.precision} on {self.cluster.processes} × "
            f"{self.cluster.device.type}{resumed}"
        )


def _describe(metrics: EpochMetrics, epochs: int) -> str:
    validation = "" if metrics.val_mca is None else f"  validation {metrics.val_mca:6.1%}"
    return (
        f"epoch {metrics.epoch:{len(str(epochs))}}/{epochs}  loss {metrics.train_loss:.3f}  "
        f"accuracy {metrics.train_mca:6.1%}{validation}  {metrics.seconds:.1f} s"
    )
