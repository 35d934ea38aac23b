import json
import os
import subprocess
import sys
import tomllib
import zipfile

from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

from tests.conftest import TINY
from tests.helpers import ROOT


def test_a_wheel_holds_all_that_a_run_and_a_report_need(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(site := tmp_path / "site")

    def run(module, *arguments):
        code = f"import gasser.{module} as entry; assert {str(site)!r} in entry.__file__; entry.main()"
        options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}, "text": True}
        return subprocess.check_output([sys.executable, "-c", code, *arguments], **options)

    run(
        "cli.main",
        "experiment=table2",
        "dataset=synthetic",
        "method=gasser",
        "seed=0",
        "logger=none",
        "data_root=.",
        *TINY,
    )
    assert "Table 2" in run("reports.main")
    (declared,) = tmp_path.glob("outputs/launches/*/report.json")
    assert json.loads(declared.read_text())["tables"]["table2"]["published"]  # the paper's figures


def test_the_declared_floors_admit_no_version_that_lacks_what_the_code_calls():
    declared = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    versions = {each.name: each.specifier for each in declared}
    assert not any(
        too_old in versions[name] for name, too_old in (("torch", "2.6"), ("scipy", "1.11.2"), ("pyarrow", "15"))
    )
