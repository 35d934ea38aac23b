import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import confusion_matrix, f1_score

from gasser.config import composing
from gasser.reports import analyses, job_details
from gasser.reports.contents import contents
from gasser.reports.main import main
from gasser.reports.protocols import protocol_of
from gasser.reports.runs import StoredResults, read_stored
from tests.helpers import ROOT
from tests.kinds.helpers import library, written
from tests.sets.forms import chains, write_tu

SMALL = ["dataset=synthetic", "seed=0"]
# What narrows each experiment, and the files that its report must hold.
EXPERIMENTS = {
    "table1": (["dataset=synthetic"], ["table1.md"]),
    "table2": (SMALL, ["table2.tex", "table2_paired.md"]),
    "table3": (SMALL, ["table3.md", "table3_paired.md"]),
    "figure1": ([*SMALL, "analysis.bands=4"], ["figure1.png", "figure1.csv"]),
    "figure3": ([*SMALL, "method=gasser,random"], ["figure3.pdf", "figure3.csv"]),
    "bands": ([*SMALL, "augmentation.size=20"], ["bands.png", "label_energy.png"]),
    "mcgl_clean": ([], ["mcgl_clean.png"]),
    "mcgl_noise": ([*SMALL, "attack.noise_rate=0,1"], ["mcgl_noise.png"]),
    "mcgl_depth": ([*SMALL, "framework.depth=1,3"], ["mcgl_depth.png", "mcgl_smoothing.png"]),
    "beyond": (SMALL, ["beyond.md", "beyond_paired.md"]),
    "auto": ([*SMALL, "method=auto,exact,propagated,mlp"], ["auto_time.png", "auto.md"]),
    "exact_views": (["dataset=synthetic", "seed=0,1", "attack=none"], ["exact_views_paired.md"]),
    "tasks": (SMALL, ["tasks.md", "tasks_paired.md"]),
    "adam_probe": ([*SMALL, "probe=adam", "probe.steps=20"], ["adam_probe.md"]),
    "grid": (["augmentation.size=20", "augmentation.skip=10"], ["grid.md", "grid_plot.pdf"]),
    "whole_graphs": (["seed=0"], ["whole_graphs.md", "whole_graphs_paired.md"]),
    "kinds": (["seed=0"], ["kinds.md"]),
}


def report(train, source=None, *more):
    finished = train.main(main, source or train.output, *more)
    assert finished.code == 0, finished.err
    return finished.out


def own_data(experiment, folder):
    """The overrides for an experiment that the synthetic graph cannot serve."""
    if experiment == "whole_graphs":
        return ["dataset=file", f"dataset.path={write_tu(chains(), folder)}"]
    if experiment == "kinds":
        edges, nodes = written(folder, *library())
        return ["dataset=file", f"dataset.path={edges}", f"dataset.nodes={nodes}"]
    return []


def table(train, pattern):
    return pd.read_csv(next(train.output.glob(f"report/{pattern}.csv")))


@pytest.mark.parametrize("experiment", [name for name in composing.options("experiment") if "search" not in name])
def test_every_experiment_runs_through_to_its_table_or_figure(train, experiment, tmp_path):
    narrowed, files = EXPERIMENTS[experiment]
    data = own_data(experiment, tmp_path / "files")
    if data:
        data.append("framework.epochs=2")
    train(f"experiment={experiment}", *narrowed, *data, tiny=not data)
    report(train)
    for pattern in files:
        assert next(train.output.glob(f"report/{pattern}")).stat().st_size > 100


def test_a_cell_holds_its_runs_and_runs_csv_gives_the_same_table(train):
    train("experiment=table2", "dataset=synthetic", "method=gasser,random", "seed=0,1,2")
    printed = report(train)
    scores = {
        name: [result["metrics"]["test_accuracy"] for result in train.results() if result["choices"]["method"] == name]
        for name in ("gasser", "random")
    }
    assert f"{stats.tmean(scores['gasser']):.1f} ± {stats.tstd(scores['gasser']):.1f}" in printed
    interval = stats.ttest_rel(*scores.values()).confidence_interval()
    paired = table(train, "table2_paired").iloc[0]
    assert (paired["low"], paired["high"]) == pytest.approx(tuple(interval), abs=1e-3)

    again = train.output / "again"
    report(train, train.output / "report/runs.csv", "--to", again)
    assert (again / "table2.md").read_text() == (train.output / "report/table2.md").read_text()


def test_runs_with_other_settings_or_data_are_never_averaged(train, tmp_path):
    graph = shutil.copytree(ROOT / "examples/own_graph", tmp_path / "graph")
    job = ["dataset=file", f"dataset.path={graph}/edges.csv", f"dataset.nodes={graph}/nodes.csv", "framework.epochs=1"]
    train(*job, "seed=0", tiny=False)
    train(*job, "seed=1", tiny=False)
    train(*job, "seed=2", "framework.lr=0.1", tiny=False)
    (graph / "edges.csv").write_text((graph / "edges.csv").read_text().replace("001,087,2", "001,087,9"))
    train(*job, "seed=3", "save=false", tiny=False)
    report(train)
    cells = table(train, "single_runs")
    assert cells["runs"].tolist() == [1, 1] and cells["dataset.content"].nunique() == 2
    notes = (train.output / "report/single_runs.md").read_text()
    assert "framework.lr=0.1" in notes and "left out" in notes


def test_a_short_schedule_is_marked(train):
    tiny = ["dataset=synthetic", "dataset.num_nodes=60", "dataset.num_features=20", "encoder.hidden=4", "seed=0"]
    train("experiment=table2", "method=af_gcl,cca_ssg", "schedule=short", *tiny, tiny=False)
    report(train)
    for name in ("table2", "table2_paired"):
        assert "†" in (train.output / f"report/{name}.md").read_text()
        assert "short" in set(table(train, name)["schedule"])


def test_users_text_stays_text(train, tmp_path, job_figures):
    nodes = (ROOT / "examples/own_graph/nodes.csv").read_text().replace("biology", "$\\frac <b>")
    names = ["=a|b_<img src=x>&%#.csv", "[x](y) $\\input{z}ü数.csv"]
    for name in names:
        (tmp_path / name).write_text(nodes)
    paths = ",".join(f"'{tmp_path / name}'" for name in names)
    edges = f"dataset.path={ROOT}/examples/own_graph/edges.csv"
    train("-m", "dataset=file", edges, f"dataset.nodes={paths}", "framework.epochs=1", "save=true", tiny=False)
    report(train)
    folder = train.output / "report"
    page, markdown = (folder / "report.html").read_text(), (folder / "report.md").read_text()
    assert "&lt;img src=x&gt;" in page and "<img src=x" not in page and 'src="data:image/png' in page
    assert r"=a\|b\_\<img" in markdown and "[x](y)" not in markdown
    assert r"\input{z}" not in next(folder.glob("sweep*.tex")).read_text()
    if shutil.which("pdflatex"):
        subprocess.run(["pdflatex", "-halt-on-error", "report.tex"], cwd=folder, check=True, capture_output=True)


def test_a_damaged_result_is_left_out_and_an_empty_folder_is_named(train, tmp_path):
    refused = train.main(main, tmp_path)
    assert refused.code and str(tmp_path) in refused.err and "output_root" in refused.err
    train("-m", "seed=0,1")
    damaged = next(train.output.glob("jobs/*/result.json"))
    damaged.write_text("{")
    finished = train.main(main, train.output)
    assert finished.code == 0 and str(damaged) in finished.err and len(table(train, "runs")) == 1


def test_views_are_paired_within_each_encoder(train):
    train("-m", "augmentation=gasser,random", "encoder=gcn,channels", "seed=0,1")
    report(train)
    pairs = table(train, "sweep-augmentation-encoder_paired")
    assert len(pairs) == 2 and pairs["method"].str.replace("GASSER", "Random").equals(pairs["control"])


def test_a_sweeps_latex_table_is_ready_for_a_paper_and_its_numbers_are_plotted(train):
    train("-m", "framework=cca_ssg,af_gcl", "dataset.homophily=0.2,0.9", "seed=0,1")
    report(train)
    name = "sweep-dataset_homophily-framework"
    latex = (train.output / f"report/{name}.tex").read_text()
    assert "Dataset homophily & Framework & Test accuracy & Validation accuracy" in latex and "CCA-SSG" in latex
    best = table(train, name).groupby("dataset.homophily")["mean"].max()
    assert latex.count(r"\textbf") == 2 and all(rf"\textbf{{{mean:.1f}" in latex for mean in best)
    assert len(table(train, f"{name}_plot")) == 4


@pytest.mark.parametrize("sweep", [["-m"], ["experiment=table2", "dataset=synthetic"]])
@pytest.mark.parametrize(
    ("block", "name", "control"), [("", "mine", "GASSER"), ("report: {name: Ours, control: dgi}", "Ours", "DGI")]
)
def test_a_users_method_gets_a_name_a_rank_and_a_paired_interval(train, tmp_path, sweep, block, name, control):
    mine = shutil.copytree(ROOT / "tests/plugins", tmp_path / "mine")
    (mine / "method/mine.yaml").write_text((mine / "method/mine.yaml").read_text() + block)
    train(*sweep, "-cd", str(mine), "method=mine,gasser,dgi", "seed=0,1,2")
    report(train)
    scores = pd.DataFrame([result["choices"] | result["metrics"] for result in train.results()]).groupby("method")[
        "test_accuracy"
    ]
    stem = "sweep-method" if sweep == ["-m"] else "table2"
    assert table(train, stem).set_index("method")["rank"][name] == scores.mean().rank(ascending=False)["mine"]
    (paired,) = table(train, f"{stem}_paired").itertuples()
    interval = stats.ttest_rel(scores.get_group("mine"), scores.get_group(control.lower())).confidence_interval()
    assert (paired.method, paired.control) == (name, control) and (paired.low, paired.high) == pytest.approx(
        interval, abs=1e-3
    )


def test_every_task_is_reported_with_loss_curves_and_can_be_limited(train, job_figures):
    train("-m", "task=glob(*)", "method=gasser,random,dgi", "save=true")
    printed = report(train)
    assert all(f"{title} by method" in printed for title in ("accuracy", "NMI", "ROC-AUC", "R²"))
    assert all(f"Test {title}" in printed for title in ("ARI", "average precision", "MRR", "RMSE"))
    assert (train.output / "report/loss_curves.png").exists() and list(train.output.glob("report/embeddings-*.png"))
    assert list(train.output.glob("report/classes-*.csv"))

    printed = report(
        train, None, "--methods", "gasser,Random views", "--metrics", "ari", "mrr", "--datasets", "synthetic"
    )
    (result,) = (
        result
        for result in train.results()
        if result["choices"]["method"] == "gasser" and "test_ari" in result["metrics"]
    )
    assert "ARI by method" in printed and f"{result['metrics']['test_ari']:.1f}" in printed
    assert not any(word in printed for word in ("DGI", "NMI", "Accuracy", "R²"))
    for flag, known in (("--methods", "dgi"), ("--datasets", "synthetic"), ("--metrics", "rmse")):
        assert known in train.main(main, train.output, flag, "nothing").err


def test_macro_f1_is_shown_beside_accuracy_only_if_it_is_asked_for(train):
    train()
    assert "Test macro-F1" not in report(train)
    assert "Test macro-F1" in report(train, None, "--metrics", "accuracy", "macro_f1")


def test_the_confusion_matrix_and_each_classs_scores_are_those_of_the_predictions(train):
    train()
    report(train)
    test = pd.read_csv(train.folder() / "predictions.csv").query("split == 'test'")
    classes = table(train, "classes-*")
    assert (classes.filter(like="as_").to_numpy() == confusion_matrix(test["label"], test["predicted"])).all()
    assert list(classes["f1"]) == pytest.approx(
        100 * f1_score(test["label"], test["predicted"], average=None), abs=1e-3
    )


def test_a_receipt_cut_short_is_named_and_the_rest_is_reported(train):
    train("-m", "seed=0,1")
    receipt = next(train.output.glob("launches/*/receipts/*"))
    receipt.write_bytes(receipt.read_bytes()[:-20])
    finished = train.main(main, train.output)
    assert finished.code == 0 and receipt.name in finished.err and len(table(train, "runs")) == 2


def test_a_method_that_cross_validates_is_compared_only_with_others_that_do(train):
    files = [
        f"dataset.{key}={ROOT}/examples/own_graph/{name}.csv" for key, name in (("path", "edges"), ("nodes", "nodes"))
    ]
    sweep = ["-m", "dataset=file", *files, "method=auto,propagated"]
    assert train(*sweep, tiny=False).out.count("Best by validation") == 2
    report(train)
    assert table(train, "sweep-method")["rank"].isna().all()
    for same in ("dataset.folds=5", "dataset.train_share=0.3"):
        assert train(*sweep, same, tiny=False).out.count("Best by validation") == 1


def test_five_splits_that_come_with_the_graph_are_not_taken_for_five_folds(train, tmp_path):
    nodes = np.arange(100)
    parts = (nodes[:, None] // 2 + np.arange(5)) % 5  # (nodes, splits)
    masks = {"train_mask": parts > 1, "val_mask": parts == 1, "test_mask": parts == 0}
    features = np.random.default_rng(0).normal(size=(100, 4))
    np.savez(tmp_path / "graph.npz", x=features, y=nodes % 2, edge_index=[nodes, np.roll(nodes, 2)], **masks)
    sweep = ["-m", "dataset=file", f"dataset.path={tmp_path / 'graph.npz'}", "method=auto,propagated"]
    assert train(*sweep, tiny=False).out.count("Best by validation") == 1
    assert not any("folds" in protocol_of(result) for result in train.results())


def test_the_note_of_figure1_gives_each_graphs_own_rate():
    def analysis(graph, rate):
        return {
            "series": f"{graph} {rate}",
            "choices": {"dataset": graph},
            "settings": {"dataset": {}, "analysis": {"rate": rate}},
            "data": {"distances": {"random dropping": [1.0, 2.0]}},
        }

    (figure,) = analyses.distance_figure([analysis("cora", 0.3), analysis("cora", 0.1), analysis("actor", 0.4)])
    assert "10% (Cora)" in figure.notes[0] and "40% (Actor)" in figure.notes[0] and "30%" not in figure.notes[0]


def test_a_loss_panel_keeps_the_name_of_an_option_with_a_dot(job_figures):
    choices = dict.fromkeys(["dataset", "framework", "augmentation", "encoder"], "x")
    shared = {"choices": choices, "curve": [{"epoch": 1, "loss": 1.0}]}
    jobs = {line: shared | {"series": line, "overrides": [line]} for line in ("probe=mlp.v2", "framework.lr=0.1")}
    (figure,) = job_details.loss_figure(jobs)
    assert [axes.get_title().splitlines()[1] for axes in figure.drawing.axes] == ["probe=mlp.v2", "lr=0.1"]


def test_experiments_with_long_and_similar_names_get_their_own_files():
    runs = read_stored(ROOT / "docs/results/runs.csv").runs.head(3)
    runs["experiment"] = ["a" * 200 + suffix for suffix in "xyz"]
    assert len({item.name for item in contents(StoredResults(runs))}) == 3
