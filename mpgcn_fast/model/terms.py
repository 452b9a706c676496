"""What a continuous model reads of each joint: a list of terms, in the paper's four streams.

nn/terms.py computes them for torch and ONNX, and csrc/continuous/terms.cpp for the engines.
"""

from typing import Literal, NamedTuple

from mpgcn_fast.skeleton import Fact, Layout

# Objects follow these, in their order.
JOINT, PARENT, MIDDLE, CROWD, NEIGHBOUR, RIVAL, ORIGIN, FIRST_OBJECT = range(8)
Form = Literal["offset", "velocity", "acceleration", "place", "confidence", "fact"]
FORMS: tuple[Form, ...] = ("offset", "velocity", "acceleration", "place", "confidence", "fact")
PLACE_WAVES = (1, 2, 4)  # half-periods from the court's centre to its edge
FURTHEST_PLACE = 1.5  # times as far as the edge
ACCELERATION_SECONDS = 0.25  # an acceleration is the change of velocity over this long
UNIT_STEPS = 16  # over which a picture's unit of length is averaged
NEAREST_SOFTENING = 0.01  # a squared distance


class Term(NamedTuple):
    """The vector from `anchor` to `point`, or the place or confidence of `point`, or a fact."""

    form: Form
    point: int  # or which fact
    anchor: int = ORIGIN


def streams_of(layout: Layout, facts: tuple[Fact, ...], on_court: bool) -> list[list[Term]]:
    """Joint, joint motion, bone and bone motion. A link to an object counts as a bone."""
    has_bones = len(layout.skeleton.joints) > 1
    objects = range(FIRST_OBJECT, FIRST_OBJECT + len(layout.objects))
    joint = [Term("offset", JOINT, CROWD), Term("offset", NEIGHBOUR, JOINT)]
    joint += [Term("offset", RIVAL, JOINT)] if facts else []
    joint += [Term("offset", JOINT, MIDDLE)] if has_bones else []
    joint += [Term("place", point) for point in (JOINT, *objects)] if on_court else []
    joint += [Term("confidence", JOINT)] if layout.channels > layout.axes else []
    joint += [Term("fact", number) for number in range(len(facts))]
    bones = [(JOINT, PARENT)] * has_bones + [(item, JOINT) for item in objects]
    streams = [
        joint,
        _motions([(point, ORIGIN) for point in (JOINT, *objects)]),
        [Term("offset", *bone) for bone in bones],
        _motions(bones),
    ]
    return [stream for stream in streams if stream]


def width_of(term: Term, layout: Layout, facts: tuple[Fact, ...]) -> int:
    if term.form == "fact":
        return len(facts[term.point].values)
    if term.form == "place":
        return layout.axes * (1 + len(PLACE_WAVES))
    return 1 if term.form == "confidence" else layout.axes + 2


def _motions(vectors: list[tuple[int, int]]) -> list[Term]:
    forms: tuple[Form, ...] = ("velocity", "acceleration")
    return [Term(form, *vector) for vector in vectors for form in forms]
