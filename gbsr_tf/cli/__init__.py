"""The command line: the only part of the package that knows absl flags."""

import io
import logging
import os
import pkgutil
import sys
from collections.abc import Sequence

from gbsr_tf.common.console import logging_to_stderr
from gbsr_tf.common.errors import FieldError, UserError

# By name, so that a command imports only what it needs.
_COMMANDS = {
    "train": "gbsr_tf.cli.train:main",
    "recommend": "gbsr_tf.cli.recommend:recommend",
    "similar": "gbsr_tf.cli.recommend:similar",
    "serve": "gbsr_tf.cli.serve:serve",
    "rollback": "gbsr_tf.cli.serve:rollback",
    "export": "gbsr_tf.cli.recommend:export",
    "evaluate": "gbsr_tf.cli.evaluate:main",
    "links": "gbsr_tf.cli.links:main",
    "sweep": "gbsr_tf.cli.compare:sweep",
    "report": "gbsr_tf.cli.compare:report",
}


log = logging.getLogger(__name__)


@logging_to_stderr()
def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command. Returns 0, 2 for a user's mistake, or 1 if the system failed it."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    name = arguments.pop(0) if arguments and not arguments[0].startswith("-") else "train"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Ids come back as written, in any locale.
    try:
        if name not in _COMMANDS:
            raise UserError(f"Unknown command {name!r}. Commands: {', '.join(_COMMANDS)}.")
        status = pkgutil.resolve_name(_COMMANDS[name])(arguments)
        sys.stdout.flush()
        return status or 0
    except UserError as error:
        log.error("Error: %s%s", "--" * isinstance(error, FieldError), error)
        return 2
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would flush, and fail, again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        log.error("Error: %s. Put that right and repeat the command; nothing saved is lost.", error)
        return 1
    except KeyboardInterrupt:
        log.error("Interrupted. Repeat the command to go on; nothing saved is lost.")
        return 130
