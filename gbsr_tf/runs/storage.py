"""Named dense and sparse arrays in one `.npz` file that notices damage."""

import contextlib
import errno
import io
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import scipy.sparse

from gbsr_tf.common.errors import UserError
from gbsr_tf.common.sparse import Matrix

_CHECKSUM = "checksum"
_SPARSE_PARTS = ("data", "indices", "indptr", "shape")
# zipfile takes a damaged header's word that a member is encrypted or compressed.
_DAMAGE = (
    ValueError,
    LookupError,
    TypeError,
    EOFError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)


@contextlib.contextmanager
def reading(path: Path, cure: str = "Restore it, or train into a new --run_dir.") -> Iterator[Path]:
    """Turns a failure to read one of a run's files into a message."""
    try:
        yield path
    except (OSError, *_DAMAGE) as error:
        # A damaged offset is an invalid seek. Other errors of the system are not the file's fault.
        if isinstance(error, OSError) and error.errno not in (None, errno.ENOENT, errno.EINVAL):
            raise
        raise UserError(f"{path} is missing or damaged ({error}). {cure}") from error


def write_arrays(file: IO[bytes], arrays: Mapping[str, Any]) -> str:
    """Writes each `Matrix`, and whatever `np.asarray` takes. Returns their checksum."""
    dense: dict[str, Any] = {}
    for name, array in arrays.items():
        if scipy.sparse.issparse(array):
            dense |= {f"{name}/{part}": np.asarray(getattr(array, part)) for part in _SPARSE_PARTS}
        else:
            dense[name] = np.asarray(array)
    checksum = _checksum(dense)
    # First, since damage to the zip's directory can hide all the members after some point.
    dense = {_CHECKSUM: checksum} | dense
    np.savez(file, **dense)
    return checksum


def read_arrays(path: Path) -> tuple[dict[str, Any], str]:
    """Returns what `write_arrays` wrote, and its checksum. Call it within `reading`."""
    with zipfile.ZipFile(path) as archive:
        # `np.load` stops where an array's header says, and so may never reach the member's CRC.
        # That CRC is all that guards a file of format 1.
        arrays: dict[str, Any] = {
            name.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(archive.read(name)))
            for name in archive.namelist()
        }
    stored, checksum = arrays.pop(_CHECKSUM, None), _checksum(arrays)
    if stored is not None and stored.item() != checksum:
        raise ValueError("its checksum differs")
    for name in [key.removesuffix("/indptr") for key in arrays if key.endswith("/indptr")]:
        data, indices, indptr, shape = (arrays.pop(f"{name}/{part}") for part in _SPARSE_PARTS)
        arrays[name] = Matrix((data, indices, indptr), tuple(shape))
    return arrays, checksum


def _checksum(arrays: Mapping[str, np.ndarray]) -> str:
    crc = 0
    for name, array in arrays.items():
        crc = zlib.crc32(f"{name} {array.dtype.str} {array.shape}".encode(), crc)
        crc = zlib.crc32(array.ravel().data, crc)
    return f"{crc:08x}"
