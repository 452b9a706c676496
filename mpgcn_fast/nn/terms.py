"""From raw keypoints to what a continuous model reads. model/terms.py lists the terms.

Tensors here are [axes, batch, people, steps, joints], or broadcast to that: with the short axis
first, every operation runs on long rows.
"""

import math
from functools import cached_property
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mpgcn_fast.model import terms
from mpgcn_fast.model.continuous import MOTION_FRAMES, ContinuousSpec
from mpgcn_fast.model.spec import LEAST_SPREAD
from mpgcn_fast.model.terms import Term

TINY = 1e-12


class Point(NamedTuple):
    place: Tensor
    seen: Tensor  # 1 or 0, with no first axis


class Read(NamedTuple):
    inputs: list[Tensor]  # for each branch: [batch, people, steps, joints, channels]
    present: Tensor  # [batch, people, steps], 1 or 0


class InputTerms(nn.Module):
    parents: Tensor
    centre: Tensor
    reach: Tensor

    def __init__(self, spec: ContinuousSpec) -> None:
        super().__init__()
        self.spec, self.widths = spec, spec.input_widths
        parents = spec.layout.parents[: len(spec.layout.skeleton.joints)]
        self.register_buffer("parents", torch.tensor(parents), persistent=False)
        for name in ("centre", "reach") if spec.court else ():
            values = torch.tensor(getattr(spec.court, name)).view(-1, 1, 1, 1, 1)
            self.register_buffer(name, values, persistent=False)

    def forward(self, poses: Tensor, objects: Tensor | None, facts: Tensor | None) -> Read:
        scene = _Scene(self, poses, objects, facts)
        shape = scene.point(terms.JOINT, 0).seen.shape
        inputs = []
        for listed, width in zip(self.spec.inputs, self.widths, strict=True):
            channels = [scene.term(term).expand(-1, *shape) for term in listed]
            padding = poses.new_zeros(1).expand(width - sum(c.shape[0] for c in channels), *shape)
            inputs.append(torch.cat([*channels, padding]).permute(1, 2, 3, 4, 0).contiguous())
        return Read(inputs, scene.point(terms.MIDDLE, 0).seen[..., 0])


class _Scene:
    """A batch of chunks, at the last frame of each step and the two frames before it."""

    def __init__(
        self, module: InputTerms, poses: Tensor, objects: Tensor | None, facts: Tensor | None
    ) -> None:
        self.module, self.spec, self.facts = module, module.spec, facts
        self.poses = poses.permute(4, 0, 2, 1, 3)
        self.objects = None if objects is None else objects.permute(3, 0, 1, 2)[:, :, None]
        self.known: dict[tuple[int, int], Point] = {}
        self.unit: Tensor | float = self.spec.court.unit if self.spec.court else self._body_size()

    def term(self, term: Term) -> Tensor:
        if term.form == "fact":
            values = torch.arange(len(self.spec.facts[term.point].values), device=self.poses.device)
            return (self._fact(term.point) == values.view(-1, 1, 1, 1, 1)).to(self.poses.dtype)
        if term.form == "confidence":
            return self._at(self.poses[-1:], 0) * self.point(terms.JOINT, 0).seen
        if term.form == "place":
            place, seen = self.point(term.point, 0)
            share = (place - self.module.centre) / self.module.reach
            share = share.clamp(-terms.FURTHEST_PLACE, terms.FURTHEST_PLACE)
            return (
                torch.cat([share, *((math.pi * n * share).cos() for n in terms.PLACE_WAVES)]) * seen
            )
        now = self._vector(term, 0)
        if term.form == "offset":
            return _compressed(now.place / self.unit, now.seen)
        last, first = self._vector(term, 1), self._vector(term, 2)
        rate, seen = self.spec.rate, now.seen * first.seen
        if term.form == "velocity":
            return _compressed((now.place - first.place) * (rate / 2 / self.unit), seen)
        change = (now.place - last.place) - (last.place - first.place)
        factor = rate * rate * terms.ACCELERATION_SECONDS / self.unit
        return _compressed(change * factor, seen * last.seen)

    def point(self, which: int, frames_ago: int) -> Point:
        if (which, frames_ago) not in self.known:
            self.known[which, frames_ago] = self._find(which, frames_ago)
        return self.known[which, frames_ago]

    def _find(self, which: int, frames_ago: int) -> Point:
        if which == terms.JOINT:
            return self._given(self.poses, frames_ago)
        if which >= terms.FIRST_OBJECT:
            assert self.objects is not None
            index = which - terms.FIRST_OBJECT
            return self._given(self.objects[..., index : index + 1], frames_ago)
        if which in (terms.NEIGHBOUR, terms.RIVAL):
            return self._nearest(which == terms.RIVAL)
        place, seen = self.point(terms.MIDDLE if which == terms.CROWD else terms.JOINT, frames_ago)
        if which == terms.PARENT:
            return Point(*(each.index_select(-1, self.module.parents) for each in (place, seen)))
        over = -3 if which == terms.CROWD else -1
        count = seen.sum(over, keepdim=True)
        return Point(place.sum(over, keepdim=True) / count.clamp(min=1), count.clamp(max=1))

    def _vector(self, term: Term, frames_ago: int) -> Point:
        point = self.point(term.point, frames_ago)
        if term.anchor == terms.ORIGIN:
            return point
        anchor = self.point(term.anchor, frames_ago)
        return Point(point.place - anchor.place, point.seen * anchor.seen)

    def _at(self, values: Tensor, frames_ago: int) -> Tensor:
        stride, frames = self.spec.network.stride, values.shape[-2]
        first = MOTION_FRAMES + stride - 1 - frames_ago
        padded = F.pad(values, (0, 0, MOTION_FRAMES, 0))
        return padded[..., first : frames + MOTION_FRAMES - frames_ago : stride, :].contiguous()

    def _given(self, points: Tensor, frames_ago: int) -> Point:
        place = self._at(points[: self.spec.layout.axes], frames_ago)
        return Point(place, (place.abs().sum(0) > 0).to(place.dtype))

    def _fact(self, number: int) -> Tensor:
        assert self.facts is not None
        stride = self.spec.network.stride
        return self.facts[:, stride - 1 :: stride, :, number].transpose(1, 2)[..., None]

    def _body_size(self) -> Tensor:
        """The joints' mean distance from their person's middle, over the last few steps."""
        joint, middle = self.point(terms.JOINT, 0), self.point(terms.MIDDLE, 0)
        # So that people of one joint each have a size too, and the unit is never zero.
        least = LEAST_SPREAD * _length(middle.place)
        lengths = torch.maximum(_length(joint.place - middle.place), least) * joint.seen
        sums = torch.stack([lengths, joint.seen], dim=1).sum((2, 4))
        total, count = F.avg_pool1d(
            F.pad(sums, (terms.UNIT_STEPS - 1, 0)), terms.UNIT_STEPS, 1
        ).unbind(1)
        return torch.where(total > 0, total / count.clamp(min=TINY), 1)[:, None, :, None]

    def _nearest(self, of_other_side: bool) -> Point:
        """A mean of the others' middles in which the nearest weighs most, so it never jumps."""
        middle = self.point(terms.MIDDLE, 0)
        weights = self._closeness
        if of_other_side:
            side = self._fact(0)
            weights = weights * (side[:, :, None] != side[:, None])
        total = weights.sum(2)
        place = (weights * middle.place[:, :, None]).sum(3) / total.clamp(min=TINY**2)
        return Point(place, (total > TINY**2).to(place.dtype))

    @cached_property
    def _closeness(self) -> Tensor:
        """[batch, people, others, steps, 1]"""
        place, seen = self.point(terms.MIDDLE, 0)
        place = place / self.unit
        squares = (place[:, :, :, None] - place[:, :, None]).square().sum(0)
        people = torch.arange(seen.shape[1], device=seen.device)
        is_other = (people[:, None] != people)[..., None, None]
        nearness = 1 / (terms.NEAREST_SOFTENING + squares)
        return nearness * nearness * nearness * (seen[:, None] * is_other)


def _length(vector: Tensor) -> Tensor:
    return (vector.square().sum(0) + TINY).sqrt()


def _compressed(vector: Tensor, seen: Tensor) -> Tensor:
    """Its direction and length on a scale that is fine near zero and tames a wild point."""
    length = _length(vector)
    size = (1 + length).log() * seen
    return torch.cat([vector * (size / length), size[None], (seen / (1 + length))[None]])
