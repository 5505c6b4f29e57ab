"""The settings of an audit of links."""

import dataclasses

from gbsr_tf.settings.fields import setting
from gbsr_tf.settings.inputs import InputOptions


@dataclasses.dataclass(frozen=True, kw_only=True)
class AuditOptions(InputOptions):
    """An audit splits nothing, so the settings of the split have no effect on it."""

    seed: int = setting(0, "Seed of the noise that is learned from.", at_least=0, below=2**31)
