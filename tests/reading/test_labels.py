from math import nan

import numpy as np
import pytest
import torch

from gasser.datasets.file import File
from gasser.reading.arrays import Arrays
from tests.reading.helpers import refusal, warnings_of


def listed(tensor):
    return None if tensor is None else tensor.nan_to_num(99).tolist()


@pytest.mark.parametrize(
    ("y", "labels", "targets"),
    [
        ([0, 1, 1], [0, 1, 1], None),
        ([0.0, 1, nan], [0, 1, -1], None),
        ([5, 3, -1], [1, 0, -1], [[5], [3], [99]]),
        ([-1, 1, 1], [0, 1, 1], [[-1], [1], [1]]),
        ([[0, 1], [1, 0], [0, 0]], [1, 0, -1], None),
        ([0.5, -1.5, nan], None, [[0.5], [-1.5], [99]]),
        ([-4, -2, 0], [0, 1, 2], [[-4], [-2], [0]]),
        ([[0, 1], [1, 1], [0, 0]], None, [[0, 1], [1, 1], [0, 0]]),
        ([[0, 1], [1, 0], [nan, nan]], [1, 0, -1], None),
        ([[0, 1], [1, 0], [1, nan]], None, [[0, 1], [1, 0], [1, 99]]),
    ],
)
def test_y_gives_classes_targets_or_both_and_keeps_its_split(y, labels, targets):
    masks = dict(zip(("train_mask", "val_mask", "test_mask"), torch.eye(3).bool(), strict=True))
    graph = Arrays({"x": torch.eye(3), "edge_index": [[0], [1]], "y": torch.tensor(y)} | masks).graph()
    assert (listed(graph.labels), listed(graph.targets), len(graph.splits)) == (labels, targets, 1)


def labelled(folder, cells, header="label", **settings):
    (folder / "edges.csv").write_text("source,target\n0,1\n1,2\n")
    (folder / "nodes.csv").write_text(f"id,f,{header}\n" + "".join(f"{i},{i},{c}\n" for i, c in enumerate(cells)))
    return File(path=folder / "edges.csv", nodes=folder / "nodes.csv", **settings).read(folder)


def test_a_column_of_numbers_is_classes_and_targets(tmp_path):
    graph = labelled(tmp_path, ["2.5", "-7", ""])
    assert (graph.labels.tolist(), listed(graph.targets)) == ([1, 0, -1], [[2.5], [-7], [99]])


def test_cells_with_several_labels_are_targets(tmp_path):
    graph = labelled(tmp_path, ["sport;news", "news", ""])
    assert graph.labels is None and graph.target_names == ("news", "sport")
    assert listed(graph.targets) == [[1, 1], [1, 0], [99, 99]]


def test_several_columns_are_targets(tmp_path):
    graph = labelled(tmp_path, ["1,0", "1,1", ",0"], "A,b", label=["a", "b"])
    assert (graph.target_names, listed(graph.targets)) == (("A", "b"), [[1, 0], [1, 1], [99, 0]])
    assert graph.num_features == 1


def test_a_partly_labelled_row_keeps_its_labels_beside_one_hot_rows(tmp_path):
    graph = labelled(tmp_path, ["1,0,0", "0,1,0", "1,1,"], "a,b,c", label=["a", "b", "c"])
    assert graph.labels is None and listed(graph.targets) == [[1, 0, 0], [0, 1, 0], [1, 1, 99]]


@pytest.mark.parametrize("word", ["-1", "NA", "unknown", "?", "-999", "nan", "<null>"])
def test_a_word_for_no_label_is_named_until_the_key_settles_it(tmp_path, caplog, word):
    assert "dataset.unlabelled" in refusal(labelled, tmp_path, ["0", "1", word])
    assert labelled(tmp_path, ["0", "1", word], unlabelled=[-1, word]).labels.tolist() == [0, 1, -1]
    assert labelled(tmp_path, ["0", "1", word], unlabelled=[]).num_classes == 3 and warnings_of(caplog) == ""


def test_letters_that_differ_only_in_case_are_both_named(tmp_path):
    message = refusal(labelled, tmp_path, ["a", "A", "b"])
    assert "'a'" in message and "'A'" in message and "'b'" not in message


def test_one_number_in_two_spellings_is_one_class(tmp_path):
    graph = labelled(tmp_path, ["1", "1.0", "2.00"])
    assert (graph.labels.tolist(), graph.class_names) == ([0, 0, 1], ("1", "2.00"))


@pytest.mark.parametrize(
    "cells", [["a|b", "b", "c"], ["b; a", "b;", "c"], ["\"['a', 'b']\"", "['b']", "['c']"], ['"{a,b}"', "{b}", "{c}"]]
)
def test_several_labels_in_other_styles(tmp_path, cells):
    assert listed(labelled(tmp_path, cells).targets) == [[1, 1, 0], [0, 1, 0], [0, 0, 1]]


def test_a_doubtful_separator_needs_its_key(tmp_path, caplog):
    cells = ['"a, b"', "b", "c"]
    assert "dataset.label_separator" in refusal(labelled, tmp_path, cells)
    assert labelled(tmp_path, cells, label_separator=",").target_names == ("a", "b", "c")
    assert labelled(tmp_path, ["a;b", "b", "c"], label_separator="none").num_classes == 3


def test_prices_and_names_are_left_for_the_task_to_judge(tmp_path, caplog):
    assert listed(labelled(tmp_path, ['"$1,200.50"', "$3", "$4"]).targets) == [[1200.5], [3], [4]]
    assert labelled(tmp_path, ["Ann", "Bo", "Cy"]).num_classes == 3 and warnings_of(caplog) == ""


def test_minus_one_in_an_array_is_a_class_once_the_key_says_so(tmp_path):
    np.savez(tmp_path / "g.npz", edge_index=[[0], [1]], x=np.eye(3), y=[-1, 0, 1])
    assert File(path=tmp_path / "g.npz", unlabelled=[]).read(tmp_path).class_names == ("-1", "0", "1")


def test_one_hot_columns_are_one_class_a_node(tmp_path):
    graph = labelled(tmp_path, ["1,0", "0,1", ","], "a,b", label=["a", "b"])
    assert (graph.class_names, graph.labels.tolist()) == (("a", "b"), [0, 1, -1])


@pytest.mark.parametrize("other", ["Gold", "gold.", "ｇｏｌｄ"])
def test_spellings_of_one_label_are_one_class(tmp_path, other):
    assert labelled(tmp_path, ["gold", "gold", other, "iron"]).class_names == ("gold", "iron")


def test_among_amounts_a_word_for_no_label_needs_no_key(tmp_path):
    graph = labelled(tmp_path, ["NA", *(f"{number % 12}.5" for number in range(24))])
    assert graph.targets.isnan().sum() == 1 and "NA" not in graph.class_names
