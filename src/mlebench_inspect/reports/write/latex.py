"""A report's tables as LaTeX."""

import re
import unicodedata
from collections.abc import Sequence

from mlebench_inspect._util.text import printable
from mlebench_inspect.reports.analysis.tables import Document, ReportTable
from mlebench_inspect.reports.write.text import shown_rows

MAX_ROWS = 45
"""The rows of a table in `--latex`. A longer one would not fit a page, and is left out unless it is the first."""
_MAX_CELL = 300  # TeX cannot measure a line of a few thousand characters.

# After \begin{document}, LaTeX lets \documentclass and \usepackage both be an error message.
_OPENING = r"""% Compile this file as it is, or \input it into a paper that loads booktabs and graphicx.
\ifx\documentclass\usepackage
  \def\mlebenchend{}
  \providecommand{\toprule}{\hline}\providecommand{\midrule}{\hline}\providecommand{\bottomrule}{\hline}
  \providecommand{\resizebox}[3]{#3}
\else
  \def\mlebenchend{\end{document}}
  \def\mlebenchbegin{\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}}
  \expandafter\mlebenchbegin
\fi
"""
_NAMED = r"""\ textbackslash ~ textasciitilde ^ textasciicircum ` textasciigrave < textless > textgreater | textbar
    … ldots – textendash — textemdash ‘ textquoteleft ’ textquoteright “ textquotedblleft ” textquotedblright ß ss ø o
""".split()  # noqa: SIM905
_SYMBOLS = {
    **{char: f"\\{char}" for char in "#$%&_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # After \\ these would be read as its arguments.
    **{char: f"${math}$" for char, math in {"±": r"\pm", "×": r"\times", "−": "-"}.items()},
    **{char: f"\\{name}{{}}" for char, name in zip(_NAMED[::2], _NAMED[1::2], strict=True)},
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def as_latex(document: Document) -> str:
    blocks = [_table(document.headline, [*document.findings, *document.notes])]
    for table in document.details:
        fits = len(table.rows) <= MAX_ROWS
        blocks.append(_table(table) if fits else f"% The table {table.key} is too long for a page: use --csv.")
    return "\n\n".join([_OPENING.rstrip(), *blocks, "\\mlebenchend\n"])


def escaped(text: str) -> str:
    """Text that pdfLaTeX prints as it stands. A character that its fonts lack becomes its code point."""
    return re.sub("-(?=-)", "-{}", "".join(map(_character, printable(text))))


def _character(char: str) -> str:
    if char in _SYMBOLS or char.isascii():
        return _SYMBOLS.get(char, char)
    parts = unicodedata.normalize("NFD", char)
    if parts[0].isascii() and parts[0].isalpha() and parts[1:] in _ACCENTS:
        return f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    return f"{{[}}U+{ord(char):04X}{{]}}"


def _line(cells: Sequence[str]) -> str:
    shortened = [f"{cell[:_MAX_CELL]}…" if len(cell) > _MAX_CELL else cell for cell in cells]
    return " & ".join(map(escaped, shortened)) + r" \\"


def _table(table: ReportTable, notes: Sequence[str] = ()) -> str:
    alignment = "".join("l" if key in table.text_columns else "r" for key in table.columns)
    return "\n".join(
        [
            r"\begin{table}[htbp]",
            r"\centering",
            rf"\caption[{escaped(table.title)}]{{{escaped(f'{table.title}. {table.caption[:2000]}'.strip())}}}",
            rf"\label{{tab:mlebench-{table.key.replace('_', '-')}}}",
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            _line(list(table.columns.values())),
            r"\midrule",
            *map(_line, shown_rows(table)),
            r"\bottomrule",
            r"\end{tabular}}",
            *(rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {escaped(note)}}}" for note in notes),
            r"\end{table}",
        ]
    )
