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

from gbsr_tf.data import limits
from gbsr_tf.data.limits import check_limit
from gbsr_tf.errors import UserError

BYTE_ORDER_MARK = "\ufeff"

# What the decompressors raise. RuntimeError is a zip file's password, ImportError a missing codec.
_UNREADABLE = (
    *(OSError, EOFError, ValueError, RuntimeError, ImportError),
    *(zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError),
)


@contextlib.contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """Yields the text, decompressed as its suffix says, with every kind of line end as "\\n"."""
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        with get_handle(path.absolute(), "rb", compression="infer", is_text=False) as opened:
            yield io.TextIOWrapper(opened.handle, codec)
    except UnicodeError:
        raise _not_text(path, encoding) from None
    except _UNREADABLE as error:
        raise UserError(f"Cannot read {path}: {str(error).strip()}") from None


def check_text(path: Path, encoding: str) -> None:
    """Passes over the file in constant memory, since a compressed one hides its real size."""
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise UserError(f"--encoding={encoding} is unknown. Try cp1252 or utf-16.") from None
    check_limit(path, path.stat().st_size, limits.MAX_BYTES, "bytes")
    size = lines = open_line = 0
    with open_text(path, encoding) as text:
        while block := text.read(limits.MAX_LINE_LENGTH):
            if "\0" in block:
                raise _not_text(path, encoding)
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


def _not_text(path: Path, encoding: str) -> UserError:
    return UserError(
        f"{path} is not {encoding} text. Save it as UTF-8, or name its encoding: Windows "
        "programs often need --encoding=cp1252 or --encoding=utf-16."
    )
