"""An experiment's `report:` block."""

import pandas as pd
import pytest
from omegaconf import OmegaConf
from scipy import stats

from gasser.config import report_parsing
from gasser.errors import GasserError
from gasser.reports.contents import contents
from gasser.reports.main import main as report
from gasser.reports.runs import StoredResults, read_stored
from gasser.reports.writing import write_report
from tests.helpers import ROOT

DESIGN = """
tables:
  main: {rows: method, columns: dataset}
figures:
  sensitivity: {x: framework.lr, y: augmentation.drop}
  robustness: {x: attack.budget, lines: method, panels: dataset}
"""


def block_of(folder, text):
    """Checks the block as a launch of `experiment=mine` does, without the time that composing takes."""
    (folder / "experiment").mkdir(exist_ok=True)
    (folder / "experiment/mine.yaml").touch()
    config = OmegaConf.create({"report": OmegaConf.create(text), "hydra": {"runtime": {"choices": {}}}})
    config.hydra.runtime.choices.experiment = "mine"
    return report_parsing.from_config(config, [], [], [folder])


def run(method, overrides="", scores=(70, 71, 73), dataset="cora", **columns):
    """The rows of runs.csv for one setting, with a seed for each score."""
    first = pd.read_csv(ROOT / "docs/results/runs.csv", nrows=1).iloc[0]
    about = dict.fromkeys(first.index) | {"experiment": "mine", "method": method.upper(), "dataset": dataset}
    about |= {"task": "classify", "metric": "accuracy", "schedule": "paper", "seconds": 1, "launch": "first"}
    about |= {"attack": "none", "series": method + dataset + overrides} | columns
    return [
        about | {"seed": seed, "overrides": f"method={method} {overrides}", "val_score": 50, "test_score": score}
        for seed, score in enumerate(scores)
    ]


@pytest.fixture
def items(tmp_path):
    def made(block, *settings):
        pd.DataFrame([row for rows in settings for row in rows]).to_csv(tmp_path / "runs.csv", index=False)
        runs = read_stored(tmp_path / "runs.csv").runs
        stored = StoredResults(runs, report_blocks={"mine": block_of(tmp_path, block)})
        return {item.name: item for item in contents(stored)}

    return made


def test_every_launch_is_gathered_and_each_goes_to_the_table_or_figure_that_shows_what_it_varied(train, tmp_path):
    (tmp_path / "my/experiment").mkdir(parents=True)
    block = OmegaConf.to_yaml({"report": OmegaConf.create(DESIGN)})
    (tmp_path / "my/experiment/mine.yaml").write_text(f"# @package _global_\nhydra: {{mode: MULTIRUN}}\n{block}")
    launch = ["-cd", str(tmp_path / "my"), "experiment=mine"]
    train(*launch, "method=random,dgi")
    train(*launch, "method=random", "framework.lr=1e-2,1e-1", "augmentation.drop=0.1")
    train(*launch, "method=random", "attack=dice", "attack.budget=0.2")
    assert train.main(report, train.output).code == 0

    folder = train.output / "report"
    assert {"main.tex", "main.md", "sensitivity.pdf", "robustness.png"} <= {path.name for path in folder.iterdir()}
    main, heat, curve = (pd.read_csv(folder / f"{name}.csv") for name in ("main", "sensitivity", "robustness"))
    assert main["method"].tolist() == ["Random views", "DGI"]
    assert heat["framework.lr"].tolist() == [0.01, 0.1]
    assert curve["attack.budget"].tolist() == [0, 0.2] and curve["mean"][0] == main["mean"][0]
    runs = pd.read_csv(folder / "runs.csv")
    assert runs["framework.lr"].nunique() == 3 and "encoder.hidden" not in runs


@pytest.mark.parametrize(
    ("block", "key"),
    [
        ("table: {}", "report.table "),
        ("tables: [main]", "report.tables"),
        ("tables: {main: method}", "report.tables.main"),
        ("tables: {main: {row: method}}", "report.tables.main.row "),
        ("tables: {main: {rows: methd}}", "report.tables.main.rows=methd"),
        ("tables: {main: {rows: []}}", "report.tables.main.rows"),
        ("tables: {main: {rows: method, columns: method}}", "report.tables.main.rows"),
        ("tables: {main: {score: acuracy}}", "report.tables.main.score"),
        ("tables: {main: {ranks: 1}}", "report.tables.main.ranks"),
        ("tables: {main: {where: {method: [gaser]}}}", "report.tables.main.where"),
        ("tables: {main: {against: gasser}}", "report.tables.main.against"),
        ("tables: {main: {against: {probe: adam}}}", "report.tables.main.against"),
        ("tables: {main: {published: absent.csv}}", "report.tables.main.published"),
        ("tables: {../main: {}}", "report.tables.../main"),
        ("tables: {runs: {}}", "report.tables.runs"),
        ("{tables: {same: {}}, figures: {Same: {x: seed}}}", "report.figures.Same"),
        ("figures: {curve: {lines: method}}", "report.figures.curve.x"),
        ("figures: {curve: {x: framework.lrr}}", "report.figures.curve.x=framework.lrr"),
        ("figures: {curve: {x: [seed, method]}}", "report.figures.curve.x"),
        ("figures: {curve: {x: seed, y: framework.lr, lines: method}}", "report.figures.curve.y"),
    ],
)
def test_a_bad_block_is_refused_by_file_and_key(tmp_path, block, key):
    with pytest.raises(GasserError) as refusal:
        block_of(tmp_path, block)
    assert "mine.yaml" in str(refusal.value) and key in str(refusal.value)


@pytest.mark.parametrize(("group", "block"), [("experiment", "{tables: {a: {rows: x}}}"), ("method", "{control: x}")])
def test_a_launch_with_a_bad_block_starts_nothing(train, tmp_path, group, block):
    (tmp_path / group).mkdir()
    (tmp_path / group / "mine.yaml").write_text(f"# @package _global_\nreport: {block}\n")
    refused = train("-cd", str(tmp_path), f"{group}=mine", ok=False)
    assert f"{group}/mine.yaml: report." in refused.err and not train.output.exists()


def test_a_table_has_plain_cells_ranks_and_paired_intervals(items):
    made = items(
        "tables: {main: {rows: method, columns: dataset, against: {method: dgi}}}",
        run("gca", scores=(80, 83, 83)),
        run("dgi"),
        run("gca", dataset="citeseer", scores=(60, 60, 60)),
        run("dgi", dataset="citeseer"),
        run("dgi", dataset="pubmed"),
    )
    assert made["main"].header == ["Method", "Cora", "CiteSeer", "PubMed", "Rank"]
    assert made["main"].rows[0] == ["GCA", "82.0 ± 1.7", "60.0 ± 0.0", "–", "1.50"]
    interval = stats.ttest_rel([80, 83, 83], [70, 71, 73]).confidence_interval()
    assert made["main_paired"].data.loc[0, ["low", "high"]].tolist() == pytest.approx(interval)


@pytest.mark.parametrize(
    ("overrides", "columns", "shape"),
    [
        ("framework.epochs=5", {}, (2, 3)),
        ("dataset.train_share=0.5", {}, (1, 3)),
        ("", {"series": "inductive", "task.inductive": True}, (1, 3)),
    ],
)
def test_a_setting_that_the_table_does_not_show_gets_a_row_or_a_column(items, overrides, columns, shape):
    table = items(DESIGN, run("dgi"), run("dgi", overrides, (10, 10, 10), **columns))["main"]
    assert (len(table.rows), len(table.header)) == shape
    assert table.data["mean"].round().tolist() in ([71, 10], [10, 71])


@pytest.mark.parametrize("latest", [10, 90])
def test_of_two_versions_of_the_code_the_later_fills_the_cell_whatever_it_scored(items, latest):
    table = items(DESIGN, run("dgi"), run("dgi", scores=[latest], series="new code"))["main"]
    assert table.data["mean"].tolist() == [latest] and any("left out" in note for note in table.notes)


def test_methods_that_met_different_data_are_neither_ranked_nor_paired(items):
    made = items(DESIGN, run("dgi", fingerprint="aaaa"), run("gca", fingerprint="bbbb"))
    assert made["main"].data["rank"].isna().all() and "main_paired" not in made


def test_graphs_from_files_go_by_their_own_names(items):
    paths = ["shop/edges.csv", "data/roads.csv.gz", "a/cites.csv", "b/cites.csv"]
    table = items(DESIGN, *(run("dgi", f"dataset.path={path}", dataset="file", fingerprint=path) for path in paths))
    assert table["main"].header[1:] == ["a/cites.csv", "b/cites.csv", "roads", "shop"]


def test_among_settings_the_bold_row_is_the_best_on_validation(items):
    best_on_validation = [row | {"val_score": 60} for row in run("dgi", "framework.lr=0.1", (10, 10, 10))]
    made = items("{}", run("dgi", "framework.lr=0.01"), best_on_validation)
    assert made["mine"].bold_cells == {(1, 1)} and made["mine_plot"].data["mean"].tolist() == [50, 60]


def test_runs_that_no_declaration_shows_get_a_table_of_their_own(items):
    made = items("tables: {main: {where: {method: dgi}}}", run("dgi"), run("gca"))
    assert [row[0] for row in made["mine_others"].rows] == ["GCA"]


@pytest.fixture
def small_rmses(items, tmp_path):
    """The tables of a regression whose labels are tiny, so that any fixed number of decimals would show zeros."""
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment/paper.csv").write_text("method,dataset,mean\ndgi,cora,1.5e-7\n")
    return items(
        "tables: {main: {rows: method, columns: dataset, against: {method: dgi}, published: paper.csv}}",
        run("gca", scores=(3e-7, 4e-7, 5e-7), task="regress", metric="rmse"),
        run("dgi", scores=(1e-7, 1e-7, 1e-7), task="regress", metric="rmse"),
    )


def test_small_rmses_keep_their_digits_in_paired_differences(small_rmses):
    assert small_rmses["main_paired"].rows[0][-3:-1] == ["+3e-07", "+5.159e-08 to +5.484e-07"]


def test_small_rmses_keep_their_digits_as_published(small_rmses):
    assert small_rmses["main_published"].rows == [["DGI", "1.5e-07"]]


def test_small_rmses_do_not_tie(small_rmses):
    assert small_rmses["main"].data.set_index("method")["rank"].to_dict() == {"GCA": 2, "DGI": 1}


def test_small_rmses_keep_their_digits_in_csv_files(small_rmses, tmp_path):
    write_report(tmp_path, list(small_rmses.values()), read_stored(tmp_path / "runs.csv").runs)
    assert pd.read_csv(tmp_path / "main.csv")["mean"].tolist() == pytest.approx([4e-7, 1e-7])
    assert pd.read_csv(tmp_path / "main_paired.csv")["mean"].tolist() == pytest.approx([3e-7])
