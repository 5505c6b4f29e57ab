"""The default command: train, resume or show a run."""

from collections.abc import Sequence

from gbsr_tf.cli.flags import parse
from gbsr_tf.settings.config import Config

USAGE = """Graph Bottlenecked Social Recommendation. In a checkout, `python run.py` is `gbsr`.

  gbsr                                                   train on the built-in demo
  gbsr --dataset=yelp --beta=2.0 --sigma2=0.25           the paper's method on a benchmark
  gbsr --interactions=clicks.csv --social=follows.csv    train on your own files
  gbsr recommend | export | links | sweep | report       each has a --help of its own

The same command again resumes a run, or prints its result. --flagfile=FILE reads flags from a
file, and --noNAME turns a switch off. Shown here are the paper's values, which a dataset or a
preset may change:
"""


def main(arguments: Sequence[str]) -> None:
    given = parse(arguments, Config, USAGE)

    # Only now, so that --help and a wrong flag are answered at once.
    from gbsr_tf.data.sources import load_dataset
    from gbsr_tf.runs.folder import resolve_for_run
    from gbsr_tf.training.pipeline import run
    from gbsr_tf.training.summary import summarise

    config = resolve_for_run(**given)
    folder, metrics = run(config, load_dataset(config))
    print(summarise(config, metrics))
    print(f"Run folder: {folder.path}")
