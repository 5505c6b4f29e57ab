"""Rewrites the tables in the docs from the recorded results: `python -m benchmarks.tables`.

A table stands between `<!-- table: NAME -->` and `<!-- end -->`. NAME is a function in one of
MODULES, which yields its rows.
"""

import importlib
import re
from pathlib import Path

MODULES = (
    "benchmarks.link_tables",
    "benchmarks.paper_tables",
    "benchmarks.serving_tables",
    "benchmarks.speed_tables",
    "benchmarks.time_tables",
    "benchmarks.tuned_tables",
)
ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def _table(name: str) -> str:
    modules = map(importlib.import_module, MODULES)
    makers = {getattr(module, name) for module in modules if hasattr(module, name)}
    if len(makers) != 1:
        raise LookupError(f"{len(makers)} of {MODULES} define the table {name}.")
    header, *rows = makers.pop()()
    lines = (f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
    return f"<!-- table: {name} -->\n{''.join(lines)}<!-- end -->"


def with_fresh_tables(text: str) -> str:
    pattern = r"<!-- table: (\w+) -->.*?<!-- end -->"
    return re.sub(pattern, lambda match: _table(match[1]), text, flags=re.DOTALL)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(with_fresh_tables(page.read_text("utf-8")), "utf-8")
