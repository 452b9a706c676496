"""What a stage of training minimises."""

from typing import cast

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from mpgcn_fast.data.splits import Indices
from mpgcn_fast.data.store import Dataset
from mpgcn_fast.nn.classifier import Classifier, Logits
from mpgcn_fast.nn.girn.model import GIRN, Heads
from mpgcn_fast.training.config import Recipe


class Loss(nn.Module):
    """The group's cross-entropy, plus the mean of the labelled people's."""

    group_weights: Tensor | None
    person_weights: Tensor | None

    def __init__(
        self, recipe: Recipe, group: Tensor | None = None, person: Tensor | None = None
    ) -> None:
        """`group` and `person` weigh the classes."""
        super().__init__()
        self.recipe = recipe
        self.register_buffer("group_weights", group, persistent=False)
        self.register_buffer("person_weights", person, persistent=False)

    def forward(self, logits: Logits, labels: Tensor, person_labels: Tensor) -> Tensor:
        weights = self.group_weights
        loss = F.cross_entropy(  # a sum, since torch's weighted and smoothed mean waits for the GPU
            logits.group.float(),
            labels,
            weights,
            reduction="sum",
            label_smoothing=self.recipe.label_smoothing,
        ) / (len(labels) if weights is None else weights[labels].sum())
        if logits.people is None:
            return loss
        total = F.cross_entropy(  # a sum, since the mean over no labelled people is NaN
            logits.people.flatten(0, 1).float(),
            person_labels.flatten(),
            self.person_weights,
            ignore_index=-1,
            reduction="sum",
        )
        return loss + self.recipe.person_loss * total / (person_labels >= 0).sum().clamp(min=1)


class Objective(nn.Module):
    """Takes a Batch, and gives the loss and how many clips were right."""

    def __init__(self, model: Classifier, loss: Loss) -> None:
        super().__init__()
        self.model, self.loss = model, loss

    def forward(
        self, poses: Tensor, objects: Tensor, actions: Tensor, labels: Tensor
    ) -> tuple[Tensor, Tensor]:
        logits = self.model.logits(poses, objects)
        return self.loss(logits, labels, actions), (logits.group.argmax(1) == labels).sum()


class SoloObjective(nn.Module):
    """GIRN's first stage. Each relation type has upper layers of its own, which are then dropped.

    The types share no weights, so the sum of their losses trains each as if it were alone.
    """

    def __init__(self, classifier: Classifier, loss: Loss) -> None:
        super().__init__()
        model = cast(GIRN, classifier)  # Config allows this stage for no other
        self.relations, self.loss = model.relations, loss
        width = model.spec.network.g_widths[-1]
        self.solo_heads = nn.ModuleList(Heads(model.spec, width) for _ in model.spec.pairs)

    def forward(
        self, poses: Tensor, objects: Tensor, actions: Tensor, labels: Tensor
    ) -> tuple[Tensor, Tensor]:
        parts = self.relations(poses, objects).chunk(len(self.solo_heads), dim=-1)
        logits = [heads(part) for heads, part in zip(self.solo_heads, parts, strict=True)]
        losses = torch.stack([self.loss(each, labels, actions) for each in logits])
        together = torch.stack([each.group for each in logits]).sum(0)
        return losses.sum(), (together.argmax(1) == labels).sum()


def loss_for(recipe: Recipe, dataset: Dataset, clips: Indices) -> Loss:
    info, group, person = dataset.info, None, None
    if recipe.class_weights:
        group = _inverse(np.bincount(dataset.rows["label"][clips], minlength=len(info.classes)))
    if recipe.person_loss and recipe.person_class_weights:
        labels = np.concatenate([dataset.person_labels(index) for index in clips.tolist()])
        person = _inverse(np.bincount(labels[labels >= 0], minlength=len(info.person_classes)))
    return Loss(recipe, group, person)


def _inverse(counts: NDArray[np.int64]) -> Tensor:
    """Weights that make the classes count alike, and average 1 over the examples."""
    share = counts.sum() / max(int(np.count_nonzero(counts)), 1)
    return torch.from_numpy(np.where(counts > 0, share / np.maximum(counts, 1), 1)).float()
