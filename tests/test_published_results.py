import re
import shlex
from pathlib import Path

import pytest

from gasser.config.composer import Composer
from gasser.config.job import Job
from gasser.jobs.plan import plan
from gasser.reports.names import DATASETS, METHODS
from gasser.reports.notes import SHORT_NOTE
from gasser.reports.runs import read_stored
from scripts.publish import DOCS, PAGES, RUNS, csv_files, items_of, merged, page_tables, with_tables


@pytest.fixture(scope="module")
def runs():
    return read_stored(RUNS).runs


@pytest.fixture(scope="module")
def items(runs):
    return items_of(runs, [])


@pytest.fixture(scope="module")
def tables(runs, items):
    return page_tables(runs, items)


def test_the_manuals_tables_are_those_of_the_published_runs(tables):
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        assert text == with_tables(text, tables), "run: python scripts/publish.py"


def test_the_csv_files_are_those_of_the_published_runs(items):
    stored = {path: path.read_text(encoding="utf-8") for path in RUNS.parent.glob("*.csv") if path != RUNS}
    assert stored == csv_files(items), "run: python scripts/publish.py"


def test_every_published_run_is_in_a_declared_table_or_figure(runs, items):
    assert not [name for name in items if "_others" in name]
    for experiment in ("table2", "beyond", "exact_views", "adam_probe", "tasks", "auto", "bands", "mcgl_depth"):
        assert items[experiment].data["runs"].sum() == (runs["experiment"] == experiment).sum()


def test_a_changed_run_changes_the_pages_and_the_files(runs, items):
    better = runs.assign(**{name: runs[name] + 0.1 for name in ("test_accuracy", "test_macro_f1", "test_score")})
    changed = items | items_of(better[better["experiment"].isin(["table2", "auto"])], [])
    assert csv_files(changed) != csv_files(items)
    tables = page_tables(better, changed)
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        assert text != with_tables(text, tables)


def test_a_page_marks_each_cell_of_a_short_schedule_and_no_other(runs, tables):
    short = runs.query("experiment == 'table2' and schedule == 'short'").drop_duplicates(["method", "dataset"])
    lines = tables["table2"].splitlines()
    header, _, *rows = (line.strip("| ").split(" | ") for line in lines if line.startswith("|"))
    marked = {(row[0], graph) for row in rows for graph, cell in zip(header, row, strict=True) if "†" in cell}
    assert marked == set(zip(short["method"], short["dataset"].map(DATASETS), strict=True))


def test_a_table_with_brief_notes_still_explains_its_mark(tables):
    assert SHORT_NOTE in tables["table3"]


def test_the_file_of_other_tasks_gives_each_task_its_own_scores(runs, items):
    expected = runs.query("experiment == 'tasks' and dataset == 'cora' and method == 'GASSER'")
    stored = items["tasks"].data.query("dataset == 'cora' and method == 'GASSER'").set_index("task")["mean"]
    assert stored.to_dict() == pytest.approx(expected.groupby("task")["test_score"].mean().to_dict())


def test_a_file_that_is_run_again_from_another_folder_shows_only_its_new_score(runs):
    old = runs.query("graph == 'flickr' and method == 'GCN'")
    new = old.assign(series="new", test_score=50.0, overrides=old["overrides"].str.replace("=flickr", "=a/flickr"))
    assert items_of(merged(old, new), [])["auto"].data["mean"].tolist() == [50.0]


def test_a_setting_that_the_file_has_no_column_for_sets_no_new_run_apart(runs):
    old = runs.query("experiment == 'auto' and dataset == 'photo' and method == 'Auto'")
    assert "dataset.val_share" not in merged(runs, old.assign(series="new", **{"dataset.val_share": 0.1}))


def _prose(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def _anchors(page: Path) -> set[str]:
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", _prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page",
    [DOCS.parent / "README.md", DOCS.parent / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))],
    ids=lambda page: page.name,
)
def test_every_relative_link_and_anchor_resolves(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", _prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            assert anchor in _anchors(target), link


def _cell(runs):
    return runs.query("experiment == 'table2' and dataset == 'cora' and method == 'GASSER'")


def test_no_published_cell_mixes_versions_or_repeats_a_seed(runs):
    assert len(merged(runs, runs.iloc[:0])) == len(runs)


def test_a_new_seed_of_the_same_code_joins_its_cell(runs):
    first = _cell(runs).query("seed == 0")
    new = first.assign(seed=7, overrides=first["overrides"].str.replace("seed=0", "seed=7"))
    assert sorted(_cell(merged(runs, new))["seed"]) == [0, 1, 2, 7]


@pytest.mark.parametrize("extra", ["", "precision=float32", "schedule=short"])
def test_a_run_of_other_code_or_settings_replaces_its_cell_and_no_other(runs, extra):
    new = _cell(runs).query("seed == 0").assign(series="new", overrides=f"method=gasser dataset=cora seed=0 {extra}")
    after = merged(runs, new)
    assert list(_cell(after)["series"]) == ["new"]
    assert len(after) == len(runs) - 2


@pytest.mark.parametrize("extra", ["tuning=none", "metric=accuracy"])
def test_a_run_of_another_kind_leaves_the_cell_in_place(runs, extra):
    overrides = f"method=gasser dataset=cora seed=0 {extra}"
    after = merged(runs, _cell(runs).query("seed == 0").assign(series="new", overrides=overrides))
    assert sorted(_cell(after)["series"]) == sorted([*_cell(runs)["series"], "new"])


def test_every_run_is_under_the_default_metric_as_the_manual_says(runs):
    assert not runs["overrides"].str.contains("metric=accuracy").any()


def test_a_table_lists_graphs_and_methods_in_the_experiments_order_whichever_ran_first(items):
    assert items["table2"].header[1:4] == ["Cora", "CiteSeer", "PubMed"]
    assert [row[0] for row in items["table2"].rows[:3]] == ["MLP", "GCN", "DGI"]


def test_a_table_of_several_tasks_names_each_ones_metric_and_split(items):
    assert {row[1] for row in items["tasks"].rows} == {"NMI", "ROC-AUC", "accuracy"}
    notes = " ".join(items["tasks"].notes)
    assert "the public split" in notes and "5% and 10% of the edges" in notes


def test_the_depth_figure_has_whole_steps_and_lines_from_clean_to_noisy(items):
    drawing = items["mcgl_depth"].drawing
    assert {tick % 1 for axes in drawing.axes for tick in axes.get_xticks()} == {0}
    assert [text.get_text().split()[-1] for text in drawing.legends[0].get_texts()] == ["0", "0.1", "1"]


def test_an_attack_has_a_panel_only_for_the_graphs_that_met_it(items):
    titles = [axes.get_title() for axes in items["figure3"].drawing.axes if axes.get_visible()]
    assert len(titles) == 10 and [title.split(",")[0] for title in titles if "PRBCD" in title] == ["Cora", "CiteSeer"]


def test_methods_and_graphs_are_spelt_as_in_the_paper(runs):
    assert set(runs["method"]) <= set(METHODS.values())
    assert set(runs["dataset"]) <= {*DATASETS, "file"}


def test_each_methods_overrides_are_a_command_for_one_job(runs):
    for overrides in runs.drop_duplicates("method")["overrides"]:
        launch, _ = plan(shlex.split(overrides), False, [], ["gasser"])
        assert not launch.is_sweep


def test_a_row_is_tuned_only_where_its_command_runs_as_a_search_chose(runs):
    composer = Composer()
    for run in runs[runs["seed"] == 0].drop_duplicates(["method", "dataset", "task", "tuned"]).itertuples():
        job = Job.from_overrides(shlex.split(run.overrides), composer)
        assert job.counts_as_tuned("") == run.tuned, run.overrides
