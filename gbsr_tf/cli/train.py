"""The default command: train, resume or show a run."""

import dataclasses
from collections.abc import Sequence

from gbsr_tf.cli.flags import parse
from gbsr_tf.common.heap import own_the_heap
from gbsr_tf.settings.config import Config
from gbsr_tf.settings.publishing import Publishing

USAGE = """Graph Bottlenecked Social Recommendation. In a checkout, `python run.py` is `gbsr`.

  gbsr                                                   train on the built-in demo
  gbsr --dataset=yelp --beta=2.0 --sigma2=0.25           the paper's method on a benchmark
  gbsr --interactions=clicks.csv --social=follows.csv    train on your own files
  gbsr --interactions=clicks.csv --publish=live          train, and make it the version to serve

Other commands, each with a --help of its own: recommend, similar, serve, rollback, export,
evaluate, links, sweep and report.

The same command again resumes a run, or prints its result. --flagfile=FILE reads flags from a
file, and --noNAME turns a switch off. Shown here are the paper's values, which a dataset or a
preset may change:
"""


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Flags(Config, Publishing):
    pass


def main(arguments: Sequence[str]) -> None:
    given = parse(arguments, _Flags, USAGE)
    publishing = Publishing.taken_from(given)
    own_the_heap()

    # Only now, so that --help and a wrong flag are answered at once.
    from gbsr_tf.data.sources import load_dataset
    from gbsr_tf.runs.folder import resolve_for_run
    from gbsr_tf.training.nightly import run_and_publish
    from gbsr_tf.training.summary import summarise

    config = resolve_for_run(**given)
    folder, metrics = run_and_publish(config, load_dataset(config), publishing)
    print(summarise(config, metrics))
    print(f"Run folder: {folder.path}")
