"""The two promises: programs that follow the manual keep working, and what a release stored still opens."""

import importlib
import inspect
import json
import shlex
import shutil
import sys
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
import torch
from omegaconf import OmegaConf
from torch_geometric.data import Data

import gasser
from gasser.cli import apply, presets
from gasser.config import composing
from gasser.datasets.file import File
from gasser.jobs.receipts import read_receipts
from gasser.reports.main import main as report

FORMAT1, FORMAT2 = RELEASES = [Path(__file__).with_name(name) for name in ("format1", "format2")]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


def each_model(release):
    folders = sorted(path.parent for path in release.glob("outputs/jobs/*/weights.safetensors"))
    return pytest.mark.parametrize("folder", folders, ids=lambda folder: folder.name[:-17])


@pytest.fixture(autouse=True)
def plugins(monkeypatch):
    for path in Path(__file__).parent.glob("format*/plugins/*.py"):
        monkeypatch.syspath_prepend(path.parent)
        monkeypatch.delitem(sys.modules, path.stem, raising=False)
        importlib.import_module(path.stem)
    yield
    for path in Path(__file__).parent.glob("format*/plugins/*.py"):
        del sys.modules[path.stem]  # other tests have modules of these names


def attacked(graph, changes):
    pairs = torch.tensor(changes[["source", "target"]].map(graph.node_ids.index).to_numpy()).T
    added = torch.tensor((changes["change"] == "added").to_numpy())
    removed = torch.searchsorted(graph.edge_keys, pairs[0] * graph.num_nodes + pairs[1])[~added]
    return graph.edited(removed, pairs[:, added])


@each_release
def test_a_receipt_keeps_the_index_of_its_setting(release):
    for launch in release.glob("outputs/launches/*"):
        stored_indices = sorted(json.loads(path.read_text())["number"] for path in launch.glob("receipts/*.json"))
        assert [receipt.setting_index for receipt in read_receipts(launch)] == stored_indices


@each_model(FORMAT1)
def test_a_format_1_model_embeds_to_the_stored_numbers(folder):
    graph = File(path=FORMAT1 / "graph/edges.csv", nodes=FORMAT1 / "graph/nodes.csv").read(Path())
    if (folder / "attack.csv").exists():
        graph = attacked(graph, pd.read_csv(folder / "attack.csv", dtype=str))
    arcs = torch.cat([graph.edges, graph.edges.flip(0)], 1)[:, graph.directions.flatten()]
    data = Data(graph.features.to_dense(), arcs, edge_weight=graph.weights.repeat(2)[graph.directions.flatten()])
    embeddings = gasser.load(folder, device="cpu").embed(data)
    np.testing.assert_allclose(embeddings, np.load(folder / "embeddings.npy"), atol=1e-4)


@each_model(FORMAT2)
def test_a_format_2_model_gives_for_a_later_file_what_it_gave(train, tmp_path, folder):
    featureless = "labels.csv" in (folder / "result.json").read_text()
    names = ["graph/edges.csv", "graph/labels.csv"] if featureless else ["later/edges.csv", "later/nodes.csv"]
    edges, nodes = (FORMAT2 / name for name in names)
    finished = train.main(apply.main, folder, edges, nodes, "--out", tmp_path, "--device", "cpu")
    assert finished.code == 0, finished.err
    then = FORMAT2 / "applied" / folder.name
    np.testing.assert_allclose(np.load(tmp_path / "embeddings.npy"), np.load(then / "embeddings.npy"), atol=1e-4)
    (table,) = then.glob("*.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / table.name), pd.read_csv(table), atol=1e-3, rtol=1e-3)

    gasser.load(folder, "cpu").save(tmp_path / "again.safetensors")
    embeddings = gasser.load(tmp_path / "again.safetensors", "cpu").embed(gasser.read(edges, nodes=nodes))
    np.testing.assert_allclose(embeddings, np.load(then / "embeddings.npy"), atol=1e-4)


@each_release
@pytest.mark.parametrize("source", ["outputs", "outputs/report/runs.csv"])
def test_stored_results_give_the_same_report(train, tmp_path, release, source):
    finished = train.main(report, release / source, "--to", tmp_path)
    assert (finished.code, finished.err) == (0, "")
    for name, keys in (("runs.csv", ["series", "seed", "launch"]), ("table2.csv", ["method"])):
        then, now = (pd.read_csv(folder / name) for folder in (release / "outputs/report", tmp_path))
        then, now = (table.dropna(subset=then.columns[5]).sort_values(keys, ignore_index=True) for table in (then, now))
        # Settings have columns of their own now, and a graph goes by its file's name.
        then = then.drop(columns=["rest"] if name == "runs.csv" else ["settings", "dataset"], errors="ignore")
        then = then.dropna(axis=1, how="all")
        pd.testing.assert_frame_equal(now[then.columns], then, check_dtype=False)
    if source == "outputs" and release == FORMAT1:
        assert {"table1.csv", "label_energy.png"} <= {path.name for path in tmp_path.iterdir()}


@each_release
def test_a_stored_sweep_becomes_a_preset(train, tmp_path, release):
    assert train.main(presets.main, release / "outputs", "--to", tmp_path).code == 0
    preset = (tmp_path / "my_presets/file/gasser.yaml").read_text()
    assert "over 2 seeds" in preset and "task: classify" in preset and "probe: logistic" in preset


def test_the_releases_commands_and_plugins_store_the_same_keys_beside_their_old_outputs(train, tmp_path, monkeypatch):
    """Its plug-ins are those of its manual."""
    monkeypatch.chdir(shutil.copytree(FORMAT2, tmp_path / "copy"))
    for line in Path("commands.txt").read_text().splitlines():
        train(*shlex.split(line), "precision=float32", tiny=False)

    def named(result):
        groups = ("dataset", "framework", "augmentation", "encoder", "attack", "task")
        return *(result["choices"][group] for group in groups), result["config"]["seed"]

    new = {named(result): result for result in train.results()}
    for path in FORMAT2.glob("outputs/jobs/*/result.json"):
        then = json.loads(path.read_text())
        now = new[named(then)]
        assert set(then) <= set(now) and set(then["metrics"]) <= set(now["metrics"])
        assert then["graph"]["edges"] == now["graph"]["edges"]
    shutil.copytree("outputs", train.output, dirs_exist_ok=True)
    assert train.main(report, train.output, "--metrics", "accuracy").code == 0


def test_the_names_and_keys_that_the_releases_manual_shows_are_there():
    shown = json.loads((FORMAT2 / "manual.json").read_text())
    for name, arguments in shown["names"].items():
        owner, _, attribute = name.rpartition(".")
        if owner and attribute in getattr(resolve_name(owner), "__dataclass_fields__", ()):
            continue  # an instance has it, even where its class does not
        thing = resolve_name(name)
        if arguments:
            assert set(arguments.split()) <= set(inspect.signature(thing).parameters), name
    for choice, keys in shown["keys"].items():
        config = composing.composed(choice.split())
        for key in keys.split():
            assert OmegaConf.select(config, key, default="absent", throw_on_missing=False) != "absent", (choice, key)
    for group, names in shown["options"].items():
        assert set(names.split()) <= set(composing.options(group))
