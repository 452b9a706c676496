"""`inspect`: the facts of a dataset or a model."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mpgcn_fast.clips.fitting import REASSIGNMENTS, Reassignment
from mpgcn_fast.data.default_format import default_format
from mpgcn_fast.data.statistics import Statistics, measure, shared_sources
from mpgcn_fast.data.store import Dataset
from mpgcn_fast.errors import concerning, unknown
from mpgcn_fast.files import require_outputs
from mpgcn_fast.model.fusion import AnySpec
from mpgcn_fast.model.model_file import read_model
from mpgcn_fast.options import PathLike, refuse_given

_OF_DATASETS = ("sheet", "people", "reassignment")


@dataclass(frozen=True)
class DatasetReport:
    dataset: Dataset
    slots: int
    statistics: Statistics  # with that many slots
    shared_sources: dict[str, list[str]]  # those that lie in several splits, and where


@dataclass(frozen=True)
class ModelReport:
    spec: AnySpec
    values: int | None  # in its weights; None for an export


def inspect(
    path: PathLike,
    *,
    sheet: PathLike | None = None,
    people: int | None = None,
    reassignment: Reassignment | None = None,
) -> DatasetReport | ModelReport:
    """`mpgcn inspect`. `sheet` is a picture to draw of a dataset's clips or events."""
    given, path = dict(locals()), Path(path)
    if not Dataset.is_at(path):
        refuse_given(given, f"is for a dataset, and {path} is not one", _OF_DATASETS)
        return _model_report(path)
    if reassignment not in (None, *REASSIGNMENTS):
        raise unknown("reassignment", reassignment, REASSIGNMENTS)
    dataset = Dataset(path)
    clips = dataset.as_clips()
    form = default_format(clips, np.arange(len(clips)))
    slots = form.people if people is None else people
    form = replace(form, people=slots, reassignment=reassignment or form.reassignment)
    if sheet is not None:
        from mpgcn_fast.viz.contact_sheet import draw_contact_sheet
        from mpgcn_fast.viz.skeletons import require_picture

        require_picture(Path(sheet))
        require_outputs(Path(sheet))
        draw_contact_sheet(clips, Path(sheet))
    return DatasetReport(dataset, slots, measure(clips, form), shared_sources(dataset))


def _model_report(path: Path) -> ModelReport:
    from mpgcn_fast.engines.loading import EXPORT_SUFFIXES, open_file
    from mpgcn_fast.engines.tensorrt_engine import read_companion

    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix == ".engine":  # it runs only on a GPU
        with concerning(path):
            return ModelReport(read_companion(path)[0].model, None)
    if suffix in EXPORT_SUFFIXES:
        return ModelReport(open_file(path, "cpu", None, None).spec, None)
    model = read_model(path)
    return ModelReport(model.spec, sum(tensor.size for tensor in model.weights.values()))
