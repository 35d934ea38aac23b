"""Tables as terminal text, Markdown and LaTeX, with users' text escaped."""

import re
from collections.abc import Callable
from string import Template

from gasser.reports.document import Figure, Item, ReportTable

_MARKDOWN_SPECIAL = re.compile(
    r"""
      [\\`*<>|&~$!#]    # a character that is always special
    | (?<=\])[(\[:]     # a (, [ or : after a ], which would make a link
    | (?<![^\W_])_      # an underscore with no letter or digit before it, which would start emphasis
    | _(?![^\W_])       # an underscore with no letter or digit after it, which would end emphasis
    """,
    re.VERBOSE,
)
_LATEX_ESCAPES = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
    "–": "--",
    "²": r"$^2$",
    # After a row's \\, a bare [ or * would be read as its option.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}
_LATEX_FIGURE = Template(r"""\begin{figure}[ht]
\centering
\includegraphics[width=\linewidth,height=0.7\textheight,keepaspectratio]{$name.pdf}
$caption
$notes
\end{figure}
""")
# The \resizebox shrinks a table that is wider than the line.
_LATEX_TABLE = Template(r"""\begin{table}[ht]
\centering
$caption
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%
\begin{tabular}{$alignments}
$head
$body
\end{tabular}}
$notes
\end{table}
""")
_LATEX_LONG_TABLE = Template(r"""{\tiny\begin{longtable}{$alignments}
$caption \\
$head
\endfirsthead
$head
\endhead
$body
\end{longtable}}
$notes
""")
_LATEX_DOCUMENT = Template(r"""\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,graphicx,longtable}
\begin{document}
$pages\end{document}
""")
_ROWS_PER_PAGE = 45


def one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def as_text(table: ReportTable, max_rows: int) -> str:
    rows = [[one_line(cell) for cell in row] for row in (table.header, *table.rows[:max_rows])]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = [_padded_line(row, widths) for row in rows]
    notes = [one_line(note) for note in table.notes]
    if len(table.rows) > max_rows:
        notes.insert(0, f"The files hold all {len(table.rows)} rows.")
    return "\n".join([one_line(table.title), "", *lines, "", *notes]).rstrip() + "\n"


def _padded_line(row: list[str], widths: list[int]) -> str:
    cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
    return "  ".join(cells).rstrip()


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(lambda match: "\\" + match.group(), one_line(text))


def _escaped_rows(table: ReportTable, escape: Callable[[str], str], bold_format: str) -> list[list[str]]:
    """Returns the header followed by the rows. `bold_format` is a template such as `**%s**`."""
    rows = [[escape(cell) for cell in row] for row in table.rows]
    for row_index, column_index in table.bold_cells:
        rows[row_index][column_index] = bold_format % rows[row_index][column_index]
    return [[escape(heading) for heading in table.header], *rows]


def as_markdown(item: Item) -> str:
    return f"## {_escape_markdown(item.title)}\n\n{markdown_body(item)}"


def markdown_body(item: Item) -> str:
    if isinstance(item, Figure):
        body = f"![{item.name}]({item.name}.png)"
    else:
        rows = _escaped_rows(item, _escape_markdown, "**%s**")
        rows.insert(1, ["---"] * len(item.header))
        body = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    notes = "\n".join(f"- {_escape_markdown(note)}" for note in item.notes)
    return f"{body}\n\n{notes}".rstrip() + "\n"


def _escape_latex(text: str) -> str:
    return "".join(map(_latex_character, one_line(text)))


def _latex_character(character: str) -> str:
    """pdfLaTeX stops at a letter that its fonts lack, so those beyond Latin-1 are written as code points."""
    if character in _LATEX_ESCAPES:
        return _LATEX_ESCAPES[character]
    return character if ord(character) < 256 else f"(U+{ord(character):04X})"


def as_latex(item: Item) -> str:
    """Needs the packages booktabs, graphicx and, for a table of several pages, longtable."""
    if isinstance(item, Figure):
        return _LATEX_FIGURE.substitute(name=item.name, caption=_latex_caption(item, "fig"), notes=_latex_notes(item))
    num_value_columns = len(item.header) - item.num_label_columns
    cells = _escaped_rows(item, _escape_latex, bold_format=r"\textbf{%s}")
    header, *rows = [" & ".join(row) + r" \\" for row in cells]
    template = _LATEX_LONG_TABLE if len(rows) > _ROWS_PER_PAGE else _LATEX_TABLE
    return template.substitute(
        caption=_latex_caption(item, "tab"),
        alignments="l" * item.num_label_columns + "r" * num_value_columns,
        head="\n".join([r"\toprule", header, r"\midrule"]),
        body="\n".join([*rows, r"\bottomrule"]),
        notes=_latex_notes(item),
    )


def _latex_caption(item: Item, label_prefix: str) -> str:
    title = _escape_latex(item.title.rstrip(".")) + "."
    label = f"{label_prefix}:{item.name.replace('_', '-')}"
    return Template(r"\caption{$title}\label{$label}").substitute(title=title, label=label)


def _latex_notes(item: Item) -> str:
    paragraphs = [_escape_latex(note) + r"\par" for note in item.notes]
    return "\n".join([r"\par\smallskip{\footnotesize\raggedright", *paragraphs, "}"])


def latex_document(items: list[Item]) -> str:
    pages = [r"\input{" + item.name + r".tex}\clearpage" + "\n" for item in items]
    return _LATEX_DOCUMENT.substitute(pages="".join(pages))
