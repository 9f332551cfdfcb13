"""Text files in an encoding that the user names. They become UTF-8 as they are read.

One setting, which `using_encoding` makes, serves every reader that a command or a function calls.
"""

import codecs
import contextlib
import contextvars
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from tfseqgen.errors import InputError

# A name for every file, or FILE=NAME for one, or several of those.
Encoding = str | Sequence[str] | None
ADVICE = "name its encoding, as in --encoding cp1252 or utf-16 (encoding= in Python)"
_UTF8 = ("utf-8", "utf-8-sig")
_BYTES_AT_ONCE = 2**16
_EVERY_FILE = ""
_BY_FILE: contextvars.ContextVar[dict[str, str]] = contextvars.ContextVar("encodings")


@contextlib.contextmanager
def using_encoding(encoding: Encoding) -> Iterator[None]:
    """Read users' text files in this encoding. With None, the caller's setting stays."""
    token = _BY_FILE.set(_BY_FILE.get({}) if encoding is None else parse_encoding(encoding))
    try:
        yield
    finally:
        _BY_FILE.reset(token)


def parse_encoding(encoding: Encoding) -> dict[str, str]:
    """Return the codec of each file that is named. That of all the others has an empty key."""
    by_file = {}
    for entry in encoding if isinstance(encoding, list | tuple) else [encoding]:
        file, _, name = str(entry).rpartition("=")
        try:
            io.TextIOWrapper(io.BytesIO(), name)  # Refuses codecs that are not for text, too.
        except (LookupError, ValueError):
            raise InputError(f"{name!r:.40} is not an encoding, such as cp1252 or utf-16") from None
        if file and not Path(file).exists():
            raise InputError(f"{file}: is given an encoding, but there is no such file")
        by_file[file and str(Path(file).resolve())] = codecs.lookup(name).name
    return by_file


def in_utf8(stream: Any, name: str) -> IO[bytes]:
    """Return the bytes of the user's file `name` as UTF-8."""
    by_file = _BY_FILE.get({})
    own = by_file.get(str(Path(name).resolve())) if by_file else None
    codec = own or by_file.get(_EVERY_FILE, _UTF8[0])
    if codec in _UTF8:
        return stream
    return io.BufferedReader(_Recoded(stream, name, codec, is_own=own is not None))


def was_recoded(stream: Any) -> bool:
    return isinstance(getattr(stream, "raw", None), _Recoded)


class _Recoded(io.RawIOBase):
    """A stream in another encoding, as UTF-8. It passes on what has arrived, without waiting.

    Args:
        is_own: whether the encoding was named for this very file.
    """

    def __init__(self, stream: Any, name: str, codec: str, *, is_own: bool) -> None:
        self._blocks = self._recode(stream, name, codec, is_checked=is_own)
        self._waiting = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._waiting = self._waiting or next(filter(None, self._blocks), b"")
        given, self._waiting = self._waiting[: len(buffer)], self._waiting[len(buffer) :]
        buffer[: len(given)] = given
        return len(given)

    @staticmethod
    def _recode(stream: Any, name: str, codec: str, *, is_checked: bool) -> Iterator[bytes]:
        block, line = stream.read1(_BYTES_AT_ONCE), 1
        if block.startswith(codecs.BOM_UTF8):  # The file states its own encoding.
            codec, is_checked = _UTF8[0], True
        decoder = codecs.getincrementaldecoder(codec)()
        while True:
            if not (is_checked or block.isascii()):
                _refuse_utf8(block, name, codec)
                is_checked = True
            try:
                text = decoder.decode(block, final=not block)
                yield text.encode()
            except UnicodeError as error:
                if isinstance(error, UnicodeDecodeError):
                    line += error.object[: error.start].decode(codec, "ignore").count("\n")
                cause = getattr(error, "reason", error)
                raise InputError(f"{name}, line {line}: is not {codec}: {cause}") from error
            if not block:
                return
            block, line = stream.read1(_BYTES_AT_ONCE), line + text.count("\n")


def _refuse_utf8(block: bytes, name: str, codec: str) -> None:
    """Refuse UTF-8 among files of another encoding, in which it would be garbled silently."""
    try:
        text, _ = codecs.utf_8_decode(block)
    except UnicodeDecodeError:
        return
    if not text.isascii() and "\0" not in text:
        raise InputError(
            f"{name}: is UTF-8, not {codec}; name the encoding of each file that needs it, as in "
            f"--encoding FILE={codec}"
        )
