"""What is stored comes back exactly, or not at all."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support import RELEASED

from gbsr_tf.common.atomic import replacing
from gbsr_tf.common.errors import UserError
from gbsr_tf.common.sparse import Matrix
from gbsr_tf.runs.folder import Checkpoint, RunFolder
from gbsr_tf.runs.storage import read_arrays, reading, write_arrays


def described(arrays):
    dense = {name: a.toarray() if isinstance(a, Matrix) else a for name, a in arrays.items()}
    return {n: (type(arrays[n]), a.dtype, a.shape, a.tolist()) for n, a in dense.items()}


def flips(path, bits):
    """Leaves each of `bits` flipped in turn."""
    whole = path.read_bytes()
    for bit in bits:
        damaged = bytearray(whole)
        damaged[bit // 8] ^= 1 << bit % 8
        path.write_bytes(damaged)
        yield


def test_no_flipped_bit_changes_or_hides_an_array():
    arrays = {
        "columns": np.arange(6, dtype=np.float32).reshape(2, 3).T,
        "none": np.empty((0, 2)),
        "text": np.array("张"),
        "sparse": Matrix(np.eye(2, 3, dtype=np.float32)),
        "last": np.array([True, False]),
    }
    path, expected = Path("a.npz"), described(arrays)
    with replacing(path) as file:
        checksum = write_arrays(file, arrays)
    assert (described(read_arrays(path)[0]), read_arrays(path)[1]) == (expected, checksum)

    bits, refused = range(0, 8 * path.stat().st_size, 13), 0
    for _ in flips(path, bits):
        try:
            with reading(path):
                found, _ = read_arrays(path)
        except UserError:
            refused += 1
        else:
            assert described(found) == expected
    assert refused > len(bits) / 2


def test_a_flipped_header_is_noticed_in_a_file_without_our_checksum():
    np.savez("a.npz", vectors=np.ones((3000, 4), np.float32))
    path = Path("a.npz")
    path.write_bytes(path.read_bytes().replace(b"(3000, 4)", b"(2000, 4)"))
    with pytest.raises(UserError, match="damaged"), reading(path):
        read_arrays(path)


def test_no_flipped_bit_renames_a_user_or_an_item(gbsr):
    gbsr(f"--interactions={RELEASED / 'clicks.csv'}", "--backbone=popularity", "--run_dir=r")
    path = Path("r/serving/ids.json")
    for _ in flips(path, range(0, 8 * path.stat().st_size, 67)):
        with pytest.raises(UserError, match=r"ids\.json is missing or damaged"):
            RunFolder(Path("r")).load_result()


@pytest.mark.parametrize("name", ["checkpoint", "link_weights"])
def test_a_member_lost_from_a_checkpoint_or_from_link_weights_is_noticed(name):
    folder = RunFolder(Path(shutil.copytree(RELEASED / "format_1" / "tuned_stopped", "r")))
    folder.save_link_weights(folder.load_link_weights())
    folder.save_checkpoint(Checkpoint([{}], [np.ones(2)], [np.ones(2)], [np.ones(2)]))
    for path in folder.path.glob("*.npz"):
        with np.load(path) as arrays:
            kept = {member: arrays[member] for member in arrays.files[:-1]}
        np.savez(path, **kept)
    with pytest.raises(UserError, match="missing or damaged"):
        getattr(folder, f"load_{name}")()


def test_equal_arrays_are_stored_once_and_come_back_apart():
    weights, indices = np.linspace(0, 1, 10_000), np.arange(10_000)
    arrays = {"a": weights, "b": weights.copy(), "c": np.append(weights[:-1], 2), "d": indices}
    arrays |= {"zero": np.zeros(1), "minus zero": -np.zeros(1), "e": indices.astype(np.int32)}
    with replacing(Path("a.npz")) as file:
        write_arrays(file, arrays)
    found, _ = read_arrays(Path("a.npz"))
    assert described(found) == described(arrays)
    assert not np.shares_memory(found["a"], found["b"])
    assert Path("a.npz").stat().st_size < 185_000
