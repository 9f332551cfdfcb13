"""Text files, one text a line."""

import codecs
import contextlib
import gzip
import re
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, TypeVar

from tfseqgen.data.encodings import ADVICE, Encoding, in_utf8, using_encoding
from tfseqgen.data.lines import Lines
from tfseqgen.errors import InputError, InputWarning
from tfseqgen.storage import PathLike

MAX_LINE_BYTES = 16 * 2**20
BYTE_ORDER_MARK = "\ufeff"
Read = TypeVar("Read", list[str], Lines)
# How the binary files begin that are given in place of text by mistake.
_SIGNATURES = {
    b"PK\x03\x04": "a zip archive, such as a .keras model or an .xlsx workbook",
    b"\xd0\xcf\x11\xe0": "an old or encrypted Office file",
    b"PAR1\x15": "a Parquet table",
    b"\x1f\x8b\x08": "gzipped data, whose name must end in .gz",
    b"\x89HDF": "an HDF5 file, such as a model's weights",
    b"%PDF-": "a PDF file",
}


def read_lines(path: PathLike, *, encoding: Encoding = None) -> list[str]:
    """Read the lines of a text file, which is gzipped if its name ends in `.gz`.

    Blank lines are kept, so line n of the file is always item n - 1.

    Only a line feed ends a line, so U+2028 and a form feed are part of theirs. A bare CR among line
    feeds brings a warning, and lines that end in a bare CR are refused.

    Args:
        encoding: such as "cp1252" or "utf-16", for a file that is not UTF-8.
    """
    with using_encoding(encoding):
        return list(each_line(path))


def stream_lines(path: PathLike, *, encoding: Encoding = None) -> Lines:
    """Read a file of any size as `read_lines` does. The text waits in a temporary file."""
    with using_encoding(encoding):
        return Lines(each_line(path))


def each_line(path: PathLike) -> Iterator[str]:
    with open_bytes(path) as stream:
        lines = utf8_lines(stream, str(path))
        if (first := next(lines, None)) is None:
            raise InputError(f"{path}: the file is empty")
        yield first
        yield from lines


def read_words(path: PathLike) -> list[str]:
    """Read a list such as stop words, parted by line ends, spaces, commas or semicolons."""
    return [word for line in read_lines(path) for word in re.findall(r"[^\s,;]+|^[,;]$", line)]


@contextlib.contextmanager
def open_bytes(path: PathLike, encoding: Encoding = None) -> Iterator[IO[bytes]]:
    """Open a user's text file as UTF-8, whatever encoding they have named."""
    with open_binary(path) as stream:
        with using_encoding(encoding):
            recoded = in_utf8(stream, str(path))
        yield recoded


@contextlib.contextmanager
def open_binary(path: PathLike) -> Iterator[Any]:
    """Open a file, plain or gzipped. A failure to read it is an `InputError`."""
    opener = gzip.open if Path(path).suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as stream:
            yield stream
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot read: {cause}") from error


def read_parallel(
    source_path: PathLike, target_path: PathLike, *, encoding: Encoding = None
) -> tuple[list[str], list[str]]:
    """Read two files whose lines belong together, as sources and targets."""
    with using_encoding(encoding):
        sources, targets = read_aligned([source_path, target_path], read_lines)
    return sources, targets


def stream_parallel(
    source_path: PathLike, target_path: PathLike, *, encoding: Encoding = None
) -> tuple[Lines, Lines]:
    """Read two files of any size as `read_parallel` does, without holding them in memory."""
    with using_encoding(encoding):
        sources, targets = read_aligned([source_path, target_path], stream_lines)
    return sources, targets


def read_aligned(paths: Sequence[PathLike], read: Callable[[PathLike], Read]) -> list[Read]:
    """Read files of equal length. Spare blank lines at the end of one are no mismatch."""
    files = [read(path) for path in paths]
    shortest = min(map(len, files))
    if any(line.strip() for lines in files for line in lines[shortest:]):
        counts = " but ".join(
            f"{path} has {len(lines)} lines" for path, lines in zip(paths, files, strict=True)
        )
        raise InputError(f"{counts}: parallel files need one line for each pair")
    return [lines[:shortest] for lines in files]


def decode_lines(stream: IO[bytes], name: str) -> Iterator[str]:
    """Yield the lines of a user's stream, such as standard input, in the encoding in force."""
    return utf8_lines(in_utf8(stream, name), name)


def utf8_lines(stream: IO[bytes], name: str) -> Iterator[str]:
    """Yield a stream's lines as text, without their line ends.

    Only a line feed ends a line: U+2028 or a form feed would put parallel files out of step.
    """
    has_warned = False
    for number, line in enumerate(raw_lines(stream, name), start=1):
        line = without_line_end(line)
        if "\r" in line and not has_warned:
            message = f"{name}, line {number}: holds a bare CR, which is not taken for a line's end"
            warnings.warn(message, InputWarning, stacklevel=2)
            has_warned = True
        yield line


def raw_lines(stream: IO[bytes], name: str) -> Iterator[str]:
    """Yield a stream's lines with their line ends and any byte-order mark, as they were written."""
    for number, raw in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES + 1), b""), start=1):
        if len(raw) > MAX_LINE_BYTES:
            raise InputError(f"{name}, line {number}: longer than {MAX_LINE_BYTES >> 20} MB")
        mark = BYTE_ORDER_MARK if raw.startswith(codecs.BOM_UTF8) else ""
        yield mark + decode(raw, name, number)


def without_line_end(line: str) -> str:
    """Strip a line of its line end, and of a byte-order mark."""
    return line.removeprefix(BYTE_ORDER_MARK).rstrip("\r\n")


def decode(raw: bytes, name: str, first_line: int) -> str:
    """Decode UTF-8 that starts at `first_line` of the file `name`. An error names the line."""
    if first_line == 1:
        for kind in (kind for start, kind in _SIGNATURES.items() if raw.startswith(start)):
            raise InputError(f"{name}: is not text, but {kind}")
    try:
        text = raw.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        number = first_line + error.object.count(b"\n", 0, error.start)
        raise InputError(
            f"{name}, line {number}: byte 0x{error.object[error.start]:02x} is not UTF-8; "
            f"save the file as UTF-8, or {ADVICE}"
        ) from error
    if first_line == 1 and "\n" not in text and "\r" in text.rstrip("\r"):
        raise InputError(f"{name}, line 1: lines end in a bare CR; save it with LF or CRLF")
    if "\0" in text:
        number = first_line + text.count("\n", 0, text.index("\0"))
        raise InputError(f"{name}, line {number}: holds a NUL byte; if it is text, {ADVICE}")
    return text
