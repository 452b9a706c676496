"""What a continuous model's training minimises."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mpgcn_fast.nn.continuous import ContinuousMPGCN
from mpgcn_fast.training.chunks import count_views

DROPOUT = 0.2  # before the classifier


class StepObjective(nn.Module):
    """Takes a ChunkBatch, and gives the cross-entropy of each step, summed over the classes.

    A mirror image may change what a label means, as with a goal at the left end. So each mirrored
    view adds a classifier of its own to the model's, and the model never learns a wrong label.
    """

    def __init__(self, model: ContinuousMPGCN, person_loss: float) -> None:
        super().__init__()
        self.model, self.person_loss = model, person_loss
        mirrors = count_views(model.spec) - 1
        self.mirror_heads = nn.Parameter(torch.zeros(mirrors, *model.classifier.weight.shape))

    def forward(self, *tensors: Tensor) -> tuple[Tensor, Tensor]:
        poses, objects, facts, views, targets, weights, person_targets, person_weights = tensors
        features = self.model.features(poses, objects, facts)
        features = features._replace(scene=F.dropout(features.scene, DROPOUT, self.training))
        group, people = self.model.classify(features)
        own_heads = F.pad(self.mirror_heads, (0, 0, 0, 0, 1, 0)).index_select(0, views)
        group = group + features.scene @ own_heads.transpose(1, 2)
        total = _cross_entropy(group, targets, weights[..., None])
        if people is not None:
            total = total + self.person_loss * _cross_entropy(
                people, person_targets, person_weights
            )
        return total / weights.sum().clamp(min=1), total.new_zeros(())


def _cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits.float(), targets, weights, reduction="sum")
