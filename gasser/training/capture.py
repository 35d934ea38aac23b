"""Runs each epoch as one CUDA graph, after checking that its replay gives the same numbers as eager execution."""

import logging
from collections.abc import Callable
from functools import cache

import torch

from gasser.training.epoch import EpochRunner

log = logging.getLogger(__name__)

_WARM_UP_EPOCHS = 2
_CHECKED_EPOCHS = 2  # if capture turned a value or a random draw into a constant, only the second replay reveals it


class Captured:
    """Wraps an `EpochRunner`, and is called like one. If capture fails or changes a number, epochs run eagerly."""

    def __init__(self, runner: EpochRunner) -> None:
        self._runner = runner
        self._num_calls = 0
        self._run: Callable[[], None] = runner

    @property
    def replaying(self) -> bool:
        return self._run is not self._runner

    def __call__(self) -> None:
        self._num_calls += 1
        if self._num_calls <= _WARM_UP_EPOCHS:
            return warm_up(self._runner)
        if self._num_calls == _WARM_UP_EPOCHS + 1 and self._runner.num_remaining >= _CHECKED_EPOCHS:
            self._run = self._checked_replay() or self._runner
        return self._run()

    def _checked_replay(self) -> Callable[[], None] | None:
        """Returns the replay function, or None if it fails the check. The runner's state is left unchanged."""
        runner = self._runner
        initial_state = runner.snapshot()

        def state_after(run: Callable[[], None]) -> dict[str, torch.Tensor]:
            runner.restore(initial_state)
            for _ in range(_CHECKED_EPOCHS):
                run()
            return runner.snapshot()

        eager = state_after(runner)
        try:
            runner.restore(initial_state)
            replay = record(runner)
            replayed = state_after(replay)
            if all(torch.equal(eager[name], replayed[name]) for name in eager):
                return replay
            cause = "a replayed epoch differs from a plain one"
        except RuntimeError as error:
            first_line = str(error).strip().partition("\n")[0]
            cause = f"capture failed ({first_line})"
        finally:
            runner.restore(initial_state)
        log.warning("Training without CUDA graphs, since %s. cuda_graphs=false skips the attempt.", cause)
        return None


def warm_up(runner: EpochRunner) -> None:
    """Runs an epoch on the capture's stream: CUDA libraries cannot set up a new stream during a capture."""
    device = runner.step.runtime.device
    main_stream = torch.cuda.current_stream(device)
    capture_stream = _capture_stream(device)
    capture_stream.wait_stream(main_stream)
    with torch.cuda.stream(capture_stream):
        runner()
    main_stream.wait_stream(capture_stream)


def record(runner: EpochRunner) -> Callable[[], None]:
    """Captures one epoch as a CUDA graph, and returns the function that replays it."""
    runtime = runner.step.runtime
    graph = torch.cuda.CUDAGraph()
    saved_states = {generator: generator.clone_state() for generator in runner.generators.values()}
    graph.register_generator_state(runner.generators["views"])
    capture_stream = _capture_stream(runtime.device)
    try:
        # The outer context restores the current stream, which `torch.cuda.graph` does not do after a failure.
        with torch.cuda.stream(capture_stream), torch.cuda.graph(graph, stream=capture_stream):
            runner()
    except RuntimeError:
        for generator, saved_state in saved_states.items():
            generator.graphsafe_set_state(saved_state)  # the current state is stuck in capture mode
        raise
    # The capture leaves work on its stream, which on a busy GPU would race with the first replay.
    runtime.wait()
    return graph.replay


@cache
def _capture_stream(device: torch.device) -> torch.cuda.Stream:
    """One stream for each device, since cuBLAS keeps a workspace for every stream until the process ends."""
    return torch.cuda.Stream(device)
