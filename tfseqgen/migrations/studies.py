"""The two files of a study of `rate --web`. This needs no TensorFlow.

Format 1 knew a rater by a folded name alone, and its editor always began with the first reply. It
kept an edit beside a tie or a skip in the `.study` file, where no training found it.
"""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tfseqgen.errors import InputError
from tfseqgen.storage import PathLike

Records = Sequence[dict[str, Any]]
_FORMAT_1_START = b'{"format_version": 1, "id": '


def upgraded_study(
    study: Records, ratings: Records, header: Mapping[str, Any]
) -> tuple[Records, Records]:
    """Return the records of a `.study` file and of its ratings file, in today's format.

    The ratings may have been upgraded already, by a run that ended between the two files.

    Args:
        header: that of a new study. It supplies what the older one did not record.
    """
    first, *records = study
    if first["format_version"] != 1:
        return study, ratings
    asked = _questions(study)
    new_ratings = []
    for record in ratings:
        if record.get("study") == first["id"]:
            record = {"rater_id": record["rater"], **record}
            if "edit" in record:
                record.setdefault("edit_of", _replaced(record, asked[record["question"]]))
        new_ratings.append(record)
    new_study = [{**header, **first, "format_version": 2}]
    for record in records:
        if "rater" in record:
            record = {**record, "rater_id": record["rater"]}
            record.pop("edit", None)
        new_study.append(record)
    return new_study, [*new_ratings, *_stranded_edits(study, ratings)]


def edits_left_in_study(path: PathLike, ratings: Sequence[Any]) -> list[tuple[str, Any]]:
    """Return the edits that a ratings file lacks until its study is opened again.

    Each is a preference pair's record, after its place.

    Args:
        ratings: the records in the file at `path`.
    """
    file = Path(f"{os.fspath(path)}.study")
    if not (file.is_file() and os.access(file, os.R_OK)):  # Later formats are their owner's alone.
        return []
    try:
        with file.open("rb") as stream:
            if not stream.readline().startswith(_FORMAT_1_START):
                return []
            # A line with no end was cut short by a crash.
            study = [json.loads(line) for line in stream if line.strip() and line.endswith(b"\n")]
        return [(str(file), record) for record in _stranded_edits(study, ratings)]
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{file}: cannot read the edits of this study: {error!r:.80}") from error


def _questions(study: Records) -> list[dict[str, Any]]:
    return [record["asked"] for record in study if "asked" in record]


def _replaced(record: Mapping[str, Any], question: Mapping[str, Any]) -> str:
    """Return the reply that an edit is known to beat: the preferred one, or else the first."""
    return record.get("chosen", question["replies"][0])


def _stranded_edits(study: Records, ratings: Sequence[Any]) -> list[dict[str, Any]]:
    asked = _questions(study)
    moved = {
        (x.get("study"), x.get("time"))
        for x in ratings
        if isinstance(x, Mapping) and x.get("is_edit")
    }
    edits = []
    for record in study:
        if record.get("edit", "").strip() and (record["study"], record["time"]) not in moved:
            question = asked[record["question"]]
            pair = {"chosen": record["edit"], "rejected": _replaced(record, question)}
            marks = {name: record[name] for name in ("study", "question", "rater", "time")}
            marks |= {"rater_id": record["rater"], "is_edit": True, "format_version": 1}
            edits.append({"prompt": question["prompt"], **pair, **marks})
    return edits
