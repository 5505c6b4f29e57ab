"""Every command on generated data: `python -m benchmarks.commands 1x 10x [--only=train,...]`.

Each runs in a process of its own. One that `--only` leaves out keeps its recorded cost and commit.
`yelp` stands for the timings on that benchmark, beside their yardsticks.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from benchmarks import generated
from benchmarks.records import Result, load, record
from benchmarks.timing import in_fresh_process, yardstick_cost
from gbsr_tf import cli
from gbsr_tf.common.activity import counting_costs, peak_gb

CHECKED_USERS = 5000


def _measured(action: Callable[[], object]) -> Result:
    """Runs in the fresh process. Its CPU time and peak include the imports."""
    with counting_costs() as steps, Path(os.devnull).open("w") as null, redirect_stdout(null):
        action()
    return {"cpu_seconds": time.process_time(), "peak_gb": peak_gb(), "steps": steps}


def cost(action: Callable[[], object]) -> Result:
    start = time.perf_counter()
    found = in_fresh_process(_measured, action)
    return {"seconds": time.perf_counter() - start, **found}


def _command(*arguments: str) -> None:
    if cli.main(arguments):
        raise RuntimeError(f"gbsr {' '.join(arguments)} failed.")


def _python_train(clicks: Path, follows: Path, folder: Path) -> None:
    import pandas as pd

    import gbsr_tf

    gbsr_tf.train(pd.read_csv(clicks), pd.read_csv(follows), run_dir=folder)


def _python_recommend(folder: Path) -> None:
    import gbsr_tf

    gbsr_tf.Run(folder).recommend()


def _share_of_exact(folder: Path) -> float:
    """Returns how much of some users' exact top 20 is in the lists that all users get."""
    import gbsr_tf

    run = gbsr_tf.Run(folder)
    lists = run.recommend(k=20)
    exact = run.recommend(lists.user.drop_duplicates().sample(CHECKED_USERS, random_state=0), k=20)
    return len(exact.merge(lists, on=["user", "item"])) / len(exact)


def _recorded(size: str) -> Result:
    old = load().get(f"commands_{size}", {"commands": {}})
    costs = {name: {"commit": old["commit"]} | each for name, each in old["commands"].items()}
    return {"commands": costs, "share_of_exact": old.get("share_of_exact")}


def on_generated(size: str, only: Sequence[str]) -> Result:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        clicks, follows = in_fresh_process(generated.write, generated.SHAPES[size], folder)
        files, run = (f"--interactions={clicks}", f"--social={follows}"), folder / "run"
        on_run = f"--run_dir={run}"
        actions: dict[str, Callable[[], object]] = {
            "train": partial(_command, *files, on_run),
            "recommend_one": partial(_command, "recommend", on_run, "--users=7"),
            "recommend": partial(_command, "recommend", on_run),
            "similar": partial(_command, "similar", on_run, "--items=7"),
            "export": partial(_command, "export", on_run, f"--out={folder / 'export'}"),
            "report": partial(_command, "report", on_run, f"--out={folder / 'report'}"),
            "links": partial(_command, "links", *files, f"--out={folder / 'links'}"),
            "python_train": partial(_python_train, clicks, follows, folder / "other"),
            "python_recommend": partial(_python_recommend, run),
        }
        chosen = [name for name in actions if name == "train" or not only or name in only]
        result = _recorded(size)
        result["commands"] |= {name: cost(actions[name]) for name in chosen}
        if "recommend" in chosen:
            result["share_of_exact"] = in_fresh_process(_share_of_exact, run)
    return result | {"shape": generated.SHAPES[size]._asdict()}


def _als_fit_and_rank() -> None:
    import numpy as np
    from implicit.cpu.als import AlternatingLeastSquares
    from scipy import sparse
    from threadpoolctl import threadpool_limits

    import gbsr_tf
    from gbsr_tf.common.activity import doing

    pairs = sparse.csr_matrix(gbsr_tf.load(dataset="yelp").train)
    with doing("ALS"):
        best = load()["yelp_als_0"]["setting"]
        model = AlternatingLeastSquares(best["factors"], best["regularization"], best["alpha"])
        with threadpool_limits(1, "blas"):  # As its documentation asks.
            model.fit(pairs, show_progress=False)
        model.recommend(np.arange(pairs.shape[0]), pairs, N=20)


def on_yelp() -> Result:
    """Returns the middle one of three rounds, since the yardstick is noisy too."""
    rounds = [_round_on_yelp() for _ in range(3)]
    ratios = [each["commands"]["tuned"]["seconds"] / each["yardstick_seconds"] for each in rounds]
    return rounds[ratios.index(statistics.median(ratios))] | {"tuned_yardsticks": ratios}


def _round_on_yelp() -> Result:
    import gbsr_tf

    data = gbsr_tf.load(dataset="yelp")
    with tempfile.TemporaryDirectory() as folder:
        tuned = partial(_command, "--dataset=yelp", "--preset=tuned")
        actions: dict[str, Callable[[], object]] = {
            "tuned": partial(tuned, f"--run_dir={folder}/tuned"),
            "closed_form": partial(tuned, "--epochs=0", f"--run_dir={folder}/closed"),
            "recommend": partial(_command, "recommend", f"--run_dir={folder}/tuned", "--k=20"),
            "als": _als_fit_and_rank,
        }
        costs = {name: cost(action) for name, action in actions.items()}
    yardstick = in_fresh_process(yardstick_cost, data.train, data.social, 15)
    return {"commands": costs, "yardstick_seconds": yardstick.seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="+", choices=[*generated.SHAPES, "yelp"])
    parser.add_argument("--only", type=lambda text: text.split(","), default=[])
    given = parser.parse_args()
    for size in given.sizes:
        measure = on_yelp if size == "yelp" else partial(on_generated, size, given.only)
        print(record(f"commands_{size}", measure))


if __name__ == "__main__":
    main()
