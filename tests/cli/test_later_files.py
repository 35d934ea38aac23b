"""Next month's files give the right predictions, or stop. No file of the user's is lost on the way."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import gasser
from gasser.cli import apply
from gasser.reports.main import main as report
from gasser.results import artifacts
from tests.reading.helpers import read, refusal, warnings_of, with_columns

N = 300


def month(seed, degree=3, first_id=0):
    rng = np.random.default_rng(seed)
    labels, ids = rng.integers(2, size=N), first_id + np.arange(N)
    nodes = pd.DataFrame(
        {
            "id": ids,
            "share": [f"{value:.0f}%" for value in rng.normal(40 + 20 * labels, 6)],
            "price": [f"${value:.2f}" for value in rng.normal(50, 10, N)],
            "amount": rng.lognormal(8, 1, N).round(2),
            "city": rng.choice(["oslo", "rome", "lima"], N),
            "outcome": np.array(["stays", "leaves"])[labels],
        }
    )
    edges = pd.DataFrame(rng.choice(ids, (degree * N, 2)), columns=["source", "target"])
    return edges.assign(weight=rng.integers(1, 10, len(edges))), nodes


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    edges, nodes = month(0)
    path = tmp_path_factory.mktemp("model") / "model.safetensors"
    gasser.fit(gasser.read(edges, nodes=nodes, label="outcome"), method="auto").save(path)
    return path


@pytest.fixture
def applied(train, tmp_path, stored):
    def run(edges, nodes, *more, model=stored):
        edges.to_csv(tmp_path / "edges.csv", index=False)
        nodes.to_csv(tmp_path / "nodes.csv", index=False)
        return train.main(
            apply.main, model, tmp_path / "edges.csv", tmp_path / "nodes.csv", "--out", tmp_path / "out", *more
        )

    return run


@pytest.mark.parametrize(
    ("trained", "later", "wanted"),
    [
        ("5947", ["5.947", "2.100"], [5947, 2100]),
        ("5.9471", ["5,947", "2,100"], [5.947, 2.1]),
        ("5.9471", ["5.947"], [5.947]),
    ],
)
def test_a_doubtful_number_is_read_at_the_size_that_was_trained_on(tmp_path, trained, later, wanted):
    schema = read(tmp_path, "source,target\na,b\n", f"id,v\na,{trained}\nb,{trained[:-1]}9\n").schema
    rows = "".join(f"{name};{value}\n" for name, value in zip("ab", (later * 2)[:2], strict=True))
    graph = read(tmp_path, "source,target\na,b\n", "id;v\n" + rows, like=schema)
    assert graph.features.flatten().tolist() == pytest.approx((wanted * 2)[:2])


def test_a_doubtful_number_that_fits_neither_way_stops(tmp_path):
    schema = read(tmp_path, "source,target\na,b\n", "id,v\na,150\nb,190\n").schema
    assert "dataset.decimal" in refusal(read, tmp_path, "source,target\na,b\n", "id;v\na;5.947\nb;5.100\n", like=schema)


@pytest.mark.parametrize("ends", [{"source": 0, "target": 1}, {"header": True}])
def test_a_column_that_was_named_by_position_is_found_by_its_name(tmp_path, ends):
    edges = pd.DataFrame({"payer": ["a", "b"], "payee": ["b", "c"], "cost": [2, 3], "year": [7, 5]})
    nodes = pd.DataFrame({"name": ["a", "b", "c"], "age": [1, 2, 4], "member": list("yxx"), "kind": list("xyx")})

    def graph(order, **keys):
        return read(tmp_path, *(table.iloc[:, order].to_csv(index=False) for table in (edges, nodes)), **keys)

    first = graph([0, 1, 2, 3], weight=2, id=0, label=-1, **ends)
    later = graph([3, 1, 0, 2], like=json.loads(json.dumps(first.schema)))
    assert (later.fingerprint, later.labels.tolist()) == (first.fingerprint, [0, 1, 0])


def test_a_year_of_two_digits_is_in_the_century_that_was_trained_on(tmp_path):
    first = with_columns(tmp_path, {"born": ["1952-03-20", "1999-01-31"]})
    for like in (first.schema, None):
        assert with_columns(tmp_path, {"born": ["20/03/52", "31/01/99"]}, like=like).fingerprint == first.fingerprint


def test_a_later_date_needs_its_order_where_training_showed_none(tmp_path):
    schema = with_columns(tmp_path, {"when": ["2024-01-01", "2024-12-31"]}).schema
    assert "dataset.day_first" in refusal(with_columns, tmp_path, {"when": ["01/02/2024", "03/02/2024"]}, like=schema)


def test_a_date_past_the_training_range_does_not_extrapolate():
    def accounts(seed, year):
        edges, nodes = month(seed)
        days = pd.to_timedelta(np.random.default_rng(seed + 10).integers(365, size=N), "D")
        return gasser.read(edges, nodes=nodes.assign(opened=pd.Timestamp(year, 1, 1) + days), label="outcome")

    first = accounts(0, 2023)
    model = gasser.fit(first, method="auto")
    soon, late = (model.predict(accounts(1, year))["probability_leaves"] for year in (2024, 2040))
    cases = (month(1)[1]["outcome"] == "leaves").sum()
    assert soon.sum() == pytest.approx(cases, rel=0.1) and late.sum() == pytest.approx(cases, rel=0.1)
    trend = model.read(accounts(1, 2040)).graph.features[:, -5]
    assert not trend.any()


def test_a_date_that_tells_the_label_counts_as_the_last_trained_one(caplog):
    edges, nodes = month(0)
    opened = pd.Series(pd.date_range("2010-01-01", "2024-12-31", periods=N)).dt.date
    nodes = nodes.assign(opened=opened, outcome=np.where(nodes.index < 200, "old", "new"))
    model = gasser.fit(gasser.read(edges, nodes=nodes, label="outcome"), method="auto")
    later = nodes.drop(columns="outcome").assign(opened=pd.date_range("2026-01-01", periods=N))
    assert (model.predict(gasser.read(edges, nodes=later))["predicted"] == "new").mean() > 0.95
    assert re.search("'opened'.*100%", warnings_of(caplog))


def test_dates_that_could_have_the_year_first_stop(tmp_path):
    schema = with_columns(tmp_path, {"when": ["2023-01-01", "2023-12-31"]}).schema
    for like in (schema, None):
        assert "dataset.day_first" in refusal(with_columns, tmp_path, {"when": ["23-03-15", "23-04-02"]}, like=like)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("share", lambda column: column.str.rstrip("%")),
        ("price", lambda column: column.str.replace("$", "¥")),
        ("price", lambda column: column.map(lambda cell: f"${2.2 * float(cell[1:]):.2f}")),
        ("amount", lambda column: column * 100),
        ("amount", lambda column: column * 2.5),
        ("amount", lambda column: column / 4),
        ("amount", lambda column: column.mask(column.index < 3, -999)),
        ("amount", lambda column: column.mask(column.index % 3 == 0, 0)),
        ("weight", lambda column: column * 100),
    ],
)
def test_another_unit_stops_by_name_until_a_key_goes_on(applied, tmp_path, name, change):
    tables = [table.assign(**{name: change(table[name])}) if name in table else table for table in month(1)]
    refused = applied(*tables)
    assert refused.code and name in refused.err and not (tmp_path / "out").exists()
    assert "--set allow_shift=true" in refused.err and applied(*tables, "--set", "allow_shift=true").code == 0


@pytest.mark.parametrize("seed", range(1, 4))
def test_an_ordinary_month_gets_no_warning(applied, caplog, seed):
    edges, nodes = month(seed)
    assert applied(edges, nodes).code == 0 and warnings_of(caplog) == ""


def test_other_data_gets_a_warning_with_both_figures(applied, caplog):
    edges, nodes = month(1, degree=12)
    nodes = nodes.assign(
        amount=nodes["amount"].mask(nodes.index >= 30), city=nodes["city"].mask(nodes.index < 150, "bern")
    )
    assert applied(edges, nodes).code == 0
    told = warnings_of(caplog)
    for figures in ("'amount'.* 90%.* 0%", "'city'.* 50%.* 0%", "22.9.* 5.9"):
        assert re.search(figures, told)


def test_labels_at_hand_are_scored_and_those_trained_on_apart(applied, tmp_path, stored):
    edges, nodes = month(1, first_id=N - 100)
    out = applied(edges, nodes).out
    scores = json.loads((tmp_path / "out/scores.json").read_text())
    right = pd.read_csv(tmp_path / "out/predictions.csv")["predicted"] == nodes["outcome"]
    assert (scores["new"]["nodes"], scores["seen"]["nodes"]) == (200, 100)
    assert scores["new"]["accuracy"] == pytest.approx(100 * right[100:].mean())
    assert f"200 labelled nodes that are new to the model: accuracy {scores['new']['accuracy']:.1f}" in out
    assert gasser.load(stored).score(gasser.read(edges, nodes=nodes, label="outcome")) == scores

    assert applied(edges, nodes.drop(columns="outcome")).code == 0 and not (tmp_path / "out/scores.json").exists()
    assert "accuracy" in applied(edges, nodes.assign(outcome="stays")).out


def test_new_nodes_with_no_edges_are_predicted(applied, tmp_path):
    edges, nodes = month(1)
    assert applied(edges[:0], nodes[:5]).code == 0 and len(pd.read_csv(tmp_path / "out/predictions.csv")) == 5


def test_a_featureless_graph_is_predicted_in_any_order_and_with_new_isolated_nodes():
    edges, nodes = month(0)
    nodes = nodes[["id", "outcome"]]
    model = gasser.fit(gasser.read(edges, nodes=nodes, label="outcome"), method="exact")
    first = model.predict(gasser.read(edges, nodes=nodes, label="outcome")).set_index("id")
    more = pd.concat([nodes, pd.DataFrame({"id": [-5, 1000]})]).sample(frac=1, random_state=0)
    later = model.predict(gasser.read(edges[::-1], nodes=more, label="outcome")).set_index("id")
    linked = edges["source"].astype(str).unique()
    pd.testing.assert_frame_equal(later.loc[linked], first.loc[linked], atol=1e-4)


def test_a_refusal_while_predicting_leaves_no_folder(applied, tmp_path):
    (tmp_path / "pairs.csv").write_text("source,target\n1,2\n")
    assert "task=links" in applied(*month(1), "--pairs", tmp_path / "pairs.csv").err
    assert not (tmp_path / "out").exists()


def test_the_users_edge_file_is_not_replaced_by_links(train, tmp_path):
    edges, nodes = month(0)
    gasser.fit(gasser.read(edges, nodes=nodes), method="exact", task="links").save(tmp_path / "model.safetensors")
    edges.to_csv(tmp_path / "links.csv", index=False)
    nodes.to_csv(tmp_path / "nodes.csv", index=False)
    before = (tmp_path / "links.csv").read_bytes()
    files = [tmp_path / name for name in ("model.safetensors", "links.csv", "nodes.csv")]
    refused = train.main(apply.main, *files, "--out", tmp_path)
    assert refused.code and "links.csv would be replaced" in refused.err and files[1].read_bytes() == before
    with pytest.raises(gasser.GasserError, match="no model"):
        gasser.load(files[0]).save(files[1])


def test_its_own_files_are_replaced_and_none_stays_stale_unless_the_user_changed_it(applied, tmp_path, monkeypatch):
    assert applied(*month(1)).code == 0
    (tmp_path / "out/notes.txt").write_text("mine")
    monkeypatch.setattr(artifacts, "_MAX_CSV_VALUES", 10)
    assert applied(*month(2)).code == 0
    assert not (tmp_path / "out/embeddings.csv").exists() and (tmp_path / "out/notes.txt").exists()
    (tmp_path / "out/predictions.csv").write_text("id,checked\n")
    assert applied(*month(1)).code and (tmp_path / "out/predictions.csv").read_text() == "id,checked\n"


def test_a_folder_that_format_2_filled_is_filled_again(applied, tmp_path):
    assert applied(*month(1)).code == 0
    for name in (".gasser-files.json", "scores.json"):
        (tmp_path / "out" / name).unlink()
    for path in tmp_path.glob("out/*.csv"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))  # as that release ended its lines
    assert applied(*month(2)).code == 0


@pytest.mark.parametrize("name", ["report.tex", "single_runs.tex"])
def test_a_report_replaces_no_file_of_the_users(train, tmp_path, name):
    train("method=exact", "save=false")
    (paper := tmp_path / "paper").mkdir()
    (paper / name).write_text("mine")
    refused = train.main(report, train.output, "--to", paper)
    assert refused.code and name in refused.err and [path.read_text() for path in paper.iterdir()] == ["mine"]
    (paper / name).rename(paper / "mine.tex")
    assert [train.main(report, train.output, "--to", paper).code for _ in range(2)] == [0, 0]


def test_a_users_own_embeddings_and_tables_are_not_taken_for_an_earlier_releases(applied, tmp_path):
    (out := tmp_path / "out").mkdir()
    np.save(out / "embeddings.npy", np.eye(2))
    for name, column in (("embeddings", "z0"), ("links", "other")):
        table = pd.DataFrame({"id": [1], column: [2]})
        table.to_parquet(out / f"{name}.parquet")
        table.to_csv(out / f"{name}.csv", index=False)
    assert applied(*month(1)).code and len(list(out.iterdir())) == 5


def test_advice_can_be_followed_with_set(applied):
    edges, nodes = month(1)
    nodes = nodes.assign(amount=nodes["amount"].astype(object).mask(nodes.index == 3, "withheld"))
    refused = applied(edges, nodes)
    assert "--set 'missing=[withheld]'" in refused.err and "dataset." not in refused.err
    assert applied(edges, nodes, "--set", "missing=[withheld]").code == 0


def test_another_word_for_no_label_is_not_scored_as_a_class(stored):
    edges, nodes = month(1, first_id=N)
    nodes.loc[:99, "outcome"] = "NA"
    scores = gasser.load(stored).score(gasser.read(edges, nodes=nodes, label="outcome", unlabelled=["open"]))["new"]
    assert scores["nodes"] == N - 100 and scores["roc_auc"] > 90
