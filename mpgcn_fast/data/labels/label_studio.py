"""Label Studio's JSON, JSON-MIN and CSV exports: timeline labels, and regions in seconds."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

from mpgcn_fast.data.labels.found import Labels
from mpgcn_fast.data.spans import Span
from mpgcn_fast.errors import MpgcnError, expecting
from mpgcn_fast.skeleton import canonical_name
from mpgcn_fast.sources.sheets import Sheet, number

KIND = "an export of Label Studio"
_MEDIA = re.compile(r"\.(mp4|m4v|mov|webm|mkv|avi|mpe?g|ogv|wav|mp3|flac|ogg|m4a)\b", re.IGNORECASE)
_BOOKKEEPING = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time")


class _Annotation(NamedTuple):
    data: dict[str, Any]  # its task's
    results: list[tuple[str, Any]]  # the tool's name, and the value
    is_ground_truth: bool
    updated: str
    where: str


def is_header(cells: Sequence[str]) -> bool:
    return {"annotation_id", "annotator"} <= {cell.lower() for cell in cells}


def read_sheet(sheet: Sheet, labels: Labels) -> None:
    annotations = []
    for where, cells in sheet.rows(numbers=()):
        with expecting(where, KIND):
            values = [json.loads(cell) if cell.startswith("[{") else cell for cell in cells]
            annotations.append(_of_record(dict(zip(sheet.header, values, strict=True)), where))
    _read(annotations, labels)


def read_json(content: Any, labels: Labels) -> None:
    annotations = []
    with expecting(labels.path, KIND):
        for task in content if isinstance(content, list) else [content]:
            where = f"{labels.path}, task {task.get('id')}"
            if "annotation_id" in task:
                annotations.append(_of_record(task, where))
                continue
            for each in task["annotations"]:
                if not each.get("was_cancelled"):
                    results = [
                        (r.get("from_name", r["type"]), r.get("value")) for r in each["result"]
                    ]
                    is_truth, updated = bool(each.get("ground_truth")), each.get("updated_at") or ""
                    annotations.append(_Annotation(task["data"], results, is_truth, updated, where))
    _read(annotations, labels)


def _of_record(record: dict[str, Any], where: str) -> _Annotation:
    """In the short formats, the task's data and each tool's results lie side by side."""
    tools = {name: value for name, value in record.items() if isinstance(value, list)}
    data = {name: record[name] for name in record if name not in (*tools, *_BOOKKEEPING)}
    results = [(name, value) for name, values in tools.items() for value in values]
    return _Annotation(data, results, False, record.get("updated_at") or "", where)


def _read(annotations: list[_Annotation], labels: Labels) -> None:
    chosen: dict[str, _Annotation] = {}
    for annotation in sorted(annotations, key=lambda a: (a.is_ground_truth, str(a.updated))):
        if annotation.results:
            with expecting(annotation.where, KIND):
                video = _video_of(annotation.data)
            if video in chosen:
                labels.notes.name("annotated twice, so the ground truth or latest is used", video)
            chosen[video] = annotation
    for video, annotation in chosen.items():
        with expecting(annotation.where, KIND):
            for tool, value in annotation.results:
                spans = _spans(value, annotation, labels) if isinstance(value, dict) else []
                if not spans:
                    labels.notes.name("unused results, which are no labelled stretch", tool)
                for span in spans:
                    labels.add(video, span)


def _spans(value: dict[str, Any], annotation: _Annotation, labels: Labels) -> list[Span]:
    where = annotation.where
    if "start" in value and "text" not in value:
        start, end = round(value["start"], 6), round(value["end"], 6)
        return [Span(start, end, label, where=where) for label in value.get("labels", ())]
    # Frames count from 1, and the last is included.
    spans = [
        Span(each["start"] - 1, each["end"], label, in_frames=True, where=where)
        for each in value.get("ranges", ())
        for label in value.get("timelinelabels", ())
    ]
    for name, rate in annotation.data.items():
        if canonical_name(name) in ("fps", "framerate") and rate:
            return [span.timed(number(str(rate), name)) for span in spans]
    if spans:
        labels.notes.count(
            "its frames are taken for the videos' own; if the project's frameRate (24 unless set) "
            "was another, add it to each task's data as `fps`"
        )
    return spans


def _video_of(data: dict[str, Any]) -> str:
    """From `/data/upload/1/a.mp4`, `/data/local-files/?d=day1/a.mp4` or a URL."""
    texts = {name: value for name, value in data.items() if isinstance(value, str)}
    media = [text for text in texts.values() if _MEDIA.search(text)]
    if not (link := texts.get("video") or texts.get("video_url") or next(iter(media), None)):
        raise MpgcnError("its data names no video")
    tag = re.search(r"src=['\"]([^'\"]+)", link)  # older templates hold a whole <video>
    url = urlsplit(tag[1] if tag else link, allow_fragments=False)
    return parse_qs(url.query).get("d", [unquote(url.path)])[0]
