"""The exceptions that stand for something a user can put right."""

from collections.abc import Sequence


class UserError(Exception):
    """A wrong setting, file or id. The message names the cause and, where it can, the cure."""


class FieldError(UserError):
    """One wrong value. The message starts with `field`, which the command line shows as a flag."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(field, problem)
        self.field, self.problem = field, problem

    def __str__(self) -> str:
        return f"{self.field} {self.problem}"


class UnknownIdError(FieldError):
    """`ids` are those in `field` that the run does not know."""

    def __init__(self, field: str, problem: str, ids: Sequence[str] = ()) -> None:
        super().__init__(field, problem)
        self.ids = list(ids)

    def __str__(self) -> str:
        return f"{self.field}: {self.problem}"


class NotPublishedError(UserError):
    """A run that may be unfit to serve. The published version is as it was."""
