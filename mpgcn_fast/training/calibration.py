"""Temperature scaling (Guo et al., 2017), so that a score of 80% is right four times in five."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mpgcn_fast.nn.classifier import Classifier

FACTORS = np.geomspace(1 / 8, 8, 193)


def best_factor(logits: Tensor, labels: Tensor) -> float:
    """What to multiply the logits by. A few clips that are all right do not prove certainty, so
    one clip's worth of each label is spread over the classes, and the factor leans towards 1.
    """
    doubt = 1 / (len(labels) + 1)
    losses = [
        F.cross_entropy(logits * factor, labels, reduction="sum", label_smoothing=doubt).item()
        for factor in FACTORS.tolist()
    ]
    return float(FACTORS[np.argmin(losses + np.log(FACTORS) ** 2)])


@torch.no_grad()
def scale_logits(model: Classifier, factor: float) -> None:
    """In the classifier's own weights, so every engine and export gives the same scores."""
    layer = model.classifiers()[0]
    assert layer is not None
    for parameter in layer.parameters():
        parameter.mul_(factor)
