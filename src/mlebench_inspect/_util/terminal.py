"""Tables for a terminal."""

import io
from collections.abc import Collection, Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from mlebench_inspect._util.text import printable

_RULE_UNDER_HEADINGS = box.Box("    \n    \n ─  \n    \n    \n    \n    \n    \n")
_UNBOUNDED = 1_000_000


def text_table(headings: Sequence[str], rows: Iterable[Sequence[str]], right: Collection[int] = ()) -> str:
    """A table as plain lines. No line is folded or cut, so that a figure stays whole and `grep` finds a whole row.

    Args:
        headings: One for each column, or none.
        rows: Their cells are shown as text, never as markup or as control characters.
        right: The positions of the columns to align right.
    """
    columns = [
        Column(Text(printable(heading)), justify="right" if number in right else "left")
        for number, heading in enumerate(headings)
    ]
    # A box has a divider of its own between columns.
    frame, gap = (_RULE_UNDER_HEADINGS, 1) if headings else (None, 2)
    table = Table(
        *columns, box=frame, show_header=bool(headings), show_edge=False, pad_edge=False, padding=(0, gap, 0, 0)
    )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    drawn = io.StringIO()
    Console(file=drawn, width=_UNBOUNDED, height=1, color_system=None, force_jupyter=False).print(table)
    return "\n".join(line.rstrip() for line in drawn.getvalue().splitlines())
