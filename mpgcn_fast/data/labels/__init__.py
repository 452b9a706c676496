"""Reading what `--labels` names: our own table, or what BORIS or Label Studio wrote."""

import json
from pathlib import Path

from mpgcn_fast.data.labels import boris, label_studio, table
from mpgcn_fast.data.labels.found import Labels
from mpgcn_fast.errors import MpgcnError, concerning
from mpgcn_fast.sources.sheets import Sheet
from mpgcn_fast.sources.text_rows import read_text, require_small_table

_OF_SHEETS = (boris, label_studio, table)


def read_labels(path: Path) -> Labels:
    labels = Labels(path)
    if path.suffix.lower() in (".json", ".boris"):
        text = read_text(path)
        with concerning(f"{path}: not valid JSON", ValueError, RecursionError):
            content = json.loads(text)
        is_project = isinstance(content, dict) and "observations" in content
        (boris if is_project else label_studio).read_json(content, labels)
    else:
        require_small_table(path)
        sheet = Sheet(
            path, table.COLUMNS, lambda cells: any(each.is_header(cells) for each in _OF_SHEETS)
        )
        next(each for each in _OF_SHEETS if each.is_header(sheet.header)).read_sheet(sheet, labels)
    if not labels.spans:
        why = f" ({labels.notes})" if str(labels.notes) else ""
        raise MpgcnError(f"{path}: it has no label with a time{why}")
    return labels
