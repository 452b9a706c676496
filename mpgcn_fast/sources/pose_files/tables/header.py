"""What a table's columns are, from their names."""

import re
from collections.abc import Sequence

from mpgcn_fast.errors import MpgcnError
from mpgcn_fast.skeleton import canonical_name, plain_name
from mpgcn_fast.sources.pose_files.named_points import Channels
from mpgcn_fast.sources.sheets import column_name, plain_text

TIME_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanos", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
}
_NUMBER = "(id|idx|index|ind|no|nr|num|number|count|name)?"
_TIME = "(frame|video|elapsed|unix|epoch|utc|date)?(timestamp|time|stamp|ts|t|elapsed|epoch|pts)"
# For each role, the spellings from the surest to the least sure.
_ROLES = {
    "frame": ("frame", f"frames?{_NUMBER}", f"(image|img){_NUMBER}|filename|{_TIME}(in)?frames?"),
    "time": (f"{_TIME}((in)?({'|'.join(TIME_UNITS)}))?", "seconds|secs?|milliseconds|ms"),
    "track": (
        f"track(er|ing|let)?{_NUMBER}",
        f"(person|player|athlete|individual|subject|animal|object|obj|nfl|pose){_NUMBER}",
        "id|pid|tid|identity",
        f"(jersey|shirt){_NUMBER}",
    ),
    "score": (
        "score",
        "(det|detection|box|bbox|person|instance)?(score|conf|confidence)",
    ),
    "joint": (f"(landmark|joint|keypoint|kpt?|bodypart|node){_NUMBER}",),
    "team": (f"(team|club|side){_NUMBER}",),
    "video": (f"(video|clip|sequence|game|match|play){_NUMBER}",),
}
_CONFIDENCES = (
    *("c", "conf", "confidence", "score", "likelihood", "visibility", "vis", "visible"),
    *("prob", "probability", "p", "v", "presence"),
)
_TEAM = f"(player|person)?(team|club){_NUMBER}"
_USUAL_FACTS = f"(player|person)?(team|club|squad|side|role|position(group)?|homeaway){_NUMBER}"
_BRACKETED = r"\s*[(\[].*[)\]]$"


class Header:
    def __init__(self, cells: Sequence[str]) -> None:
        self.cells = [plain_text(cell) for cell in cells]
        self._whole = [canonical_name(cell) for cell in self.cells]
        self._bare = [column_name(cell) for cell in self.cells]
        self._places: dict[str, list[int]] = {}
        for place, names in enumerate(zip(self._whole, self._bare, strict=True)):
            for name in set(names):
                self._places.setdefault(name, []).append(place)

    def role(self, role: str) -> int | None:
        for spelling in _ROLES[role]:
            for name in self._places:
                if re.fullmatch(spelling, name):
                    return self._only(name)
        return None

    def usual_facts(self) -> dict[str, int]:
        """The columns that are named like a fixed fact about a person."""
        like = [at for at, name in enumerate(self._bare) if re.fullmatch(_USUAL_FACTS, name)]
        names = dict.fromkeys(fact_name(self.cells[at]) for at in like)
        return {name: at for name in names if (at := self.fact(name)) is not None}

    def fact(self, name: str) -> int | None:
        if (place := self._only(canonical_name(name))) is not None or name != "team":
            return place
        return next((at for at, bare in enumerate(self._bare) if re.fullmatch(_TEAM, bare)), None)

    def seconds_in_unit(self, column: int) -> float | None:
        """Of a time column, if its name says."""
        units = "|".join(TIME_UNITS)
        stated = re.fullmatch(f"(?:{_TIME})?(?:in)?(?P<unit>{units})", self._whole[column])
        return TIME_UNITS[stated["unit"]] if stated and self._whole[column] != "ts" else None

    def points(self) -> dict[str, Channels]:
        """Whatever has an x and a y, as in nose_x or x_nose, by its name as typed."""
        found: dict[str, Channels] = {}
        for name in self._places:
            for form in ("{point}{channel}", "{channel}{point}"):
                point = name.removesuffix("x") if form[1] == "p" else name.removeprefix("x")
                if point != name and (channels := self._channels(form, point)):
                    typed = self.cells[channels.x]
                    if all(channels.x != other.x for other in found.values()):
                        found[_without_axis(typed, form[1] == "p")] = channels
        return found

    def _channels(self, form: str, point: str) -> Channels | None:
        def column(channel: str) -> int | None:
            return self._only(form.format(point=point, channel=channel))

        if form.format(point=point, channel="y") not in self._places:
            return None
        x, y = column("x"), column("y")
        assert x is not None and y is not None
        confidences = (place for place in map(column, _CONFIDENCES) if place is not None)
        return Channels(x, y, column("z"), next(confidences, None))

    def _only(self, name: str) -> int | None:
        places = self._places.get(name, [])
        exact = [place for place in places if self._whole[place] == name] or places
        if len(exact) > 1:
            raise MpgcnError(f"there are two columns named {self.cells[exact[0]]}; remove one")
        return exact[0] if exact else None


def fact_name(column: str) -> str:
    """`Team Name`, `team_id` and `club` are all `team`."""
    return "team" if re.fullmatch(_TEAM, column_name(column)) else plain_name("fact", column)


def is_header(cells: list[str]) -> bool:
    """It has an x and a y, or names the frames beside several other columns."""
    names = [column_name(plain_text(cell)) for cell in cells]
    partners = {f"{name[:-1]}y" for name in names if name.endswith("x")}
    partners |= {f"y{name[1:]}" for name in names if name.startswith("x")}
    return bool(partners & set(names)) or ("frame" in names and sum(map(bool, names)) > 2)


def _without_axis(cell: str, at_end: bool) -> str:
    axis = r"(?i)[\W_]*x[\W_]*([(\[].*[)\]])?$" if at_end else r"(?i)^[\W_]*x[\W_]*"
    return re.sub(_BRACKETED, "", re.sub(axis, "", cell, count=1)).strip("()[] ")
