"""The settings that say how a user's own files are read and split."""

import dataclasses

from gbsr_tf.settings import Settings, setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class InputOptions(Settings):
    """A run's identity holds what was read, so most of these need not be part of it."""

    split_seed: int = setting(
        0, "Seed of the test and validation splits.", at_least=0, below=2**31
    )
