"""How descriptions and runs show in a terminal and in a notebook."""

import html
from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")

_MOST_ROWS = 30
_LEFT = 'style="text-align: left"'


def counted(number: float, noun: str) -> str:
    return f"{round(number):,} {noun}{'s' * (round(number) != 1)}"


def html_table(heads: Sequence[str], items: Sequence[Item], cells: Callable[[Item], Sequence[object]]) -> str:
    """A row for each of the first few items, or nothing if there are none."""
    if not items:
        return ""
    rows = [_row("th", heads), *(_row("td", cells(item)) for item in items[:_MOST_ROWS])]
    if len(items) > _MOST_ROWS:
        rows.append(_row("td", [f"and {len(items) - _MOST_ROWS:,} more"]))
    return f"<table>{''.join(rows)}</table>"


def html_page(owner: object, *tables: str) -> str:
    """The classes keep a notebook from typesetting what lies between two `$` in a name."""
    title = html.escape(repr(owner)[1:-1])
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{title}</p>{"".join(tables)}</div>'


def _row(tag: str, cells: Sequence[object]) -> str:
    return f"<tr>{''.join(f'<{tag} {_LEFT}>{html.escape(str(cell))}</{tag}>' for cell in cells)}</tr>"
