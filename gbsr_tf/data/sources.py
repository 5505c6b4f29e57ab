"""Loads the data that a `Config` names."""

import dataclasses
from pathlib import Path
from typing import Any

from gbsr_tf.common.activity import doing
from gbsr_tf.common.folders import default_data_dir
from gbsr_tf.data.dataset import Dataset
from gbsr_tf.settings.config import SOURCES, Config


@doing("Reading the data")
def load_dataset(config: Config, **tables: Any) -> Dataset:
    """`tables` are in memory, and take the place of the files of the same names.

    Each branch imports its own reader, since pandas and pooch are slow to import.
    """
    if config.dataset == "demo":
        from gbsr_tf.data.demo import make_demo

        return make_demo()
    if config.dataset is not None:
        from gbsr_tf.data.benchmarks import load_benchmark

        data_dir = Path(config.data_dir or default_data_dir()).expanduser()
        return load_benchmark(config.dataset, data_dir)
    from gbsr_tf.data.read.own_data import load_own_data

    sources = {name: getattr(config, name) for name in SOURCES} | tables
    data = load_own_data(**sources, options=config)
    # Events that nothing reads must not make it another run.
    is_read = data.cuts or any(config.played_taste_weight)
    return data if is_read else dataclasses.replace(data, events=None)
