"""Progress bars with the time left. They show only on a terminal, and only once the work has taken a while."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

_DELAY = 2  # seconds


def progress(items: Iterable[Any] | None, unit: str, total: int | None = None, stage: str = "Reading") -> Any:
    abbreviate = stage == "Reading"  # a file's counts are large, so they are shown as in "1.2M rows"
    # With `disable=None`, tqdm shows the bar only on a terminal.
    return tqdm(
        items, desc=stage, total=total, leave=False, unit=f" {unit}", unit_scale=abbreviate, disable=None, delay=_DELAY
    )


@contextmanager
def estimated(stage: str, seconds: float) -> Iterator[None]:
    """Shows the elapsed time against an estimate of `seconds`, for a long call that reports no progress."""
    done = threading.Event()
    bar_format = "{desc}: {bar} {elapsed} of about " + tqdm.format_interval(seconds)
    total = int(seconds) + 1
    with tqdm(desc=stage, total=total, bar_format=bar_format, leave=False, disable=None, delay=_DELAY) as bar:

        def tick() -> None:
            while not done.wait(1):
                bar.total = max(bar.total, bar.n + 2)  # so that it is never full while the call runs
                bar.update()

        if not bar.disable:
            threading.Thread(target=tick, daemon=True).start()
        try:
            yield
        finally:
            done.set()
