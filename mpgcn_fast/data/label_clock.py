"""Labels on a recording's clock."""

from collections.abc import Sequence

from mpgcn_fast.data.spans import Span
from mpgcn_fast.errors import MpgcnError

OVERRUN_SECONDS = 1.0  # a span may end this long after its video does
UNSEEN_SECONDS = 60.0  # or lie this far from any person, where empty frames are left out
USUAL_FPS = 30  # for those two, where the rate is unknown


def on_its_clock(
    spans: Sequence[Span], name: object, fps: float | None, source_fps: float | None = None
) -> list[Span]:
    """In the unit of a recording's times: seconds, or with no frame rate its frames."""
    spans = [span for span in spans if not span.only_names_its_video]
    if fps is None and not all(span.in_frames for span in spans):
        raise MpgcnError(f"{name} states no frame rate, which times need; give --fps")
    return sorted(span.timed(source_fps or fps or 1) for span in spans)


def require_within(
    spans: Sequence[Span],
    name: str,
    start: float,
    end: float,
    fps: float | None,
    may_last_longer: bool = False,
) -> None:
    """Refuses labels that are not on the clock of the frames from `start` to `end`."""
    second, unit = (1, "s") if fps else (USUAL_FPS, "frames")
    latest = end + max(end - start, UNSEEN_SECONDS * second) * may_last_longer
    are_all_before = not may_last_longer and all(
        span.end <= start and span.start < start for span in spans
    )
    for span in spans:
        subject = f"{span.where}: {span.extent} {unit}"
        if are_all_before or span.end < start - UNSEEN_SECONDS * second:
            raise MpgcnError(
                f"{subject} lies before the first frame of {name}, at {start:g} {unit}; number "
                "its frames from 0, or give the labels on the same clock"
            )
        if (
            span.start >= latest and not span.is_instant
        ) or span.end > latest + OVERRUN_SECONDS * second:
            raise MpgcnError(
                f"{subject} lies beyond the end of {name}, at {end:g} {unit}. Check --fps, and "
                "if the times are not seconds, name their unit, as in `start (frames)`"
            )
