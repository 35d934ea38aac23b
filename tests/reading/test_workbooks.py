"""A workbook's cells keep their types, and each table comes from its own sheet."""

import re
import zipfile

import openpyxl
import pandas as pd
import pytest

import gasser
from tests.reading.helpers import advised, refusal

EDGES = [["source", "target"], ["a", "b"], ["b", "c"]]


def workbook(path, merged=(), **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for cells in merged:
        sheet.merge_cells(cells)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("text", "beside", "keys", "number"),
    [
        ("0,5", "x", {}, 0.5),
        ("0.5", "0,5", {}, 0.5),
        ("2", "0,5", {}, 2),
        ("unknown", "x", {"missing": ["unknown"], "decimal": "comma"}, 1.8125),
        ("1.250", "x", {"decimal": "comma"}, 1250),
    ],
)
def test_a_typed_number_keeps_its_value_beside_text(tmp_path, text, beside, keys, number):
    rows = [["id", "v", "w"], ["a", 1.125, beside], ["b", text, beside], ["c", 2.5, beside]]
    path = workbook(tmp_path / "book.xlsx", Edges=EDGES, Nodes=rows)
    for nodes in (path, pd.DataFrame(rows[1:], columns=rows[0])):
        assert gasser.read(path, nodes=nodes, **keys).features.to_dense()[:, 0].tolist() == [1.125, number, 2.5]


def test_a_typed_number_does_not_tell_what_a_texts_mark_means(tmp_path):
    path = workbook(tmp_path / "book.xlsx", Edges=EDGES, Nodes=[["id", "v"], ["a", 2.5], ["b", "1,250"], ["c", 3]])
    assert ("decimal", "comma") in advised(refusal(gasser.read, path, nodes=path))


@pytest.mark.parametrize("sheet", [[], ["Edges", "Nodes"], ["Nodes", "Edges"]])
def test_edges_with_ids_of_their_own_are_not_the_nodes(tmp_path, sheet):
    edges = [["Source", "Target", "Id", "Label"], [0, 1, 0, "friend"], [1, 2, 1, "kin"], [2, 0, 2, "kin"]]
    nodes = [["Id", "Label", "age"], [0, "x", 30], [1, "y", 41], [2, "x", 25]]
    path = workbook(tmp_path / "book.xlsx", Edges=edges, Nodes=nodes)
    assert gasser.read(path, nodes=path, sheet=sheet).class_names == ("x", "y")


def test_no_sheet_that_is_named_is_passed_over(tmp_path):
    path = workbook(tmp_path / "book.xlsx", Jan=EDGES, Feb=EDGES[:2])
    for sheets in (["Jan", "Feb"], ["Jan", "Febr"]):
        assert "dataset.sheet" in refusal(gasser.read, path, sheet=sheets)
    nodes = workbook(tmp_path / "nodes.xlsx", People=[["id"], ["a"], ["b"]])
    assert gasser.read(path, nodes=nodes, sheet=["Feb", "People"]).num_edges == 1


def test_a_sheet_without_the_usual_names_is_the_one_that_is_left(tmp_path):
    path = workbook(tmp_path / "book.xlsx", People=[["id"], ["a"], ["b"]], Links=[["payer", "payee"], ["a", "b"]])
    assert gasser.read(path, nodes=path, header=True).node_ids == ("a", "b")


def test_a_merged_cell_counts_for_each_of_its_rows(tmp_path):
    rows = [[], [None, "id", "label"], [None, "a", "x"], [None, "b"], [None, "c", "y"], [None, "d"]]
    path = workbook(tmp_path / "book.xlsx", merged=["C3:C4"], Edges=EDGES, Nodes=rows)
    assert gasser.read(path, nodes=path).labels.tolist() == [0, 0, 1, -1]


def test_weights_that_were_never_computed_stop(tmp_path):
    path = workbook(tmp_path / "book.xlsx", Edges=[["source", "target", "weight"], ["a", "b", "=1+1"]])
    assert advised(refusal(gasser.read, path)) == [("weight", None)]
    assert gasser.read(path, weight=None).num_edges == 1


def test_a_matrix_with_a_formula_that_was_never_computed_stops(tmp_path):
    rows = [[None, "a", "b", "c"], ["a", 0, 1, "=B4"], ["b", 1, 0, 0], ["c", 2, 0, 0]]
    assert "never computed" in refusal(gasser.read, workbook(tmp_path / "book.xlsx", Matrix=rows))


def with_stored_values(path, value, attributes=""):
    """Gives each formula this value, where openpyxl gives it none."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, re.sub(r"(><f>[^<]*</f>)<v ?/?>(</v>)?", rf"{attributes}\1<v>{value}</v>", content))
    return path


@pytest.mark.parametrize("stored", ["", "0"], ids=["openpyxl", "XlsxWriter"])
@pytest.mark.parametrize(
    ("sheet", "column", "fix"),
    [
        ("Nodes", "twice", ("ignore", ["twice"])),
        ("Nodes", "label", ("label", None)),
        ("Nodes", "split", ("split", None)),
        ("Edges", "paid", ("ignore", ["paid"])),
        ("Edges", "weight", ("weight", None)),
    ],
)
def test_a_column_of_formulas_that_were_never_computed_is_not_dropped(tmp_path, stored, sheet, column, fix):
    sheets = {"Edges": EDGES, "Nodes": [["id", "size"], ["a", 1], ["b", 2], ["c", 4]]}
    header, *rows = sheets[sheet]
    sheets[sheet] = [[], [None, *header, column], *([None, *row, "=1+1"] for row in rows)]
    path = with_stored_values(workbook(tmp_path / "book.xlsx", **sheets), stored)
    message = refusal(gasser.read, path, nodes=path)
    assert repr(column) in message and advised(message) == [fix]
    assert gasser.read(path, nodes=path, **dict([fix])).features.flatten().tolist() == [1, 2, 4]


@pytest.mark.parametrize("stored", ["", "0"], ids=["openpyxl", "XlsxWriter"])
def test_totals_that_were_never_computed_are_left_out(tmp_path, stored):
    edges = [["source", "target", "weight"], ["a", "b", 2], ["b", "c", 3], ["Total", None, "=SUM(C2:C3)"]]
    nodes = [["id", "size"], ["a", 1], ["b", 2], ["c", 4], ["Total", "=SUM(B2:B4)"]]
    path = with_stored_values(workbook(tmp_path / "book.xlsx", Edges=edges, Nodes=nodes), stored)
    graph = gasser.read(path, nodes=path)
    assert (graph.node_ids, graph.weights.tolist()) == (("a", "b", "c"), [2, 3])


@pytest.mark.parametrize(("value", "attributes", "size"), [("7", "", 7), ("", ' t="str"', 2)])
def test_a_computed_formula_is_its_value_and_may_be_a_gap(tmp_path, value, attributes, size):
    path = workbook(tmp_path / "book.xlsx", Edges=EDGES, Nodes=[["id", "size"], ["a", 1], ["b", "=X1"], ["c", 3]])
    with_stored_values(path, value, attributes)
    assert gasser.read(path, nodes=path).features[:, 0].tolist() == [1, size, 3]


def test_formulas_that_are_all_false_were_computed(tmp_path):
    nodes = [["id", "size", "late"], ["a", 1, "=B2>9"], ["b", 2, "=B3>9"], ["c", 4, "=B4>9"]]
    path = with_stored_values(workbook(tmp_path / "book.xlsx", Edges=EDGES, Nodes=nodes), "0", ' t="b"')
    assert gasser.read(path, nodes=path).features.flatten().tolist() == [1, 2, 4]


def ring_beside(path, header, cells_by_row):
    """A ring of 20 nodes with ages. Both of its sheets go on with this header and these cells."""
    edges = [[f"n{row}", f"n{(row + 1) % 20}", *cells_by_row.get(row, [])] for row in range(20)]
    nodes = [[f"n{row}", 20 + row * 7 % 11, *cells_by_row.get(row, [])] for row in range(20)]
    return workbook(path, Edges=[["source", "target", *header], *edges], Nodes=[["id", "age", *header], *nodes])


@pytest.mark.parametrize(
    ("header", "cells_by_row"),
    [
        ([None, "Total"], {0: [None, 981.5]}),
        ([None, None, "Summary", "Value"], {1: [None, None, "Mean", 4.5], 2: [None, None, "Max", 9]}),
    ],
)
def test_cells_beside_a_table_are_a_summary_or_features_as_the_user_says(tmp_path, header, cells_by_row):
    path = ring_beside(tmp_path / "book.xlsx", header, cells_by_row)
    as_summary, as_features = advised(refusal(gasser.read, path, nodes=path))
    graph = gasser.read(path, nodes=path, **dict([as_summary]))
    assert graph.num_features == 1 and not graph.schema.get("edge_columns")
    kept = gasser.read(path, nodes=path, **dict([as_features]))
    assert kept.num_features > 1 and kept.schema["edge_columns"]


@pytest.mark.parametrize(
    ("header", "cells_by_row"),
    [
        (["fee"], {0: [3.5], 1: [9]}),
        ([None, "fee"], {3: [None, 3.5], 8: [None, 9]}),
        ([None, "fee"], {0: [None, 3.5], 15: [None, 9]}),
    ],
)
def test_a_sparse_column_is_no_summary(tmp_path, header, cells_by_row):
    path = ring_beside(tmp_path / "book.xlsx", header, cells_by_row)
    assert [column["name"] for column in gasser.read(path, nodes=path).schema["columns"]] == ["age", "fee"]


def test_names_on_the_lines_of_a_cell_are_not_one_node(tmp_path):
    rows = [["source", "target"], ["Ann Lee", "Bo Kim\nCy Roy"], ["Bo Kim", "Cy Roy"], ["Cy Roy", "Di Fox\nAnn Lee"]]
    assert repr("Bo Kim\nCy Roy") in refusal(gasser.read, workbook(tmp_path / "book.xlsx", Edges=rows))


def test_labels_on_the_lines_of_a_cell_are_not_one_class(tmp_path):
    rows = [["id", "label"], ["a", "fine art\nworld news"], ["b", "world news"], ["c", "fine art"]]
    path = workbook(tmp_path / "book.xlsx", Edges=EDGES, Nodes=rows)
    assert "several labels" in refusal(gasser.read, path, nodes=path)


def test_a_line_break_may_only_wrap_an_id_a_label_or_a_date(tmp_path):
    edges = [["source", "target"], ["Ann Lee", "b"], ["b", "c"]]
    nodes = [
        ["id", "label", "seen"],
        ["Ann\nLee", "small\nfirm", "31 Jan 2024\n14:00"],
        ["b", "small firm", "2 Feb 2024\n14:00"],
        ["c", "large\nfirm", "4 Feb 2024\n14:00"],
    ]
    path = workbook(tmp_path / "book.xlsx", Edges=edges, Nodes=nodes)
    graph = gasser.read(path, nodes=path)
    assert graph.node_ids == ("Ann Lee", "b", "c")
    assert graph.class_names == ("large firm", "small firm")
    assert graph.schema["columns"][0]["kind"] == "date"
