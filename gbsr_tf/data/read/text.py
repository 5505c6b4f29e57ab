"""Opens text files, and refuses those that are too large or not text."""

import codecs
import contextlib
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from pandas.io.common import get_handle

from gbsr_tf.common.errors import UserError
from gbsr_tf.data.read import limits
from gbsr_tf.data.read.limits import check_limit

BYTE_ORDER_MARK = "\ufeff"

# What the decompressors raise. RuntimeError is a zip file's password, ImportError a missing codec.
_UNREADABLE = (
    *(OSError, EOFError, ValueError, RuntimeError, ImportError),
    *(zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError),
)


def is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


@contextlib.contextmanager
def open_text(path: Path, encoding: str, flag: str = "--encoding") -> Iterator[TextIO]:
    """Yields the text, decompressed as its suffix says, with every kind of line end as "\\n"."""
    try:
        codec = "utf-8-sig" if is_utf8(encoding) else encoding
        with get_handle(path.absolute(), "rb", compression="infer", is_text=False) as opened:
            yield io.TextIOWrapper(opened.handle, codec)
    except UnicodeError:
        raise _not_text(path, encoding, flag) from None
    except _UNREADABLE as error:
        raise UserError(f"Cannot read {path}: {str(error).strip()}") from None


def check_text(path: Path, encoding: str, flag: str) -> None:
    """Passes over the file in constant memory, since a compressed one hides its real size."""
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise UserError(f"{flag}={encoding} is unknown. Try cp1252 or utf-16.") from None
    check_limit(path, path.stat().st_size, limits.MAX_BYTES, "bytes")
    with open_text(path, "latin-1") as raw:
        has_mark = raw.read(3).encode("latin-1") == codecs.BOM_UTF8
    if has_mark and not is_utf8(encoding):
        raise UserError(
            f"{path} starts with the byte order mark of UTF-8, so it is not {encoding} text. Pass "
            f"{flag}=utf-8. Only --social may differ from the other files, by --social_encoding."
        )
    size = lines = open_line = 0
    with open_text(path, encoding, flag) as text:
        while block := text.read(limits.MAX_LINE_LENGTH):
            if "\0" in block:
                raise _not_text(path, encoding, flag)
            first, line_end, rest = block.partition("\n")
            size, lines, open_line = (
                size + len(block),
                lines + block.count("\n"),
                open_line + len(first),
            )
            check_limit(path, open_line, limits.MAX_LINE_LENGTH, "characters in a line")
            check_limit(path, size, limits.MAX_BYTES, "characters")
            check_limit(path, lines, limits.MAX_ROWS, "lines")
            if line_end:
                open_line = len(rest) - rest.rfind("\n") - 1


def _not_text(path: Path, encoding: str, flag: str) -> UserError:
    return UserError(
        f"{path} is not {encoding} text. Save it as UTF-8, or name its encoding: Windows "
        f"programs often need {flag}=cp1252 or {flag}=utf-16."
    )
