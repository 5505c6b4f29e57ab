"""Downloads come from a loopback server, of files that the test makes."""

import collections
import functools
import hashlib
import http.server
import os
import pickle
import threading
from pathlib import Path

import numpy as np
import pytest

from gbsr_tf.common.errors import UserError
from gbsr_tf.data import benchmarks


def save_as_the_authors_did(path, contents):
    """NumPy 1 named `numpy.core` in its pickles."""
    with path.open("wb") as file:
        header = {"descr": "|O", "fortran_order": False, "shape": ()}
        np.lib.format.write_array_header_1_0(file, header)
        file.write(pickle.dumps(np.array(contents, object), 3).replace(b"._core", b".core"))


@pytest.fixture
def served(tmp_path, monkeypatch):
    folder = tmp_path / "server" / "yelp"
    folder.mkdir(parents=True)
    contents = [{0: [0, 1], 1: [2]}, {1: [3], 2: []}, {0: {1}, 1: {0, 2}, 2: {1}}]
    for name, lists in zip(benchmarks.FILES, contents, strict=True):
        save_as_the_authors_did(folder / name, collections.defaultdict(list, lists))
    sums = [hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in benchmarks.FILES]
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder.parent)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setitem(benchmarks.SHA256, "yelp", sums)
        monkeypatch.setattr(benchmarks, "BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("time.sleep", lambda seconds: None)
        yield folder
        server.shutdown()


def test_files_are_downloaded_once(served, tmp_path):
    first = benchmarks.load_benchmark("yelp", tmp_path / "data")
    assert first.train.toarray().tolist() == [[1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0]]
    assert (first.test.nnz, first.social.nnz) == (1, 4)
    served.rename(served.with_name("gone"))
    assert benchmarks.load_benchmark("yelp", tmp_path / "data").digest() == first.digest()


def test_a_download_is_retried_and_others_can_read_it(served, tmp_path, monkeypatch):
    away = served.rename(served.with_name("away"))
    monkeypatch.setattr("time.sleep", lambda seconds: away.rename(served))
    folder = tmp_path / "data" / "yelp"
    folder.mkdir(parents=True)
    folder.chmod(0o755)
    benchmarks.load_benchmark("yelp", folder.parent)
    assert [path.stat().st_mode & 0o777 for path in folder.iterdir()] == [0o644] * 3


def test_a_download_on_a_terminal_shows_a_bar(served, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    benchmarks.load_benchmark("yelp", tmp_path / "data")
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("fault", "cause"), [("corrupt", "wrong checksum"), ("missing", "HTTP 404")]
)
def test_a_failed_download_keeps_nothing_and_says_what_to_put_where(served, gbsr, fault, cause):
    file = served / "traindata.npy"
    file.unlink() if fault == "missing" else file.write_bytes(b"<html>")
    message = gbsr("--dataset=yelp", "--data_dir=data", status=2).err
    for part in (cause, *benchmarks.FILES, str(Path("data", "yelp"))):
        assert part in message
    assert not [path for path in served.parents[1].glob("data/**/*") if path.is_file()]


def test_a_damaged_local_file_is_named_and_left_alone(served, gbsr):
    (served / "testdata.npy").write_bytes(b"mine")
    message = gbsr("--dataset=yelp", f"--data_dir={served.parent}", status=2).err
    assert "testdata.npy is damaged" in message
    assert (served / "testdata.npy").read_bytes() == b"mine"


def test_a_pickle_cannot_call_anything_else(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    save_as_the_authors_did(tmp_path / "file.npy", {0: MakesAFolder()})
    with pytest.raises(UserError, match="mkdir, which is not allowed"):
        benchmarks.read_pairs(tmp_path / "file.npy")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("douban_book", (13_024, 22_347, 478_730, 119_690, 169_150, 8)),
        ("yelp", (19_539, 22_228, 367_645, 83_239, 727_384, 0)),
        ("epinions", (18_202, 47_449, 273_946, 64_454, 595_259, 155)),
    ],
)
def test_the_real_files_have_their_counts(benchmark_dir, name, counts):
    data = benchmarks.load_benchmark(name, benchmark_dir)
    sizes = data.train.nnz, data.test.nnz, data.social.nnz, data.social.diagonal().sum()
    assert (*data.train.shape, *sizes) == counts
    assert not data.train.multiply(data.test).nnz
    assert not (data.social != data.social.T).nnz
