import pandas as pd

from gasser.reports.document import ReportTable
from gasser.reports.markup import as_latex


def test_a_table_of_several_pages_has_its_header_on_each():
    rows = [[f"method {index}", "80.0"] for index in range(100)]
    latex = as_latex(ReportTable("scores", "Scores", ["Method", "Cora"], rows, pd.DataFrame()))
    first_head, _, rest = latex.partition(r"\endfirsthead")
    later_head, _, body = rest.partition(r"\endhead")
    assert "Method & Cora" in first_head
    assert "Method & Cora" in later_head
    assert r"\caption" not in later_head
    assert body.count("80.0") == 100
