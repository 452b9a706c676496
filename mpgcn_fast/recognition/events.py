"""What a stream tells: each window, and the events that they add up to."""

from dataclasses import dataclass

from mpgcn_fast.recognition.prediction import Prediction


@dataclass(frozen=True)
class Window:
    start: float  # seconds, or with no frame rate frames
    end: float
    prediction: Prediction | None  # None if nobody was in it
    slots: dict[int, int]  # by track id, or by index where there are no tracks

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2


@dataclass(frozen=True)
class Event:
    start: float
    end: float
    label: str
    score: float  # the mean over its time, or an instant's peak
    announced: float | None = None  # the time at which its start could first be told
    tracks: tuple[int, ...] = ()  # who took part, the surest first, where the model can tell
