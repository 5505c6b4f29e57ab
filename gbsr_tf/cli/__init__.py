"""The command line: the only part of the package that knows absl flags."""

import io
import logging
import os
import sys
from collections.abc import Sequence

from gbsr_tf.cli import serve, train
from gbsr_tf.errors import UserError

_COMMANDS = {"train": train.main, "recommend": serve.recommend, "export": serve.export}


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command. Returns 0, 2 for a user's mistake, or 1 if the system failed it."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    name = arguments.pop(0) if arguments and not arguments[0].startswith("-") else "train"
    log, handler = logging.getLogger("gbsr_tf"), logging.StreamHandler()
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Ids come back as written, in any locale.
    try:
        if name not in _COMMANDS:
            raise UserError(f"Unknown command {name!r}. Commands: {', '.join(_COMMANDS)}.")
        _COMMANDS[name](arguments)
        sys.stdout.flush()
    except UserError as error:
        log.error("Error: %s", error)
        return 2
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would flush, and fail, again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        log.error("Error: %s. Put that right and repeat the command; nothing saved is lost.", error)
        return 1
    except KeyboardInterrupt:
        log.error("Interrupted. The same command goes on from the last whole epoch.")
        return 130
    return 0
