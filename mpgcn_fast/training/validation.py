"""Scoring the model in training on the validation clips, each process on its own share."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mpgcn_fast.clips.clip import Floats
from mpgcn_fast.evaluation.scores import Scores, count_confusion
from mpgcn_fast.nn.classifier import Classifier
from mpgcn_fast.nn.storage import to_stored
from mpgcn_fast.recognition.runner import Runner
from mpgcn_fast.training.batches import Batches
from mpgcn_fast.training.cluster import Cluster


def validate(
    model: Classifier, batches: Batches, cluster: Cluster
) -> tuple[float, float, float, int]:
    """The loss, the accuracy, the mean per-class accuracy and the number of clips."""
    classes = model.spec.classes
    logits, labels = logits_and_labels(model, batches, cluster.device)
    loss = F.cross_entropy(logits, labels, reduction="sum").item()
    confusion = count_confusion(labels.numpy(), logits.argmax(1).numpy(), len(classes))
    scores = Scores(classes, cluster.total(torch.from_numpy(confusion)).numpy())
    loss = cluster.total(torch.tensor([loss])).item() / scores.clips
    return loss, scores.mca, scores.mpca, scores.clips


@torch.no_grad()
def logits_and_labels(
    model: Classifier, batches: Batches, device: torch.device
) -> tuple[Tensor, Tensor]:
    score = _scorer(model, device)
    logits, labels = [torch.zeros(0, len(model.spec.classes))], [np.zeros(0, np.int64)]
    for batch in batches.in_order():
        logits.append(score(batch.poses, batch.objects))
        labels.append(batch.labels)
    return torch.cat(logits), torch.from_numpy(np.concatenate(labels))


def _scorer(model: Classifier, device: torch.device) -> Callable[[Floats, Floats], Tensor]:
    """On a CPU the inference engine is many times faster than the modules."""
    if device.type == "cpu" and model.spec.has_plan:
        recognizer = Runner(to_stored(model), "cpu", threads=torch.get_num_threads())
        return lambda *arrays: torch.from_numpy(recognizer.logits(*arrays))
    model.eval()
    return lambda *arrays: model(*(torch.from_numpy(a).to(device) for a in arrays)).cpu()
