"""Prints the tables that stored results can fill, and writes them with the figures in several formats."""

import argparse
import re
import sys
import warnings
from pathlib import Path

from gasser.errors import GasserError
from gasser.results import migration
from gasser.results.owned import OwnedFolder
from gasser.support.files import describe_error, digest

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
    folder = source.parent if source.is_file() else source
    filters = {flag: _split_names(getattr(arguments, flag)) for flag in ("datasets", "methods", "metrics")}
    try:
        report(source, arguments.to or folder / "report", **filters)
    except (GasserError, OSError) as error:
        sys.exit(f"Error: {describe_error(error, '--to')}")


def _split_names(words: list[str]) -> list[str]:
    """Splits the arguments at commas, except where a space follows, as in `Chameleon, filtered`."""
    return [name for word in words for name in re.split(r",(?! )", word)]


def report(source: Path, folder: Path, **filters: list[str]) -> None:
    # These take seconds to import, which --help should not wait for.
    import matplotlib

    from gasser.reports.contents import contents
    from gasser.reports.document import ReportTable
    from gasser.reports.markup import as_text
    from gasser.reports.runs import read_stored
    from gasser.reports.searches import search_items
    from gasser.reports.selection import filter_results
    from gasser.reports.writing import write_report

    is_filtered = any(filters.values())
    stored = read_stored(source)
    if is_filtered:
        stored = filter_results(stored, **filters)
    # An `OwnedFolder` overwrites only the files that its manifest lists. A report by an older release has no manifest,
    # so all its files may be overwritten.
    is_old_report = migration.is_legacy_report(folder)
    output_folder = OwnedFolder(folder, "--to", inputs=[source], is_legacy_file=lambda name: is_old_report)
    output_folder.check(["report.html", "report.md", "report.tex", "runs.csv"])
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        searches = [] if is_filtered else search_items(source)  # the filters cannot select among searches
        items = contents(stored, searches, show_all_metrics=bool(filters.get("metrics")))
        for item in items:
            if isinstance(item, ReportTable):
                print(as_text(item, _ROWS_PRINTED))
        # The manifest records each file's origin. An unfiltered report deletes earlier files from the same source.
        source_id = digest(str(source.resolve()))
        stale_origins = [] if is_filtered else [source_id]
        with output_folder.writing(source_id, is_stale=lambda origin: origin in stale_origins) as scratch:
            write_report(scratch, items, stored.runs)
    print(f"Wrote {folder / 'report.html'}, and beside it Markdown, CSV, LaTeX and any figures.")


if __name__ == "__main__":
    main()
