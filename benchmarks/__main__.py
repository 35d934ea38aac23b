"""Runs the comparisons one after another, and prints them as Markdown tables."""

import argparse
import multiprocessing
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from benchmarks import in_fresh_process, read_in_fresh_process, scale
from benchmarks.tables import TRAIN, header, process, row
from gasser.errors import GasserError

PARTS = ("epoch", "spectrum", "grace", "probe", "mcgl", "help", "exact", "reading", "scale", "products")


class Benchmark:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.device, self.datasets, self.same_allocator = (
            arguments.device,
            arguments.datasets,
            arguments.same_allocator,
        )
        self.cuda_graphs, self.hardware = arguments.cuda_graphs, ""

    def side(self, side: str, *overrides: str) -> dict[str, Any]:
        """In a fresh process, so that neither side inherits the other's heap or peak memory."""
        settings = [f"device={self.device}", "precision=float32", f"cuda_graphs={self.cuda_graphs}", *overrides]
        tuned = self.same_allocator or not side.startswith("plain")
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
            measured = worker.submit(in_fresh_process, side, settings, tuned).result()
        self.hardware = measured["hardware"]
        return measured

    def epoch(self) -> None:
        header(
            "CCA-SSG epoch", "plain", "gasser", "ratio", "floor", "`auto`", "GASSER's views", "tuned preset", "peak GB"
        )
        for dataset in self.datasets:
            job = [f"dataset={dataset}", "encoder.layers=2", "encoder.hidden=512", "framework.epochs=100000"]
            plain, ours, floor = (
                self.side(side, *job, "augmentation=random") for side in ("plain_epoch", "epoch", "floor")
            )
            auto = self.side("epoch", *job, "augmentation=random", "precision=auto")
            spectral = self.side("epoch", *job, "augmentation=gasser", "augmentation.size=200")
            tuned = self.side(
                "epoch", f"dataset={dataset}", "method=gasser", "tuning=searched", "framework.epochs=100000"
            )
            row(
                dataset,
                *_compared(plain, ours),
                f"{_time(floor)} ({_ratio(plain, floor)})",
                f"{_ratio(plain, auto)} ({auto['precision']})",
                f"{spectral['seconds'] / ours['seconds']:.2f} of random",
                _time(tuned),
                _memory(plain, ours),
            )

    def compare(self, title: str, side: str, *overrides: str) -> None:
        plain, ours = self.side(f"plain_{side}", *overrides), self.side(side, *overrides)
        notes = [f"residual {ours['residual']:.1e}"] if "residual" in ours else []
        if "validation" in ours:
            notes.append(f"validation accuracy {plain['validation']:.1f} / {ours['validation']:.1f}")
        row(title, *_compared(plain, ours), _memory(plain, ours), ", ".join(notes))

    def others(self, parts: list[str]) -> None:
        grace = ["dataset=pubmed", "method=grace", "framework.epochs=100000"]
        comparisons = {
            "spectrum": ["PubMed's top 500 eigenpairs", "spectrum", "dataset=pubmed"],
            "grace": ["GRACE epoch on PubMed", "epoch", *grace],
            "probe": ["probe on Squirrel's ten splits", "probe", "dataset=squirrel", "framework=untrained"],
            "mcgl": ["1,000 MCGL steps on Cora", "mcgl", "dataset=cora", "framework=mcgl"],
        }
        if set(parts) & {*comparisons, "help"}:
            header("work", "plain", "gasser", "ratio", "peak GB", "notes")
        for part in filter(comparisons.__contains__, parts):
            self.compare(*comparisons[part])
        if "help" in parts:
            seconds = statistics.median(process([*TRAIN, "--help"])[0] for _ in range(5))
            row("`--help`", "", f"{seconds:.2f} s", "", "", "")

    def exact(self) -> None:
        header("from graph to embeddings, cold cache", "`gasser`", "`exact`", "ratio")
        ratios = []
        for dataset in ("cora", "pubmed", "photo", "computers"):
            job = [f"dataset={dataset}", "precision=auto", "tuning=searched"]
            trained, solved = (self.side("embeddings", *job, f"method={method}") for method in ("gasser", "exact"))
            ratios.append(trained["seconds"] / solved["seconds"])
            row(dataset, *_compared(trained, solved))
        row(
            f"geometric mean, with `gasser` in {trained['precision']}",
            "",
            "",
            f"{statistics.geometric_mean(ratios):.1f}×",
        )
        large = ["dataset.num_nodes=1000000", "dataset.degree=20", "dataset.num_features=100", "method=exact"]
        ours, floor = self.side("embeddings", *large), self.side("exact_floor", *large)
        header("smooth channel, 1,000,000 nodes", "gasser", "bare products", "ratio")
        row("", *_compared(ours, floor))

    def reading(self) -> None:
        header("5,000,000 edges with text ids, CPU time", "pyarrow's parsing and encoding", "gasser", "ratio")
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
            seconds = worker.submit(read_in_fresh_process).result()
        floor = seconds["pyarrow"] + seconds["dictionary"]
        for title, key in (("with a node table", "read"), ("with none, and 130 features built", "read_alone")):
            row(
                title,
                f"{seconds['pyarrow']:.2f} + {seconds['dictionary']:.2f} s",
                f"{seconds[key]:.2f} s",
                f"{seconds[key] / floor:.1f}×",
            )


def _time(measured: dict[str, Any]) -> str:
    seconds = measured["seconds"]
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def _ratio(plain: dict[str, Any], ours: dict[str, Any]) -> str:
    return f"{plain['seconds'] / ours['seconds']:.1f}×"


def _compared(plain: dict[str, Any], ours: dict[str, Any]) -> list[str]:
    return [_time(plain), _time(ours), _ratio(plain, ours)]


def _memory(plain: dict[str, Any], ours: dict[str, Any]) -> str:
    return f"{plain['gigabytes']:.2f} / {ours['gigabytes']:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all but the last two")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--cuda-graphs", action="store_true")
    parser.add_argument("--datasets", nargs="+", default=["cora", "pubmed", "photo", "squirrel"])
    parser.add_argument("--scale-epochs", type=int, default=50)
    parser.add_argument("--scale-nodes", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--same-allocator", action="store_true", help="give the plain side gasser's malloc settings")
    arguments = parser.parse_args()
    parts = arguments.parts or list(PARTS[:-2])
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}: choose from {', '.join(PARTS)}")
    benchmark = Benchmark(arguments)
    try:
        if "epoch" in parts:
            benchmark.epoch()
        benchmark.others(parts)
        if "exact" in parts:
            benchmark.exact()
        if "reading" in parts:
            benchmark.reading()
        if "scale" in parts:
            scale.whole_jobs(arguments.scale_nodes, arguments.scale_epochs, arguments.device)
            scale.peers(arguments.scale_nodes, benchmark.side)
        if "products" in parts:
            scale.products(arguments.device)
    except GasserError as error:
        sys.exit(f"Error: {error}")
    if benchmark.hardware:
        print(f"\nOn {benchmark.hardware}. Pairs of figures are plain / gasser.")


if __name__ == "__main__":
    main()
