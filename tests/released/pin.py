"""Records what a release stores, in a folder that holds its `commands.txt`, `graph`, `later` and `plugins`.

Run it once, with the release's own code: python -m tests.released.pin tests/released/formatN
"""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import gasser

ROOT = Path(gasser.__file__).parent.parent
USUAL = ["logger=none", "device=cpu", "precision=float32", "threads=1", "data_root=data"]
KEPT = ["*.json", "*.safetensors", "*.npy", "attack.csv", "runs.csv", "table2.csv"]
KEPT += ["predictions.csv", "clusters.csv", "links.csv"]


def call(module, *arguments):
    """With the plug-ins imported, as a program that loads their models has them."""
    plugins = ", ".join(path.stem for path in Path("plugins").glob("*.py"))
    code = f"import sys; sys.path.append('plugins'); import {plugins}; from {module} import main; main()"
    subprocess.run([sys.executable, "-B", "-c", code, *map(str, arguments)], check=True)


def apply_models():
    """Each model's output for the later files, or for its own where it has no features."""
    for weights in Path("outputs/jobs").glob("*/weights.safetensors"):
        featureless = "labels.csv" in weights.with_name("result.json").read_text()
        files = ["graph/edges.csv", "graph/labels.csv"] if featureless else ["later/edges.csv", "later/nodes.csv"]
        call("gasser.cli.apply", weights.parent, *files, "--out", Path("applied", weights.parent.name))


def prune():
    for cache in ("data", "outputs/encoders", "outputs/.graphs"):
        shutil.rmtree(cache, ignore_errors=True)
    for path in [*Path("outputs").rglob("*"), *Path("applied").rglob("*")]:
        if path.is_file() and not any(map(path.match, KEPT)):
            path.unlink()


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    for line in Path("commands.txt").read_text().splitlines():
        subprocess.run([sys.executable, "-B", ROOT / "train.py", *shlex.split(line), *USUAL], check=True)
    call("gasser.reports.main")
    apply_models()
    prune()
