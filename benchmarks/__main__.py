"""Runs the comparisons one after another, and prints them as Markdown tables."""

import argparse
import statistics
import sys
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

from benchmarks import auto, in_fresh_process, scale
from benchmarks.edge_columns import edge_columns
from benchmarks.kinds import kinds
from benchmarks.links import links
from benchmarks.tables import TRAIN, header, process, row
from benchmarks.waiting import waiting
from gasser.errors import GasserError

_COMPARISONS = ("spectrum", "grace", "probe", "mcgl", "help")  # which share a table
_OF_MINUTES = ("auto", "links", "scale", "products")  # which run only when they are named


class Benchmark:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        self.hardware = ""

    @cached_property
    def lower_precisions(self) -> list[str]:
        return in_fresh_process("benchmarks.cases.lower_precisions", self.arguments.device)

    def side(self, side: str, *overrides: str) -> dict[str, Any]:
        """In a fresh process, so that neither side inherits the other's heap or peak memory."""
        arguments = self.arguments
        settings = [f"device={arguments.device}", "precision=float32", f"cuda_graphs={arguments.cuda_graphs}"]
        tuned = arguments.same_allocator or not side.startswith("plain")
        measured = in_fresh_process("benchmarks.cases.measure_side", side, [*settings, *overrides], tuned)
        self.hardware = measured["hardware"]
        return measured

    def epoch(self) -> None:
        titles = [f"`{precision}`" for precision in self.lower_precisions]
        titles += ["GASSER's views", "tuned preset", "peak GB"]
        header("CCA-SSG epoch", "plain", "gasser", "ratio", "floor", "over floor", *titles)
        for dataset in self.arguments.datasets:
            job = [f"dataset={dataset}", "framework.epochs=100000"]
            wide = [*job, "encoder.layers=2", "encoder.hidden=512"]
            random = [*wide, "augmentation=random"]
            plain, ours, floor = (self.side(side, *random) for side in ("plain_epoch", "epoch", "floor"))
            lower = [self.side("epoch", *random, f"precision={precision}") for precision in self.lower_precisions]
            spectral = self.side("epoch", *wide, "augmentation=gasser", "augmentation.size=200")
            tuned = self.side("epoch", *job, "method=gasser", "tuning=searched")
            row(
                dataset,
                *_compared(plain, ours),
                _time(floor),
                f"{ours['seconds'] / floor['seconds']:.2f}",
                *(_ratio(plain, measured) for measured in lower),
                f"{spectral['seconds'] / ours['seconds']:.2f} of random",
                _time(tuned),
                _memory(plain, ours),
            )

    def compare(self, title: str, side: str, *overrides: str) -> None:
        plain = self.side(f"plain_{side}", *overrides)
        ours = self.side(side, *overrides)
        notes = [f"residual {ours['residual']:.1e}"] if "residual" in ours else []
        if "method=grace" in overrides:
            floor = self.side("grace_floor", *overrides)
            notes.append(f"floor {_time(floor)}, {_ratio(ours, floor)} over it")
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
        if set(parts) & set(_COMPARISONS):
            header("work", "plain", "gasser", "ratio", "peak GB", "notes")
        for part in parts:
            if part in comparisons:
                self.compare(*comparisons[part])
        if "help" in parts:
            seconds = statistics.median(process([*TRAIN, "--help"])[0] for _ in range(5))
            row("`--help`", "", f"{seconds:.2f} s", "", "", "")

    def exact(self) -> None:
        for precision in ("float32", *self.lower_precisions):
            header(f"from graph to embeddings, cold cache, `{precision}`", "`gasser`", "`exact`", "ratio")
            ratios = []
            for dataset in ("cora", "pubmed", "photo", "computers"):
                job = [f"dataset={dataset}", f"precision={precision}", "tuning=searched"]
                trained = self.side("embeddings", *job, "method=gasser")
                solved = self.side("embeddings", *job, "method=exact")
                ratios.append(trained["seconds"] / solved["seconds"])
                row(dataset, *_compared(trained, solved))
            row("geometric mean", "", "", f"{statistics.geometric_mean(ratios):.1f}×")
        large = ["dataset.num_nodes=1000000", "dataset.degree=20", "dataset.num_features=100", "method=exact"]
        ours = self.side("embeddings", *large)
        floor = self.side("exact_floor", *large)
        header("smooth channel, 1,000,000 nodes", "gasser", "bare products", "ratio")
        row("", *_compared(ours, floor))

    def graphcl(self) -> None:
        header("CPU time", "plain", "gasser", "ratio", "peak GB")
        plain = in_fresh_process("benchmarks.graphcl.measure", "plain", self.arguments.device)
        ours = in_fresh_process("benchmarks.graphcl.measure", "gasser", self.arguments.device)
        row("GraphCL epoch on NCI1", *_compared(plain, ours), _memory(plain, ours))

    def sets(self) -> None:
        header("`auto` embeds molecule-sized graphs", "CPU time", "against a tenth", "peak GB")
        tenth, whole = (in_fresh_process("benchmarks.sets.measure", count) for count in (10_000, 100_000))
        row("10,000", f"{tenth['seconds']:.1f} s", "", f"{tenth['gigabytes']:.2f}")
        ratio = whole["seconds"] / tenth["seconds"]
        row("100,000", f"{whole['seconds']:.1f} s", f"{ratio:.1f}×", f"{whole['gigabytes']:.2f}")

    def reading(self) -> None:
        header("5,000,000 edges with text ids, CPU time", "pyarrow's parsing and encoding", "gasser", "ratio")
        seconds = in_fresh_process("benchmarks.reading.reading")
        floor = seconds["pyarrow"] + seconds["dictionary"]
        pyarrow = f"{seconds['pyarrow']:.2f} + {seconds['dictionary']:.2f} s"
        for title, key in (("with a node table", "read"), ("with none, and 130 features built", "read_alone")):
            row(title, pyarrow, f"{seconds[key]:.2f} s", f"{seconds[key] / floor:.1f}×")

    def large_jobs(self) -> None:
        arguments = self.arguments
        scale.whole_jobs(arguments.scale_nodes, arguments.scale_epochs, arguments.device)
        scale.peers(arguments.scale_nodes, self.side)

    def tables(self) -> dict[str, Callable[[], None]]:
        """The parts that print tables of their own."""
        device = self.arguments.device
        return {
            "epoch": self.epoch,
            "waiting": partial(waiting, device),
            "exact": self.exact,
            "reading": self.reading,
            "graphcl": self.graphcl,
            "sets": self.sets,
            "kinds": partial(kinds, device),
            "edge_columns": edge_columns,
            "auto": auto.whole_jobs,
            "links": partial(links, device),
            "scale": self.large_jobs,
            "products": partial(scale.products, device),
        }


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
    parser.add_argument(
        "parts", nargs="*", help=f"see docs/performance.md; by default all but {', '.join(_OF_MINUTES)}"
    )
    parser.add_argument("--device", default="auto")
    parser.add_argument("--cuda-graphs", action="store_true")
    parser.add_argument("--datasets", nargs="+", default=["cora", "pubmed", "photo", "squirrel"])
    parser.add_argument("--scale-epochs", type=int, default=50)
    parser.add_argument("--scale-nodes", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--same-allocator", action="store_true", help="give the plain side gasser's malloc settings")
    arguments = parser.parse_args()
    benchmark = Benchmark(arguments)
    tables = benchmark.tables()
    names = [*tables, *_COMPARISONS]
    parts = arguments.parts or [name for name in names if name not in _OF_MINUTES]
    unknown = set(parts) - set(names)
    if unknown:
        parser.error(f"there is no part {unknown.pop()}: choose from {', '.join(names)}")
    try:
        for part in parts:
            if part in tables:
                tables[part]()
        benchmark.others(parts)
    except GasserError as error:
        sys.exit(f"Error: {error}")
    if benchmark.hardware:
        print(f"\nOn {benchmark.hardware}. Pairs of figures are plain / gasser.")


if __name__ == "__main__":
    main()
