"""A user's component of each kind. `tests/released` has attacks, datasets and frameworks that train on labels."""

import re

import pandas as pd
import pytest

from gasser.reports.main import main as report
from tests.helpers import ROOT

PAGE = (ROOT / "docs/own-method.md").read_text()
FILES = dict(re.findall(r"`([\w/]+\.(?:py|yaml))`[^`]*:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL))


@pytest.fixture
def mine(tmp_path):
    """A folder with the manual's files, and nothing else."""
    for name, text in FILES.items():
        (tmp_path / "mine" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "mine" / name).write_text(text)
    return tmp_path / "mine"


def test_the_examples_are_the_manuals():
    assert len(FILES) == 9
    for name, text in FILES.items():
        assert next(ROOT.glob(f"examples/*/{name}")).read_text() == text


def test_barlow_twins_on_graphsage_takes_under_40_lines_and_sweeps_beside_gasser(train, mine):
    assert sum(len(text.splitlines()) for name, text in FILES.items() if "barlow" in name) < 40
    train("-cd", str(mine), "-m", "method=barlow,gasser", "seed=0,1", "framework.epochs=10")
    assert train.main(report, train.output).code == 0
    paired = pd.read_csv(next(train.output.glob("report/*_paired.csv")))
    assert paired[["method", "control", "seeds"]].to_numpy().tolist() == [["Barlow Twins", "GASSER", 2]]
    curves = [each["curve"] for each in train.results() if each["choices"]["encoder"] == "sage"]
    assert len(curves) == 2 and all(curve[-1]["loss"] < curve[0]["loss"] for curve in curves)


def test_a_users_encoder_runs_under_any_kind_of_framework(train, mine):
    assert (
        "4 done"
        in train("-cd", str(mine), "-m", "encoder=appnp", "framework=cca_ssg,dgi,graphmae,gcn", "encoder.steps=2").out
    )


def test_a_users_task_and_probe_plug_in(train, mine):
    (mine / "nearest.py").write_text(
        """
import torch
from dataclasses import replace
from gasser.probes.base import Fit, Probe
from gasser.heads.linear import Linear
from gasser.heads.scorer import Normalisation, Scorer
from gasser.tasks.classify import Classify

class Hubs(Classify):
    def hold_out(self, graph, splitter, seed):
        return super().hold_out(replace(graph, labels=(graph.degrees > 6).long()), splitter, seed)

class Means(Probe):
    def apply(self, encoding, splits, metric):
        heads = [self.head(encoding.embeddings, each) for each in splits]
        return [Fit.calibrated(encoding, head, each, metric, {"by": "means"}) for head, each in zip(heads, splits)]

    def head(self, embeddings, given):
        form = Normalisation.centred(embeddings, unit_rows=True)
        rows = form(embeddings, given.train_nodes)
        means = torch.stack([rows[given.train_labels == each].mean(0) for each in range(given.num_classes)])
        return Scorer(form, Linear.of(means, -means.square().sum(1) / 2))
"""
    )
    for group, name in (("task", "Hubs"), ("probe", "Means")):
        (mine / group).mkdir(exist_ok=True)
        (mine / group / "mine.yaml").write_text(f"_target_: nearest.{name}")
    train("-cd", str(mine), "task=mine", "probe=mine")
    (result,) = train.results()
    assert "test_roc_auc" in result["metrics"] and result["splits"][0]["probe"] == {"by": "means"}
