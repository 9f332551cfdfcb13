import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tfseqgen import storage
from tfseqgen.errors import InputError
from tfseqgen.ratings.reading import json_records, without_cut_line

Record = dict[str, Any]


class RecordFile:
    """A JSON Lines file, each of whose records is on the disk when `append` returns."""

    def __init__(self, path: Path) -> None:
        storage.check_writable(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path
        data = path.read_bytes() if path.exists() else b""
        whole = without_cut_line(data, path)
        self.records: list[Record] = [record for _, record in json_records(whole, path)]
        if data and not (whole == data and data.endswith(b"\n")):
            self._write(self.records)

    def append(self, *records: Record) -> None:
        append_to_disk(self.path, as_lines(records))
        self.records += records

    def remove(self, record: Record) -> None:
        """Remove a record from the file as it is now: another program may have added to it."""
        records = [stored for _, stored in json_records(self.path.read_bytes(), self.path)]
        self._write([stored for stored in records if stored != record])

    def _write(self, records: list[Record]) -> None:
        with storage.atomic_path(self.path) as draft:
            draft.write_bytes(as_lines(records))
        self.records = records


def as_lines(records: Iterable[Record]) -> bytes:
    return "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in records).encode()


def append_to_disk(path: Path, lines: bytes) -> None:
    try:
        with path.open("ab", buffering=0) as stream:
            size = stream.tell()
            if stream.write(lines) < len(lines):  # A full disk. Half a line would spoil the next.
                stream.truncate(size)
                raise InputError(f"{path}: cannot write: the disk is full")
            os.fsync(stream.fileno())
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror}") from error
