"""The one exception that stands for something a user can put right."""


class UserError(Exception):
    """A wrong setting, file or id. The message names the cause and, where it can, the cure."""
