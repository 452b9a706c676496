"""Small continuous models, and scenes in which people come and go."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch

from mpgcn_fast.clips.fitting import ClipFormat
from mpgcn_fast.engines.engine import Steps
from mpgcn_fast.model.continuous import ContinuousNetwork, ContinuousSpec, Court, EventRule
from mpgcn_fast.nn.layers import set_norm_momentum
from mpgcn_fast.nn.storage import build, from_stored, to_stored
from mpgcn_fast.skeleton import Fact, Layout

SMALL = ContinuousNetwork(
    main_widths=(32, 64), main_dilations=(1, 2), scene_widths=(32, 32), scene_dilations=(1, 3)
)
TEAMS = (Fact("team", ("away", "home")),)


def spec_of(layout, fps, facts=(), court=None, people=12, actors=(), **network):
    scaling = "court" if court else "picture"
    return ContinuousSpec(
        layout,
        ("kick", "rest", "scrum"),
        ClipFormat(48, people, fps=fps),
        replace(SMALL, scaling=scaling, **network),
        (EventRule(True, 0.6, 0.5), EventRule(excludes=("scrum",)), EventRule(excludes=("rest",))),
        facts,
        court,
        person_classes=actors,
        background="background",
    )


SPECS = {
    "points": spec_of(
        Layout.of("point", ["ball"]), 10, TEAMS, Court((300, 200), (300, 200), 20), actors=("kick",)
    ),
    "skeletons": spec_of(
        Layout.of("coco17", ["ball", "net"], "xyc"),
        30,
        actors=("scrum", "kick"),
        branch_widths=(32, 32),
        stride=3,
    ),
    "boxes": spec_of(Layout.of("box"), 20, stride=2, look_ahead=0, branch_widths=(32,)),
    "3d": spec_of(
        Layout.of("sbu15", [], "xyz"), None, main_widths=(96,), main_dilations=(3,), look_ahead=0.2
    ),
}


def scene(spec, frames, people=5, seed=0):
    """Poses, objects and facts in slots, with absences of all lengths and missing points."""
    random, layout = np.random.default_rng(seed), spec.layout

    def wandering(*shape):
        walk = random.normal(0, 2, (frames, shape[0], 1, layout.channels)).cumsum(0)
        points = random.uniform(50, 400, (shape[0], 1, layout.channels)) + walk
        points = points + random.normal(0, 15, (*shape, layout.channels))
        points += random.normal(0, 0.5, points.shape)
        points[..., layout.axes :] = random.uniform(0.2, 1, points[..., layout.axes :].shape)
        points[random.random(points.shape[:3]) < 0.05] = 0
        return points.astype(np.float32)

    poses = wandering(people, len(layout.skeleton.joints))
    for person in range(people):
        start = random.integers(frames)
        poses[start : start + random.integers(1, max(frames // 3, 2)), person] = 0
    poses[frames // 2 : frames // 2 + 4] = 0
    facts = np.broadcast_to(np.arange(people)[:, None] % 2, (frames, people, len(spec.facts)))
    objects = wandering(len(layout.objects), 1)[:, :, 0]
    return poses, np.ascontiguousarray(objects), np.ascontiguousarray(facts, np.int32)


@cache
@torch.no_grad()
def model_of(name):
    """Random weights, with logits that cross the thresholds."""
    spec = SPECS[name]
    torch.manual_seed(0)
    module = build(spec)
    for layer in filter(None, module.classifiers()):
        layer.weight.normal_(std=0.2)
        layer.bias.zero_()
    sample = [torch.from_numpy(array)[None] for array in scene(spec, 120)]
    module.measure_inputs(*sample)
    set_norm_momentum(module, 1.0)
    module(*sample)
    module.classifier.bias -= module.eval()(*sample).mean((0, 1))
    return to_stored(module)


@torch.no_grad()
def torch_scores(model, arrays):
    group, people = from_stored(model).logits(*(torch.from_numpy(a)[None] for a in arrays))
    return group[0].numpy(), None if people is None else people[0].numpy()


def engine_scores(engine, arrays, lengths):
    """In chunks of these numbers of steps, over and over."""
    past, stride, start, parts = engine.make_past(), engine.spec.network.stride, 0, []
    while start < len(arrays[0]):
        end = start + lengths[len(parts) % len(lengths)] * stride
        parts += engine.advance([Steps(past, *(array[start:end] for array in arrays))])
        start = end
    logits, people = zip(*parts, strict=True)
    return np.concatenate(logits), None if people[0] is None else np.concatenate(people)


def assert_alike(found, wanted, share):
    for own, right in zip(found, wanted, strict=True):
        assert (own is None) == (right is None)
        if right is not None:
            assert right.std() > 0.1
            np.testing.assert_allclose(own, right, atol=share * np.abs(right).max(), rtol=0)
