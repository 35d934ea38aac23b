"""Replays an epoch as one CUDA graph, once the replay has given the plain epoch's numbers."""

import logging
from collections.abc import Callable
from functools import cache

import torch

from gasser.training.epoch import Epoch

log = logging.getLogger(__name__)

_WARM_UPS = 2
_CHECKED = 2  # epochs that are compared; only the second shows a value or a draw that was frozen at capture


class Captured:
    """Stands in for an `Epoch`. Where capture fails or changes a number, it warns and runs the plain epoch."""

    def __init__(self, epoch: Epoch) -> None:
        self._epoch = epoch
        self._calls = 0
        self._run: Callable[[], None] = epoch

    @property
    def replaying(self) -> bool:
        return self._run is not self._epoch

    def __call__(self) -> None:
        self._calls += 1
        if self._calls <= _WARM_UPS:
            return warm_up(self._epoch)
        if self._calls == _WARM_UPS + 1:
            epochs_left = len(self._epoch.losses) - int(self._epoch.number)
            if epochs_left >= _CHECKED:
                self._run = self._checked_replay() or self._epoch
        return self._run()

    def _checked_replay(self) -> Callable[[], None] | None:
        epoch = self._epoch
        start = epoch.snapshot()

        def state_after(run: Callable[[], None]) -> dict[str, torch.Tensor]:
            epoch.restore(start)
            for _ in range(_CHECKED):
                run()
            return epoch.snapshot()

        plain = state_after(epoch)
        try:
            epoch.restore(start)
            replay = record(epoch)
            replayed = state_after(replay)
            if all(torch.equal(plain[name], replayed[name]) for name in plain):
                return replay
            cause = "a replayed epoch differs from a plain one"
        except RuntimeError as error:
            first_line = str(error).strip().partition("\n")[0]
            cause = f"capture failed ({first_line})"
        finally:
            epoch.restore(start)
        log.warning("Training without CUDA graphs, since %s. cuda_graphs=false skips the attempt.", cause)
        return None


def warm_up(epoch: Epoch) -> None:
    """Runs an epoch on the capture's stream: CUDA libraries cannot set up a new stream during a capture."""
    device = epoch.step.runtime.device
    main = torch.cuda.current_stream(device)
    side = _side_stream(device)
    side.wait_stream(main)
    with torch.cuda.stream(side):
        epoch()
    main.wait_stream(side)


def record(epoch: Epoch) -> Callable[[], None]:
    runtime = epoch.step.runtime
    graph = torch.cuda.CUDAGraph()
    spares = {generator: generator.clone_state() for generator in epoch.generators.values()}
    graph.register_generator_state(epoch.generators["views"])
    side = _side_stream(runtime.device)
    try:
        # The outer context gives the stream back, which a failed capture does not.
        with torch.cuda.stream(side), torch.cuda.graph(graph, stream=side):
            epoch()
    except RuntimeError:
        for generator, spare in spares.items():
            generator.graphsafe_set_state(spare)  # the old state still counts as being captured
        raise
    # The capture leaves work on the side stream, which on a busy GPU would race with the first replay.
    runtime.wait()
    return graph.replay


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """One for each device: cuBLAS keeps a workspace for every stream that it has met, until the process ends."""
    return torch.cuda.Stream(device)
