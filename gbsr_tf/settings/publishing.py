"""The settings of `--publish`. They are no part of a run, and so no part of `Config`."""

import dataclasses
from typing import Any, Self

from gbsr_tf.common.errors import FieldError
from gbsr_tf.settings.fields import Settings, setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class Publishing(Settings):
    publish: str | None = setting(
        None, "A folder whose current version this run becomes, if it passes the checks."
    )
    keep: int = setting(5, "How many published versions stay, with the current one.", at_least=1)
    force: bool = setting(False, "Publish a run that the checks refuse.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.publish and (self.force or self.keep != Publishing.keep):
            raise FieldError("publish", "is missing, and keep and force apply only to it.")

    @classmethod
    def taken_from(cls, given: dict[str, Any]) -> Self:
        """Removes its own settings from `given`, which leaves those of the run."""
        own = {field.name: given.pop(field.name, None) for field in dataclasses.fields(cls)}
        return cls(**{name: value for name, value in own.items() if value is not None})
