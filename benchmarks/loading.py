"""Times `load_own_data` on generated files: python -m benchmarks.loading [--rows=N]."""

import argparse
import multiprocessing
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

_ROWS_AT_A_TIME = 100_000


def write_files(clicks: Path, follows: Path, rows: int) -> None:
    """Writes `rows` clicks and a tenth as many links. Random order is the slowest to read."""
    rng = np.random.default_rng(0)
    users, items = rows // 10, rows // 50
    with clicks.open("w") as click_file, follows.open("w") as follow_file:
        click_file.write("user_id,item_id,rating,timestamp\n")
        follow_file.write("follower,followee\n")
        for _ in range(rows // _ROWS_AT_A_TIME):
            table = rng.integers([users, items, 5, 10**9], size=(_ROWS_AT_A_TIME, 4)).tolist()
            click_file.writelines(f"user{u},item{i},{r + 1},{t}\n" for u, i, r, t in table)
            links = rng.integers(users, size=(_ROWS_AT_A_TIME // 10, 2)).tolist()
            follow_file.writelines(f"user{a},user{b}\n" for a, b in links)


def load(clicks: Path, follows: Path, hide_pyarrow: bool) -> None:
    """Prints the time and the peak memory of this process, which must be a fresh one."""
    if hide_pyarrow:
        sys.modules["pyarrow"] = None  # type: ignore[assignment]
    from gbsr_tf.common.activity import peak_gb
    from gbsr_tf.data.description import data_report
    from gbsr_tf.data.read.own_data import load_own_data
    from gbsr_tf.settings.inputs import InputOptions

    start, cpu_start = time.perf_counter(), time.process_time()
    report = data_report(load_own_data(clicks, follows, options=InputOptions()))
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    print(
        f"{report[0]}\n{clicks.stat().st_size / 1e6:.0f} MB: {seconds:.1f} s elapsed, "
        f"{cpu_seconds:.1f} s of CPU, {peak_gb():.2f} GB at the peak",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--hide_pyarrow", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "clicks.csv"), Path(folder, "follows.csv")
        write_files(*files, arguments.rows)
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(load, (*files, arguments.hide_pyarrow))


if __name__ == "__main__":
    main()
