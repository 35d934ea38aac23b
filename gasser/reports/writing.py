"""Writes a report's files."""

import base64
from pathlib import Path

import jinja2
import pandas as pd

from gasser.reports.document import Figure, Item
from gasser.reports.markup import as_latex, as_markdown, latex_document
from gasser.reports.runs import csv_columns
from gasser.support.files import write_text
from gasser.support.text import spreadsheet_text


def write_report(folder: Path, items: list[Item], runs: pd.DataFrame) -> None:
    base64_pngs = {}
    for item in items:
        write_text(folder / f"{item.name}.tex", as_latex(item))
        if isinstance(item, Figure):
            item.drawing.savefig(folder / f"{item.name}.pdf")
            png = folder / f"{item.name}.png"
            item.drawing.savefig(png, dpi=150)
            base64_pngs[item.name] = base64.b64encode(png.read_bytes()).decode()
        else:
            write_text(folder / f"{item.name}.md", as_markdown(item))
        if item.data is not None:
            write_text(folder / f"{item.name}.csv", as_csv(_rounded(item.data)))
    write_text(folder / "runs.csv", as_csv(csv_columns(runs)))
    write_text(folder / "report.md", "\n".join(["# gasser report\n", *map(as_markdown, items)]))
    write_text(folder / "report.tex", latex_document(items))
    template = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    page = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(template)
    write_text(folder / "report.html", page.render(items=items, pictures=base64_pngs))


def _rounded(data: pd.DataFrame) -> pd.DataFrame:
    """Rounds to four decimals, unless the table holds an RMSE, whose scale depends on the labels."""
    has_rmse_column = "val_rmse" in data or "test_rmse" in data
    has_rmse_row = "metric" in data and (data["metric"] == "rmse").any()
    return data if has_rmse_column or has_rmse_row else data.round(4)


def as_csv(frame: pd.DataFrame) -> str:
    safe = frame.map(lambda cell: spreadsheet_text(cell) if isinstance(cell, str) else cell)
    return safe.rename(columns=spreadsheet_text).to_csv(index=False, lineterminator="\n", float_format="%.8g")
