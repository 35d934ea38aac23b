"""A report says what ran, and a command runs what was typed."""

import pandas as pd
import pytest

from gasser.reports.main import main as report

PRESET = "# @package _global_\npresets: {my_presets: a validation search of 2 settings}\naugmentation: {drop: 0.25}\n"
SMALL = ["dataset.num_nodes=120", "dataset.num_features=200"]


def tuned(folder):
    for views in ("gasser", "random"):
        path = folder / f"my_presets/synthetic/cca_ssg/{views}/gcn.yaml"
        path.parent.mkdir(parents=True)
        path.write_text(PRESET + "framework: {epochs: 2}\nencoder: {hidden: 8}\n")
    return str(folder)


@pytest.mark.parametrize(("changed", "said"), [([], "both"), (["encoder.hidden=4"], "neither")])
def test_a_run_whose_settings_were_changed_is_not_called_tuned(train, tmp_path, changed, said):
    train("-cd", tuned(tmp_path / "my"), "-m", "method=gasser,random", *SMALL, *changed, tiny=False)
    assert train.main(report, train.output).code == 0
    assert pd.read_csv(next(train.output.glob("report/*_paired.csv")))["tuned"].tolist() == [said]


def test_the_notes_name_the_splits_that_ran(train, real_data):
    root = real_data("chameleon_filtered")
    train(
        "dataset=chameleon_filtered",
        f"data_root={root}",
        "dataset.splits=[0]",
        "method=exact",
        "save=false",
        tiny=False,
    )
    assert "only [0] of the file's ten splits" in train.main(report, train.output).out
    assert "the mean of" not in (train.output / "report/single_runs.tex").read_text()


def test_the_notes_name_the_shares_that_ran(train):
    train("-m", "method=exact", "task=classify,links")
    train("-m", "method=exact", "task=links", "task.test_share=0.2")
    out = train.main(report, train.output).out
    assert "a stratified 5:25:70 split" in out and "5% and 20% of the edges" in out


def test_a_method_that_ignores_a_key_is_ranked_beside_those_that_take_it_and_no_note_claims_it(train):
    train("-m", "method=gasser,auto", "framework.epochs=2,3", "encoder.hidden=8", *SMALL, tiny=False)
    for source in (train.output, train.output / "report/runs.csv"):
        notes = train.main(report, source).out.splitlines()
        cells = pd.read_csv(train.output / "report/sweep-framework_epochs-method.csv")
        assert cells["method"].tolist() == ["GASSER", "GASSER", "Auto"] and cells["rank"].notna().all()
        claims = [note for note in notes if "encoder.hidden=8" in note]
        assert claims and not any("Auto" in note or note.endswith("all.") for note in claims)


def test_every_folder_of_cd_holds(train, tmp_path):
    (tmp_path / "my (2)/method").mkdir(parents=True)
    (tmp_path / "my (2)/method/mine.yaml").write_text("# @package _global_\nreport: {name: Mine}\n")
    folders = ["-cd", tuned(tmp_path / "my_conf"), "-cd", str(tmp_path / "my (2)")]
    train(*folders, "method=mine", *SMALL, tiny=False)
    assert train.results()[0]["config"]["augmentation"]["drop"] == 0.25
    refused = train(*folders, "-cd", tuned(tmp_path / "again"), ok=False)
    assert str(tmp_path / "my_conf") in refused.err and str(tmp_path / "again") in refused.err
