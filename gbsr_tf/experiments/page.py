"""A self-contained HTML page of tables and figures."""

import base64
import html
from collections.abc import Sequence

from matplotlib.axes import Axes

from gbsr_tf.experiments import figures

_CSS = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1200px; margin: 2em auto; padding: 0 1em }
main { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(480px, 100%), 1fr));
       gap: 0 2em }
h2 { font-size: 1.1em } img { width: 100% } p { color: #555 } section, header { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .15em .9em; border-bottom: 1px solid #ddd; text-align: right }
td { white-space: nowrap } .wide { grid-column: 1 / -1 }
th:first-child, td:first-child { text-align: left; padding-left: 0; white-space: normal }
"""


class Page:
    def __init__(self, title: str, table: list[list[str]], notes: Sequence[str]) -> None:
        self._title, self.files = html.escape(title), dict[str, bytes]()
        self._header = html_table(table) + "".join(f"<p>{html.escape(note)}</p>" for note in notes)
        self._sections: list[str] = []

    def add(self, heading: str, markup: str, is_wide: bool = False) -> None:
        start = '<section class="wide">' if is_wide else "<section>"
        self._sections.append(f"{start}<h2>{html.escape(heading)}</h2>{markup}</section>")

    def add_figure(self, name: str, heading: str, axes: Axes | None) -> None:
        if axes is not None:
            svg = self.files[f"{name}.svg"] = figures.as_svg(axes)
            source = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
            self.add(heading, f'<img src="{source}" alt="{html.escape(heading)}">')

    def html(self) -> bytes:
        return (
            f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{self._title}</title>'
            f'<meta name="viewport" content="width=device-width"><style>{_CSS}</style>'
            f"<header><h1>{self._title}</h1>{self._header}</header>"
            f"<main>{''.join(self._sections)}</main></html>"
        ).encode()


def html_table(rows: list[list[str]]) -> str:
    tags = ["th", *["td"] * len(rows)]
    lines = (
        "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
        for tag, row in zip(tags, rows, strict=False)
    )
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"
