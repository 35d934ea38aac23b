"""`method=auto` on graphs with several kinds of node: HeCo's, and generated ones of growing size."""

import resource
import time
from typing import Any

from benchmarks import in_fresh_process
from benchmarks.tables import header, row

_PAPERS = (10_000, 100_000)


def kinds(device: str) -> None:
    header("`auto`, 20 labels a class", "validation macro-F1", "CPU seconds", "peak GB")
    for name in ("heco_acm", "heco_dblp"):
        job = in_fresh_process("benchmarks.kinds.named", name, device)
        row(name, f"{job['val_macro_f1']:.1f}", f"{job['seconds']:.1f}", f"{job['gigabytes']:.2f}")
    for hub in (False, True):
        header("with a hub that touches half the papers" if hub else "with no hub", "CPU seconds", "peak GB")
        small, large = (in_fresh_process("benchmarks.kinds.generated", papers, hub, device) for papers in _PAPERS)
        for job in (small, large):
            row(f"{job['edges']:,} edges", f"{job['seconds']:.1f}", f"{job['gigabytes']:.2f}")
        row("ratio", *(f"{large[key] / small[key]:.1f}×" for key in ("seconds", "gigabytes")))


def named(name: str, device: str) -> dict[str, float]:
    from gasser import api

    started = time.process_time()
    return _measured(api.dataset(name), device, started)


def generated(papers: int, hub: bool, device: str) -> dict[str, float]:
    """Papers have three authors and a venue, and a venue has ten topics. Each part of the split has 2% of them."""
    import torch
    from torch_geometric.data import HeteroData

    generator = torch.Generator().manual_seed(0)

    def edges(sources: int, each: int, targets: int) -> Any:
        starts = torch.arange(sources).repeat(each)
        return torch.stack([starts, torch.randint(targets, starts.shape, generator=generator)])

    data, venues = HeteroData(), papers // 50
    data["paper", "by", "author"].edge_index = edges(papers, 3, papers // 2)
    data["venue", "covers", "topic"].edge_index = edges(venues, 10, venues)
    appears = edges(papers, 1, venues)
    if hub:
        appears[1, ::2] = 0
    data["paper", "in", "venue"].edge_index = appears
    is_noise = torch.rand(papers, generator=generator) < 0.3
    data["paper"].y = torch.randint(4, (papers,), generator=generator).where(is_noise, appears[1] % 4)
    parts = torch.randint(50, (papers,), generator=generator)
    for number, part in enumerate(("train", "val", "test")):
        data["paper"][f"{part}_mask"] = parts == number
    data["paper"].x = torch.randn(papers, 16, generator=generator)
    return _measured(data, device, time.process_time()) | {"edges": data.num_edges}


def _measured(data: Any, device: str, started: float) -> dict[str, float]:
    """From reading the graph to its scores."""
    from gasser import api

    metrics = api.fit(data, method="auto", device=device).metrics
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return {"seconds": time.process_time() - started, "gigabytes": peak, "val_macro_f1": metrics["val_macro_f1"]}
