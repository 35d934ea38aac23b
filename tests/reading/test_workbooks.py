"""A workbook's cells keep their types, and each table comes from its own sheet."""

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
