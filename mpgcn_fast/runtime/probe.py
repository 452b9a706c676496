"""The clip with which a GPU engine proves itself."""

import numpy as np

from mpgcn_fast.data.clip import Floats
from mpgcn_fast.runtime.folding import Folder
from mpgcn_fast.runtime.model_file import StoredModel

PROBE_TOLERANCE = 2e-2  # fp16 rounding alone moves logits by about a thousandth


def probe_error(logits: Floats, wanted: Floats) -> float:
    """The worst clip's relative error. Logits all near zero are held to an absolute one."""
    sizes = np.maximum(np.linalg.norm(wanted, axis=1), 1)
    return float((np.linalg.norm(logits - wanted, axis=1) / sizes).max())


def probe_clip(model: StoredModel, seed: int = 0) -> tuple[Floats, Floats]:
    """A batch of one clip, drawn to match the input norms' statistics.

    So it has the units of the training data, and overflows fp16 no sooner than that would, yet no
    training clip has to be stored in the model.
    """
    spec, folder = model.spec, Folder(model)
    channels = spec.layout.channels

    def statistic(name: str, *streams: str) -> Floats | None:
        for branch, stream in enumerate(spec.network.streams):
            if stream in streams:
                return folder.tensor(f"input_norms.{branch}.{name}", 2 * channels)[:channels]
        return None

    random = np.random.RandomState(seed)
    points = np.zeros((1, spec.clip.frames, spec.clip.people, len(spec.layout.points), channels))
    if (mean := statistic("running_mean", "joint")) is not None:
        points += mean
    # Where each person stands, each point's place on them, and its movement.
    for streams, axes in (
        (["joint"], [2]),
        (["bone"], [2, 3]),
        (["joint-motion", "bone-motion"], [1, 2, 3]),
    ):
        if (variance := statistic("running_var", *streams)) is not None:
            shape = [size if axis in (*axes, 4) else 1 for axis, size in enumerate(points.shape)]
            points += np.sqrt(variance / 2) * random.standard_normal(shape)
    joints = len(spec.layout.skeleton.joints)
    poses, objects = points[:, :, :, :joints], points[:, :, 0, joints:]
    return np.array(poses, np.float32, order="C"), np.array(objects, np.float32, order="C")
