"""Named dense and sparse arrays in one `.npz` file that notices damage."""

import contextlib
import errno
import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import scipy.sparse

from gbsr_tf.common.errors import UserError
from gbsr_tf.common.sparse import Matrix

_CHECKSUM, _LAYOUT = "checksum", "layout"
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
def reading(path: Path, cure: str | None = None) -> Iterator[Path]:
    """Turns a failure to read one of a run's files into a message."""
    try:
        yield path
    except (OSError, *_DAMAGE) as error:
        # A damaged offset is an invalid seek. Other errors of the system are not the file's fault.
        if isinstance(error, OSError) and error.errno not in (None, errno.ENOENT, errno.EINVAL):
            raise
        cure = cure or "Restore it, or train into a new --run_dir."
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
    members: dict[str, Any] = {_CHECKSUM: checksum} | _packed(dense)
    np.savez(file, **members)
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
    stored = arrays.pop(_CHECKSUM, None)
    if _LAYOUT in arrays:
        layout = json.loads(arrays[_LAYOUT].item())
        arrays = {n: arrays[m].astype(dtype, copy=n != m) for n, (m, dtype) in layout.items()}
    checksum = _checksum(arrays)
    if stored is not None and stored.item() != checksum:
        raise ValueError("its checksum differs")
    for name in [key.removesuffix("/indptr") for key in arrays if key.endswith("/indptr")]:
        data, indices, indptr, shape = (arrays.pop(f"{name}/{part}") for part in _SPARSE_PARTS)
        arrays[name] = Matrix((data, indices, indptr), tuple(shape))
    return arrays, checksum


def _packed(arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Returns the members to store, and a layout that gives each array's member and type.

    Equal arrays, such as the patterns of a user's matrices, share a member. Indices take the
    smallest type that holds them.
    """
    members: dict[str, np.ndarray] = {}
    layout = {}
    for name, array in arrays.items():
        small = array
        if array.dtype.kind == "i" and array.size and array.min() >= 0:
            small = array.astype(np.min_scalar_type(array.max()))
        member = next((n for n, other in members.items() if _is_same(small, other)), name)
        members[member], layout[name] = small, (member, array.dtype.str)
    return {_LAYOUT: np.bytes_(json.dumps(layout))} | members


def _is_same(one: np.ndarray, other: np.ndarray) -> bool:
    """Bit for bit. Unequal arrays nearly always differ at once, so the start is tried first."""
    return (
        (one.shape, one.dtype) == (other.shape, other.dtype)
        and one.flat[:64].tobytes() == other.flat[:64].tobytes()
        and np.array_equal(one.ravel().view(np.uint8), other.ravel().view(np.uint8))
    )


def _checksum(arrays: Mapping[str, np.ndarray]) -> str:
    crc = 0
    for name, array in arrays.items():
        crc = zlib.crc32(f"{name} {array.dtype.str} {array.shape}".encode(), crc)
        crc = zlib.crc32(array.ravel().data, crc)
    return f"{crc:08x}"
