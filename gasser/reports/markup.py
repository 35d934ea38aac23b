"""Tables as terminal text, Markdown and LaTeX, with users' text escaped."""

import re
from collections.abc import Callable

from gasser.reports.document import Figure, Item, ReportTable

_LATEX_ESCAPES = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
    # After a row's \\, a bare [ or * would be read as its option.
    **{"[": "{[}", "]": "{]}", "*": "{*}"},
    **{"±": r"$\pm$", "†": r"$^\dagger$", "‡": r"$^\ddagger$", "–": "--", "²": r"$^2$"},
}
_ROWS_PER_PAGE = 45


def one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def as_text(table: ReportTable, max_rows: int) -> str:
    rows = [[one_line(cell) for cell in row] for row in (table.header, *table.rows[:max_rows])]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    notes = [one_line(note) for note in table.notes]
    if len(table.rows) > max_rows:
        notes.insert(0, f"The files hold all {len(table.rows)} rows.")
    return "\n".join([one_line(table.title), "", *lines, "", *notes]).rstrip() + "\n"


def _escape_markdown(text: str) -> str:
    """Escapes special characters, a `(`, `[` or `:` after `]` (a link), and an underscore that is not in a word."""
    return re.sub(r"[\\`*<>|&~$!#]|(?<=\])[(\[:]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))


def _escaped_rows(table: ReportTable, escape: Callable[[str], str], bold_format: str) -> list[list[str]]:
    """Returns the header followed by the rows. `bold_format` is a template such as `**%s**`."""
    rows = [[escape(cell) for cell in row] for row in table.rows]
    for row, column in table.bold_cells:
        rows[row][column] = bold_format % rows[row][column]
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
    label = ("fig:" if isinstance(item, Figure) else "tab:") + item.name.replace("_", "-")
    caption = f"\\caption{{{_escape_latex(item.title.rstrip('.'))}.}}\\label{{{label}}}"
    notes = [r"\par\smallskip{\footnotesize\raggedright", *(_escape_latex(note) + r"\par" for note in item.notes), "}"]
    if isinstance(item, Figure):
        picture = f"\\includegraphics[width=\\linewidth,height=0.7\\textheight,keepaspectratio]{{{item.name}.pdf}}"
        return "\n".join([r"\begin{figure}[ht]", r"\centering", picture, caption, *notes, r"\end{figure}", ""])
    num_value_columns = len(item.header) - item.num_label_columns
    alignments = "l" * item.num_label_columns + "r" * num_value_columns
    cells = _escaped_rows(item, _escape_latex, bold_format=r"\textbf{%s}")
    header, *rows = [" & ".join(row) + r" \\" for row in cells]
    body = [r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    if len(rows) > _ROWS_PER_PAGE:
        start = f"{{\\tiny\\begin{{longtable}}{{{alignments}}}"
        return "\n".join([start, caption + r" \\", *body, r"\end{longtable}}", *notes, ""])
    shrink_to_line_width = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    lines = [r"\begin{table}[ht]", r"\centering", caption, shrink_to_line_width]
    lines += [f"\\begin{{tabular}}{{{alignments}}}", *body]
    return "\n".join([*lines, r"\end{tabular}}", *notes, r"\end{table}", ""])


def latex_document(items: list[Item]) -> str:
    preamble = [r"\documentclass{article}", r"\usepackage[T1]{fontenc}", r"\usepackage[margin=2cm]{geometry}"]
    preamble += [r"\usepackage{booktabs,graphicx,longtable}", r"\begin{document}"]
    pages = [f"\\input{{{item.name}.tex}}\\clearpage" for item in items]
    return "\n".join([*preamble, *pages, r"\end{document}", ""])
