"""Columns of every kind, and next month's table under the same schema."""

import json
import logging
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression

import gasser
from gasser.datasets.file import File, as_graph
from gasser.errors import GasserError
from gasser.support.scaling import Scaling
from tests.helpers import ROOT
from tests.reading.helpers import read, refusal, warnings_of, with_columns

EXAMPLE = ROOT / "examples/customers"
PATH = "source,target\n1,2\n2,3\n3,4\n"


def features(graph):
    return graph.features.to_dense().T.tolist()


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234.5", "2,000", "12"], [1234.5, 2000, 12]),
        (["1.234,5", "2.000", "12"], [1234.5, 2000, 12]),
        (["1,234,567", "2,000", "12,34,567"], [1234567, 2000, 1234567]),
        (["1 234,5", "2\u00a0000", "1'000"], [1234.5, 2000, 1000]),
        (["$5", "($2.50)", "-$1,000.25"], [5, -2.5, -1000.25]),
        (["5 €", "−3", "4-"], [5, -3, -4]),
        (["50%", "12.5 %", "1e2"], [0.5, 0.125, 100]),
        (["Yes", "no", "Y"], [1, 0, 1]),
        (["TRUE", "false", "True"], [1, 0, 1]),
    ],
)
def test_numbers_as_people_write_them(tmp_path, cells, numbers):
    assert features(with_columns(tmp_path, {"a": cells})) == [numbers]


def test_a_point_beside_decimal_commas_marks_thousands(tmp_path, caplog):
    nodes = "id;f1;f2\n1;0,5;3.953\n2;1;1.000\n3;1;2\n4;1;3\n"
    assert features(read(tmp_path, PATH, nodes)) == [[0.5, 1, 1, 1], [3953, 1000, 2, 3]]
    assert "dataset.decimal=comma" in refusal(read, tmp_path, PATH, nodes.replace("0,5", "2"))


@pytest.mark.parametrize(("decimal", "first"), [("point", 1250), ("comma", 1.25)])
def test_a_comma_before_three_digits_needs_the_key(tmp_path, decimal, first):
    with pytest.raises(GasserError, match=r"dataset\.decimal"):
        with_columns(tmp_path, {"a": ["1,250", "3"]})
    assert features(with_columns(tmp_path, {"a": ["1,250", "3"]}, decimal=decimal)) == [[first, 3]]


@pytest.mark.parametrize("gap", ["", "NA", "n/a", "null", "#N/A", "-", "?"])
def test_a_gap_gets_the_mean_and_a_mark(tmp_path, gap):
    assert features(with_columns(tmp_path, {"a": ["1", gap, "4"]})) == [[1, 2.5, 4], [0, 1, 0]]


def test_a_stray_word_is_named_until_a_key_settles_it(tmp_path):
    columns = {"a": ["1", "high", "4"]}
    with pytest.raises(GasserError, match=r"line 3:.*'a'.*'high'.*dataset.missing=\[high\]"):
        with_columns(tmp_path, columns)
    assert features(with_columns(tmp_path, columns, missing=["high"]))[0] == [1, 2.5, 4]
    assert features(with_columns(tmp_path, columns, categories=["A"])) == [[1, 0, 0], [0, 0, 1], [0, 1, 0]]


def test_every_faulty_column_is_in_one_error(tmp_path):
    refused = refusal(read, tmp_path, PATH, "id,a,b\n1,1,1\n2,x,2\n3,3,y\n4,4,4\n")
    assert "dataset.missing=[x]" in refused and "dataset.missing=[y]" in refused


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-02", "2024-01-13", "2024-02-05"],
        ["02/01/2024", "13/01/2024", "05/02/2024"],
        ["1/2/24", "1/13/24", "2/5/24"],
        ["02.01.2024", "13.01.2024", "05.02.2024"],
        ["Jan 2, 2024", "13 January 2024", "05-Feb-24"],
        ["2024/01/02", "2024-01-13T01:00:00+01:00", "2024-02-05 00:00:00"],
    ],
)
def test_dates_in_any_usual_form(tmp_path, caplog, cells):
    assert features(with_columns(tmp_path, {"when": cells}))[0] == [-15, -4, 19] and warnings_of(caplog) == ""


def test_a_doubtful_date_names_its_key_and_next_months_follow_the_first(tmp_path, caplog):
    columns = {"when": ["01/02/2024", "03/02/2024"]}
    assert "dataset.day_first" in refusal(with_columns, tmp_path, columns)
    assert features(with_columns(tmp_path, columns, day_first=True))[0] == [-1, 1]
    schema = with_columns(tmp_path, {"when": ["26/01/2024", "05/02/2024"]}).schema
    assert features(with_columns(tmp_path, columns, like=schema))[0] == [1, 3]
    assert "dataset.day_first" in warnings_of(caplog)


def test_the_log_tells_what_each_column_was_taken_for(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    columns = {
        "city": ["Oslo", "oslo ", "Rome", ""] * 10,
        "note": ["asked about a loan", "asked about the fees"] * 20,
        "code": [f"k{number}x" for number in range(40)],
        "same": ["x"] * 40,
        "empty": [""] * 40,
    }
    graph = with_columns(tmp_path, columns)
    assert [each["values"] for each in graph.schema["columns"]] == [["", "oslo", "rome"], ["a", "fees", "loan", "the"]]
    assert graph.features.to_dense()[1].tolist() == pytest.approx([0, 1, 0, 0, 0.5**0.5, 0, 0.5**0.5])
    assert all(repr(name) in caplog.text for name in columns)


@pytest.mark.parametrize(("name", "cells"), [("index", [7 * row % 50 for row in range(50)]), ("n", range(50))])
def test_row_numbers_are_features_only_by_the_key(tmp_path, name, cells):
    columns = {name: map(str, cells), "a": ["1.5", "2"] * 25}
    assert with_columns(tmp_path, columns).num_features == 1
    assert read(tmp_path, None, (tmp_path / "nodes.csv").read_text(), keep=[name]).num_features == 2


@pytest.mark.parametrize(
    ("columns", "named"),
    [
        ({"mass": [f"{number} kg" for number in range(40)]}, "dataset.categories=[mass]"),
        ({"n": [str(7 * row % 50) for row in range(50)]}, "dataset.keep=[n]"),
        ({"label": "xyxy", "train_mask": "1100"}, "dataset.ignore=[train_mask]"),
        ({"label": "xyx", "set": ["train", "val", "test"]}, "dataset.split=set"),
        ({"price": ["$5", "€6"]}, "'price'"),
    ],
)
def test_a_column_that_would_be_misread_is_refused(tmp_path, columns, named):
    assert named in refusal(with_columns, tmp_path, columns)


@pytest.mark.parametrize(
    "last", ["Total,,10,", "TOTAL:,,,", ",,10,", "All,,10,", ",Sum,10,", "Source: the shop", "id,label,a,b"]
)
def test_a_closing_row_is_no_node(tmp_path, caplog, last):
    nodes = "id,label,a,b\n1,x,1,u\n2,y,2,v\n3,x,3,u\n4,y,4,v\n"
    assert read(tmp_path, PATH, f"{nodes}{last}\n").fingerprint == read(tmp_path, PATH, nodes).fingerprint
    assert "line 6" in warnings_of(caplog)


def test_nodes_that_only_resemble_totals_stay(tmp_path):
    assert read(tmp_path, PATH, "id,a\n1,1\n2,-1\n3,2\n4,0\nTotal Recall,7\n5,9.5\n").num_nodes == 6
    assert read(tmp_path, PATH, "id,a\n1,1\n2,-1\n3,2\n4,0\n5,2\n").num_nodes == 5
    assert read(tmp_path, "source,target\nBP,Total\n", "id,a\nBP,1\nTotal,1\n").num_nodes == 2


def test_columns_can_be_named_by_position(tmp_path):
    nodes = "1\t0\t1\tTheory\n2\t1\t0\tRules\n3\t1\t1\tTheory\n4\t0\t0\tRules\n"
    with pytest.raises(GasserError, match=r"dataset.id=0"):
        read(tmp_path, PATH, nodes)
    graph = read(tmp_path, PATH, nodes, id=0, label=-1)
    assert (features(graph), graph.labels.tolist()) == ([[0, 1, 1, 0], [1, 0, 1, 0]], [1, 0, 1, 0])
    assert read(tmp_path, PATH, "\ta\tb\tkind\n" + nodes, id=0, label=-1).fingerprint == graph.fingerprint


def test_too_many_columns_are_refused_by_the_header_alone(tmp_path):
    with pytest.raises(GasserError, match="100,001"):
        read(tmp_path, PATH, "id," + ",".join(f"f{place}" for place in range(100_001)) + "\na")


@pytest.fixture(scope="module")
def customers():
    return File(path=EXAMPLE / "edges.csv", nodes=EXAMPLE / "customers.xlsx", label="segment").read(Path())


NEXT_MONTH = File(path=EXAMPLE / "next_month_edges.csv", nodes=EXAMPLE / "next_month_customers.xlsx")


def test_the_examples_next_month_gets_the_same_features(customers):
    kinds = [each["kind"] for each in customers.schema["columns"]]
    assert kinds == ["category", "date", "number", "number", "boolean", "text"]
    later = NEXT_MONTH.read_with_schema(json.loads(json.dumps(customers.schema, allow_nan=False)))
    rows = [later.node_ids.index(name) for name in customers.node_ids]
    assert torch.equal(later.features.to_dense()[rows], customers.features.to_dense())
    assert (
        as_graph(gasser.read(NEXT_MONTH.path, nodes=NEXT_MONTH.nodes), schema=customers.schema).fingerprint
        == later.fingerprint
    )

    scaling, known = Scaling.fit("auto", customers.features, customers.schema), customers.labels >= 0
    head = LogisticRegression().fit(scaling(customers.features)[known], customers.labels[known])
    predicted = pd.Series(np.array(customers.class_names)[head.predict(scaling(later.features))], later.node_ids)
    new = pd.read_csv(EXAMPLE / "next_month_segments.csv", index_col="id").query("new")["segment"]
    assert (predicted[new.index] == new).mean() > 0.7


def test_auto_standardises_only_a_mixed_tables_measurements(customers):
    before = customers.features.to_dense()
    after, measures = Scaling.fit("auto", before, customers.schema)(before), customers.schema["measures"]
    assert len(measures) == 3 and (before != after).any(0).nonzero().flatten().tolist() == measures
    assert after[:, measures].std(0, correction=0).tolist() == pytest.approx([1, 1, 1])


def test_a_later_table_is_matched_by_name(tmp_path):
    schema = with_columns(tmp_path, {"Age": "24", "city": "ab", "zip": ["01", "x2"]}, categories=["zip"]).schema
    later = with_columns(tmp_path, {"zip": "11", "new": "78", "CITY": "bc", "age": ["", "5"]}, like=schema)
    assert later.features.to_dense().tolist() == [[3, 0, 1, 1, 0], [5, 0, 0, 1, 0]]
    with pytest.raises(GasserError, match=r"'Age', 'zip'"):
        with_columns(tmp_path, {"city": "ab"}, like=schema)
    for edges_only in (
        lambda: read(tmp_path, PATH, like=schema),
        lambda: as_graph(gasser.read(tmp_path / "edges.csv"), schema=schema),
    ):
        with pytest.raises(GasserError, match="'Age', 'city', 'zip'"):
            edges_only()


def test_a_later_file_is_read_with_the_first_ones_keys(tmp_path):
    edges, nodes = "payer,payee,sum\na,b,2\n", "name,x,kind\na,1,u\nb,2,v\n"
    keys = {"source": "payer", "target": "payee", "id": "name"}
    schema = read(tmp_path, edges, nodes, weight="sum", label="kind", **keys).schema
    later = read(tmp_path, edges, "x,name\n3,b\n4,a\n", like=schema)
    assert (later.node_ids, later.weights.tolist(), features(later)) == (("b", "a"), [2], [[3, 4]])
    unweighted = gasser.read(tmp_path / "edges.csv", nodes=tmp_path / "nodes.csv", **keys)
    assert as_graph(unweighted, schema=schema).weights.tolist() == [2]


def test_structural_features_say_which_graph_they_describe(tmp_path):
    graph = read(tmp_path, PATH)
    assert graph.schema["structure"] != read(tmp_path, PATH + "1,3\n").schema["structure"]
    assert read(tmp_path, PATH, "id,a\n1,1\n2,1\n3,1\n4,1\n", like=graph.schema).fingerprint == graph.fingerprint


@pytest.mark.parametrize("keys", [{}, {"nodes_header": True}])
@pytest.mark.parametrize("title", ["", "Customers\n"])
def test_a_series_that_pandas_saved_keeps_its_header(tmp_path, title, keys):
    graph = read(tmp_path, PATH, f"{title},label\n1,a\n2,b\n3,a\n4,b\n", id=0, **keys)
    assert graph.class_names == ("a", "b") and graph.labels.tolist() == [0, 1, 0, 1]
