"""The commands for a published folder: `serve` and `rollback`."""

import dataclasses
import importlib.util
from collections.abc import Sequence
from pathlib import Path

from gbsr_tf.cli.flags import parse
from gbsr_tf.common.errors import FieldError, UserError
from gbsr_tf.runs.choice import finished_run
from gbsr_tf.runs.versions import PublishedFolder
from gbsr_tf.settings.fields import Settings, setting

SERVE_USAGE = """Answers POST /recommend, POST /similar and GET /health. /docs describes them.

  gbsr serve --run_dir=live --port=8000

It takes up each version that is published to --run_dir. Any caller can infer a user's history, so
keep it behind your application.
"""

ROLLBACK_USAGE = """Makes the version before the current one current again.

  gbsr rollback --run_dir=live
"""


@dataclasses.dataclass(frozen=True, kw_only=True)
class _ServeOptions(Settings):
    run_dir: str | None = setting(
        None, "A published folder, or a run. Default: the newest real one under runs/."
    )
    host: str = setting(
        "127.0.0.1", "The address to listen on. Beyond this machine, $GBSR_TOKEN must be set."
    )
    port: int = setting(8000, "The port; 0 takes a free one.", at_least=0, at_most=65_535)
    explain: bool = setting(False, "Let requests ask for explanations, which name friends.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class _RollbackOptions(Settings):
    run_dir: str | None = setting(None, "The folder that --publish wrote. Required.")


def serve(arguments: Sequence[str]) -> None:
    options = _ServeOptions(**parse(arguments, _ServeOptions, SERVE_USAGE))
    if not all(map(importlib.util.find_spec, ("fastapi", "uvicorn"))):
        raise UserError("The server needs an extra. In a clone: pip install '.[serve]'")
    from gbsr_tf.serving import server

    path = Path(options.run_dir).expanduser() if options.run_dir else finished_run(None).path
    server.serve(path, options.host, options.port, options.explain)


def rollback(arguments: Sequence[str]) -> None:
    options = _RollbackOptions(**parse(arguments, _RollbackOptions, ROLLBACK_USAGE))
    if options.run_dir is None:
        raise FieldError("run_dir", "must name the folder that --publish wrote.")
    folder = PublishedFolder(Path(options.run_dir).expanduser()).roll_back()
    print(f"Current version: {folder.finished_metrics()['version']}, in {folder.path}")
