"""What differs between training on clips and on recordings."""

from dataclasses import replace

import numpy as np
import torch
from torch import nn

from mpgcn_fast.clips.fitting import traits_of
from mpgcn_fast.data.batches import occupied_sample
from mpgcn_fast.data.store import Dataset
from mpgcn_fast.engines.loading import open_model
from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.model.familiar import Familiar
from mpgcn_fast.nn.classifier import Classifier
from mpgcn_fast.nn.continuous import ContinuousMPGCN
from mpgcn_fast.nn.storage import Module, to_stored
from mpgcn_fast.notes import say
from mpgcn_fast.training import thresholds
from mpgcn_fast.training.batches import Batches
from mpgcn_fast.training.calibration import best_factor, scale_logits
from mpgcn_fast.training.checkpoint import EpochMetrics, Progress
from mpgcn_fast.training.chunks import Chunks
from mpgcn_fast.training.cluster import Cluster
from mpgcn_fast.training.objective import Objective, SoloObjective, loss_for
from mpgcn_fast.training.start import run_clips
from mpgcn_fast.training.step_objective import StepObjective
from mpgcn_fast.training.validation import logits_and_labels, validate


class ClipCourse:
    def __init__(
        self, model: Classifier, dataset: Dataset, progress: Progress, cluster: Cluster
    ) -> None:
        self._model, self._cluster = model, cluster
        self.batches, self._validation = (
            Batches(dataset, clips, progress.config, cluster.rank, cluster.processes)
            for clips in run_clips(dataset, progress)
        )
        if not self.batches.steps:
            raise MpgcnError(f"{dataset.path} has fewer training clips than there are processes")
        self._loss = loss_for(progress.config.train, dataset, self.batches.clips)

    def describe(self) -> tuple[str, str]:
        """The model's input, and the data."""
        form, training, validation = self._model.spec.clip, self.batches, self._validation
        return (
            f"{form.frames} frames x {form.people} people",
            f"{len(training.clips):,} training and {len(validation.clips):,} validation clips",
        )

    def objective(self, alone: bool) -> nn.Module:
        return (SoloObjective if alone else Objective)(self._model, self._loss)

    def validated(self, metrics: EpochMetrics) -> EpochMetrics:
        if not len(self._validation.clips):
            return metrics
        loss, mca, mpca, clips = validate(self._model, self._validation, self._cluster)
        return replace(metrics, val_loss=loss, val_mca=mca, val_mpca=mpca, val_clips=clips)

    def finish(self) -> None:
        """Calibrates the scores, and records what the training clips were like."""
        model, dataset, config = self._model, self.batches.dataset, self.batches.config
        if not (config.train.calibrate and self._cluster.leads):
            return
        if len(sample := occupied_sample(dataset, self.batches.clips, config.clip)):
            traits = traits_of(sample, model.spec.layout, config.clip)
            model.spec = replace(model.spec, familiar=Familiar.of(traits))
        if len(self._validation.clips):
            every = Batches(dataset, self._validation.clips, config)
            scale_logits(model, best_factor(*logits_and_labels(model, every, self._cluster.device)))
        else:
            say("There are no validation clips, so the scores are not calibrated.")


class RecordingCourse:
    def __init__(
        self, model: ContinuousMPGCN, dataset: Dataset, progress: Progress, cluster: Cluster
    ) -> None:
        self._model, self._dataset, self._cluster = model, dataset, cluster
        self._person_loss = progress.config.train.person_loss
        training, self._validation = run_clips(dataset, progress)
        on_gpu = cluster.device.type == "cuda"
        self.batches = Chunks(
            dataset, training, model.spec, progress.config, cluster.rank, cluster.processes, on_gpu
        )

    def describe(self) -> tuple[str, str]:
        spec = self._model.spec
        return (
            f"continuous, {spec.rate / spec.network.stride:.3g} scores a second, "
            f"{spec.network.look_ahead:g} s of look-ahead",
            f"{len(self.batches.clips):,} training and {len(self._validation):,} validation "
            "recordings",
        )

    def objective(self, alone: bool) -> nn.Module:
        return StepObjective(self._model, self._person_loss)

    def validated(self, metrics: EpochMetrics) -> EpochMetrics:
        f1 = thresholds.best_mean_f1(self._model.spec, self._count_events())
        return replace(metrics, train_mca=None, val_f1=f1, val_clips=len(self._validation))

    def finish(self) -> None:
        """Chooses the thresholds."""
        counts = self._count_events()
        if counts[..., 0].any():
            self._model.spec = thresholds.with_best_thresholds(self._model.spec, counts)
        elif self._cluster.leads:
            say(
                "There is no validation event to choose thresholds on, so spans have "
                f"{thresholds.SPAN_THRESHOLD} and instants {thresholds.INSTANT_THRESHOLD}. Add "
                "recordings, or give some the split val."
            )

    def _count_events(self) -> thresholds.Counts:
        cluster, stored = self._cluster, to_stored(self._model)
        engine = open_model(stored, "cpu", None, torch.get_num_threads())
        own = self._validation[cluster.rank :: cluster.processes]
        counts = thresholds.count_events(engine, stored.spec, self._dataset, own)
        return cluster.total(torch.from_numpy(counts)).numpy().astype(np.int64)


def course_for(
    model: Module, dataset: Dataset, progress: Progress, cluster: Cluster
) -> ClipCourse | RecordingCourse:
    seen = dataset.seen_as(model.spec.layout)
    if isinstance(model, ContinuousMPGCN):
        return RecordingCourse(model, seen, progress, cluster)
    return ClipCourse(model, seen, progress, cluster)
