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
from gbsr_tf.data.read.schema import Schema

# What the decompressors raise. RuntimeError is a zip file's password, ImportError a missing codec.
_UNREADABLE = (
    *(OSError, EOFError, ValueError, RuntimeError, ImportError),
    *(zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError),
)


@contextlib.contextmanager
def open_text(path: Path, schema: Schema, skip: int = 0) -> Iterator[TextIO]:
    """Yields the text, decompressed as its suffix says, with every kind of line end as "\\n"."""
    encoding, flag = schema.encoding, schema.flag("encoding")
    try:
        "".encode(encoding)
    except LookupError, ValueError:
        raise UserError(f"{flag}={encoding} is unknown. Try cp1252 or utf-16.") from None
    is_utf8 = codecs.lookup(encoding).name.startswith("utf-8")
    try:
        with get_handle(path.absolute(), "rb", compression="infer", is_text=False) as opened:
            start = opened.handle.read(8)
            opened.handle.seek(0)
            if start.startswith(codecs.BOM_UTF8) and not is_utf8:
                raise UserError(
                    f"{path} starts with the byte order mark of UTF-8, so it is not {encoding} "
                    f"text. Pass {flag}=utf-8. Only --social may differ, by --social_encoding."
                )
            text = io.TextIOWrapper(opened.handle, "utf-8-sig" if is_utf8 else encoding)
            for _ in range(skip):
                text.readline()
            yield text
    except UnicodeError:
        cure = (
            f"It is Parquet: pass {schema.format_flag}=parquet."
            if start.startswith(b"PAR1")
            else f"Save it as UTF-8, or name its encoding: Windows programs often need "
            f"{flag}=cp1252 or {flag}=utf-16."
        )
        raise UserError(f"{path} is not {encoding} text. {cure}") from None
    except _UNREADABLE as error:
        raise UserError(f"Cannot read {path}: {str(error).strip()}") from None


def check_text(label: Path, parts: list[Path], schema: Schema) -> None:
    """Counts in constant memory before anything is parsed, since compression hides the size."""
    check_limit(label, sum(path.stat().st_size for path in parts), limits.MAX_BYTES, "bytes")
    size = lines = gaps = 0
    for path in parts:
        with open_text(path, schema) as text:
            while block := text.read(min(2**18, limits.MAX_LINE_LENGTH)):
                rest = text.readline(limits.MAX_LINE_LENGTH + 1)
                if "\0" in block or "\0" in rest:
                    raise UnicodeError
                last_line = len(block) - block.rfind("\n") + len(rest) - 2
                size, lines = size + len(block) + len(rest), lines + (block + rest).count("\n")
                check_limit(label, last_line, limits.MAX_LINE_LENGTH, "characters in a line")
                check_limit(label, size, limits.MAX_BYTES, "characters")
                check_limit(label, lines, limits.MAX_ROWS, "lines")
                if schema.format == "adjacency":
                    gaps += sum(map((block + rest).count, " \t"))
                    check_limit(label, gaps, limits.MAX_ROWS, "pairs")
