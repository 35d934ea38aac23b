"""Labels and splits as spreadsheets, pandas, NumPy and R write them."""

import numpy as np
import pandas as pd
import pytest

import gasser
from tests.reading.helpers import advised, refusal, with_columns

PATH = pd.DataFrame({"source": range(5), "target": range(1, 6)})


@pytest.mark.parametrize("failed_lookup", ["#NV", "#N/D", "#WERT!", "0", "0.0", "Not found"])
def test_a_failed_lookup_is_not_a_class(tmp_path, failed_lookup):
    columns = {"label": ["B2B", "Tier 1", failed_lookup] * 4}
    as_unlabelled, _ = advised(refusal(with_columns, tmp_path, columns))
    assert with_columns(tmp_path, columns, **dict([as_unlabelled])).class_names == ("B2B", "Tier 1")


@pytest.mark.parametrize("labels", [["Yes", "Y", "No"], ["True", "False", "1", "0"]])
def test_two_spellings_of_a_boolean_are_not_two_classes_unless_the_user_says(tmp_path, labels):
    columns = {"label": labels * 4}
    keys = dict(advised(refusal(with_columns, tmp_path, columns)))
    assert with_columns(tmp_path, columns, **keys).num_classes == len(labels)


@pytest.mark.parametrize("cells", [["[1, 0, 0]", "[0, 1, 0]", "[0, 0, 1]"], ["[1. 0.]", "[0. 1.]", "[1. 1.]"]])
def test_vectors_of_labels_are_not_the_two_labels_0_and_1(tmp_path, cells):
    _, as_classes = advised(refusal(with_columns, tmp_path, {"label": cells}))
    assert with_columns(tmp_path, {"label": cells}, **dict([as_classes])).num_classes == 3


@pytest.mark.parametrize(
    ("cells", "keys"),
    [
        (["['cat' 'dog']", "['cat']", "['dog']"], {}),
        (["[3 7]", "[3]", "[7]"], {}),
        (["('cat', 'dog')", "('cat',)", "('dog',)"], {"label_separator": ","}),
        (["Cat;Dog", "Cat", "dog"], {}),
    ],
)
def test_several_labels_may_be_printed_by_numpy_or_differ_in_case(tmp_path, cells, keys):
    assert with_columns(tmp_path, {"label": cells}, **keys).targets.tolist() == [[1, 1], [1, 0], [0, 1]]


def test_a_split_with_a_word_for_the_other_nodes_is_no_feature(tmp_path):
    columns = {"set": ["train", "val", "test", "unlabeled"] * 6, "label": ["a", "b", "c"] * 8}
    as_split, *_ = advised(refusal(with_columns, tmp_path, columns))
    (split,) = with_columns(tmp_path, columns, **dict([as_split])).splits
    assert split.test.tolist() == list(range(2, 24, 4))


@pytest.mark.parametrize(
    "labels",
    [
        ["['Food, Drink', \"Men's\"]", "['Food, Drink']", "[\"Men's\", 'Toys']"],
        ["['Food, Drink'\n \"Men's\"]", "['Food, Drink']", "[\"Men's\" 'Toys']"],
        ['{"Food, Drink",Men\'s}', '{"Food, Drink"}', "{Men's,Toys}"],
    ],
)
def test_a_quoted_item_of_a_list_is_one_label(labels):
    graph = gasser.read(PATH, nodes=pd.DataFrame({"id": range(6), "label": labels * 2}))
    assert graph.target_names == ("Toys", "Men's", "Food, Drink")
    assert graph.targets[:3].tolist() == [[0, 1, 1], [0, 0, 1], [1, 1, 0]]


def test_rs_vectors_are_several_labels():
    labels = ['c("art", "news")', "news", "character(0)"]
    graph = gasser.read(PATH, nodes=pd.DataFrame({"id": range(6), "label": labels * 2}))
    assert graph.target_names == ("art", "news")
    assert graph.targets[:3].tolist() == [[1, 1], [0, 1], [0, 0]]


@pytest.mark.parametrize("column", ["label", "region"])
def test_a_ditto_mark_is_no_class_and_no_category(column):
    nodes = pd.DataFrame({"id": range(6), column: ["north", '"', '"', "south", '"', "east"]})
    assert "ditto mark" in refusal(gasser.read, PATH, nodes=nodes)
    assert gasser.read(PATH, nodes=nodes, categories=[column]).num_nodes == 6


@pytest.mark.parametrize(("heading", "num_values"), [("fold", 5), ("kfold", 5), ("partition", 3), ("train_mask_0", 2)])
def test_folds_and_numbered_masks_are_no_features(heading, num_values):
    nodes = pd.DataFrame(
        {"id": range(80), "label": np.random.default_rng(0).integers(2, size=80), heading: np.arange(80) % num_values}
    )
    assert "looks like a split" in refusal(gasser.read, PATH, nodes=nodes)
    assert gasser.read(PATH, nodes=nodes, keep=[heading]).num_features == 1


def test_labels_may_be_joined_by_spaces_but_a_name_may_have_two_words():
    nodes = pd.DataFrame({"id": range(6), "label": ["cs.LG", "cs.AI", "cs.CV", "cs.LG cs.AI", "cs.AI cs.CV", "cs.LG"]})
    several, _ = advised(refusal(gasser.read, PATH, nodes=nodes))
    assert gasser.read(PATH, nodes=nodes, **dict([several])).target_names == ("cs.AI", "cs.CV", "cs.LG")
    nodes["label"] = ["high", "low", "very high", "very low", "high", "low"]
    assert gasser.read(PATH, nodes=nodes).num_classes == 4


def test_an_empty_set_is_no_label():
    nodes = pd.DataFrame({"id": range(6), "label": ["{'art', 'news'}", "{'news'}", "set()"] * 2})
    assert gasser.read(PATH, nodes=nodes, label_separator=",").target_names == ("art", "news")
