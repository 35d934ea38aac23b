import shlex

import pytest

from gasser.jobs import configs
from gasser.jobs.keys import key_of
from gasser.jobs.plan import plan
from gasser.jobs.receipts import searched
from gasser.reports.accuracy_figures import attack_figure, depth_figure
from gasser.reports.names import DATASETS, METHODS
from gasser.reports.runs import read_stored
from scripts.publish import PAGES, RUNS, items_of, with_tables

_CHOOSING = ("dataset", "method", "tuning")


@pytest.fixture(scope="module")
def runs():
    return read_stored(RUNS).runs


def test_the_manuals_tables_are_those_of_the_published_runs(runs):
    items = items_of(runs, [])
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        assert text == with_tables(text, items), "run: python scripts/publish.py"


def test_a_changed_run_changes_the_page(runs):
    text = PAGES[0].read_text(encoding="utf-8")
    assert text != with_tables(text, items_of(runs.assign(test_accuracy=runs["test_accuracy"] + 0.1), []))


def test_the_depth_axis_marks_whole_steps(runs):
    drawing = depth_figure(runs[runs["experiment"] == "mcgl_depth"]).drawing
    assert {tick % 1 for axes in drawing.axes for tick in axes.get_xticks()} == {0}


def test_an_attack_has_a_panel_only_for_the_graphs_that_met_it(runs):
    runs = runs[(runs["experiment"] == "figure3") & runs["dataset"].isin(["cora", "actor"])]
    drawing = attack_figure(runs[runs["attack"] != "random"]).drawing
    shown = {axes.get_title() for axes in drawing.axes if axes.get_visible()}
    assert shown == {"Cora, attack=dice", "Actor, attack=dice", "Cora, attack=prbcd"}


def test_methods_and_graphs_are_spelt_as_in_the_paper(runs):
    assert set(runs["method"]) <= set(METHODS.values())
    assert set(runs["dataset"]) <= {*DATASETS, "file"}


def test_each_methods_overrides_are_a_command_for_one_job(runs):
    for overrides in runs.drop_duplicates("method")["overrides"]:
        launch, _ = plan(shlex.split(overrides), False, None, ["gasser"])
        assert not launch.sweep


def test_no_row_dates_from_before_the_search_whose_preset_its_command_now_takes(runs):
    groups = runs["overrides"].map(lambda row: tuple(line for line in shlex.split(row) if key_of(line) in _CHOOSING))
    for choices, tuned in set(zip(groups, runs["tuned"], strict=True)):
        assert searched(configs.composed(list(choices)).presets) == tuned, choices


def test_gassers_rank_on_a_graph_counts_the_self_supervised_methods_above_it(runs):
    items = items_of(runs, [])
    means = items["table2"].data.query("dataset == 'cora'").set_index("method")["mean"]
    above = (means[items["table2_ranks"].data["method"]] > means["GASSER"]).sum()
    assert f"GASSER's rank of 9: Cora {above + 1}" in " ".join(items["table2_ranks"].notes)
