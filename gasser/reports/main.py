"""Prints the tables that stored results can fill, and writes them with the figures in several formats."""

import argparse
import re
import sys
import warnings
from dataclasses import replace
from pathlib import Path

from gasser.errors import GasserError
from gasser.results import migration
from gasser.results.owned import OwnedFolder
from gasser.support.files import describe, digest

# Users' labels may hold $ signs, which matplotlib would read as formulas.
STYLE = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "font.size": 9}
_ROWS_PRINTED = 40


def main() -> None:
    parser = argparse.ArgumentParser("gasser-report", description=__doc__)
    parser.add_argument("source", nargs="?", type=Path, default=Path("outputs"), help="an output root, or a runs.csv")
    parser.add_argument("--to", type=Path, help="the folder to write (default: report/ in or beside the source)")
    for flag, example in (("datasets", "cora citeseer"), ("methods", "gasser random"), ("metrics", "macro_f1")):
        parser.add_argument(f"--{flag}", nargs="+", default=[], metavar="NAME", help=f"only these, such as {example}")
    arguments = parser.parse_args()
    source = arguments.source
    limits = {
        flag: [name for names in getattr(arguments, flag) for name in re.split(r",(?! )", names)]
        for flag in ("datasets", "methods", "metrics")
    }
    try:
        report(source, arguments.to or (source.parent if source.is_file() else source) / "report", **limits)
    except (GasserError, OSError) as error:
        sys.exit(f"Error: {describe(error, '--to')}")


def report(source: Path, folder: Path, **limits: list[str]) -> None:
    import matplotlib

    from gasser.reports.contents import contents
    from gasser.reports.document import Table
    from gasser.reports.markup import as_text
    from gasser.reports.runs import read_stored
    from gasser.reports.selection import Selection
    from gasser.reports.writing import write_report

    stored = Selection(**limits)(read_stored(source))
    whole, unlisted = not any(limits.values()), migration.unlisted_report(folder)
    owned = OwnedFolder(folder, "--to", [source], lambda name: unlisted)
    owned.check(["report.html", "report.md", "report.tex", "runs.csv"])
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        items = contents(stored, whole)
        for table in (item for item in items if isinstance(item, Table)):
            more = [f"The files hold all {len(table.rows)} rows."] * (len(table.rows) > _ROWS_PRINTED)
            print(as_text(replace(table, rows=table.rows[:_ROWS_PRINTED], notes=more + table.notes)))
        # Another source's tables stay, and so do those that a limit leaves out.
        own = digest(str(source.resolve()))
        with owned.writing(own, stale=lambda origin: whole and origin == own) as scratch:
            write_report(scratch, items, stored.runs)
    print(f"Wrote {folder / 'report.html'}, and beside it Markdown, CSV, LaTeX and any figures.")
