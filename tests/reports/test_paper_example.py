import re
import shlex
import shutil
import subprocess

import pandas as pd

from gasser.cli import presets
from gasser.reports.main import main as report
from tests.helpers import ROOT

SMALL = ["dataset=synthetic", "dataset.num_nodes=120", "dataset.num_features=200"]


def test_the_manuals_four_commands_make_the_papers_tables_and_figures(train, tmp_path, monkeypatch):
    page = (ROOT / "docs/paper.md").read_text()
    search, preset, experiments, tables = map(shlex.split, re.findall(r"```\n(.*?)```", page, re.S)[0].splitlines())
    paper = shutil.copytree(ROOT / "examples/paper", tmp_path / "examples/paper")
    framework = paper / "framework/vicreg.yaml"
    framework.write_text(framework.read_text().replace("epochs: 50", "epochs: 3"))
    monkeypatch.chdir(tmp_path)

    def small(command, *more):
        changed = tuple(line.partition("=")[0] + "=" for line in (*SMALL, *more))
        return [*(word for word in command[2:] if not word.startswith(changed)), *SMALL, *more]

    train(*small(search, "method=vicreg", "search.trials=2", "seeds=[0]"), tiny=False)
    assert train.main(presets.main, *preset[1:]).code == 0
    for experiment in paper.glob("experiment/*.yaml"):
        experiment.write_text(experiment.read_text().replace("method: vicreg,random", "method: vicreg"))
    train(*small(experiments, "seed=2"), tiny=False)
    assert train.main(report, *tables[1:]).code == 0

    folder = train.output / "report"
    promised = re.findall(r"`(\w+\.(?:tex|pdf|html))`", page)
    assert len(promised) > 5 and all((folder / name).stat().st_size for name in promised)
    runs = pd.read_csv(folder / "runs.csv").query("experiment == 'main'").set_index("method_file")
    parent, ablation = runs.loc["vicreg"], runs.loc["vicreg_no_covariance"]
    assert (parent["tuned"], parent["tuned_trials"], ablation["tuned"]) == (True, 2, False)
    assert ablation["framework.lr"] == parent["framework.lr"] and ablation["framework.covariance"] == 0
    assert "2 trials" in (folder / "ablation.tex").read_text()
    if shutil.which("pdflatex"):
        subprocess.run(["pdflatex", "-halt-on-error", "report.tex"], cwd=folder, check=True, capture_output=True)
