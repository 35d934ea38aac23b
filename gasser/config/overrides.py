"""Parses and formats Hydra's overrides, and suggests a correction for a misspelt name."""

import difflib
import json
import math
import shlex
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import islice
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString, RangeSweep
from hydra.errors import OverrideParseException

from gasser.errors import GasserError


@cache
def _parser() -> OverridesParser:
    return OverridesParser.create()


@lru_cache(maxsize=4096)
def parse_override(text: str) -> Override:
    try:
        return _parser().parse_overrides([text])[0]
    except OverrideParseException as error:
        key, equals, value = text.partition("=")
        if not equals:
            raise GasserError(f"{text!r} is not a setting: write key=value, as in dataset=cora.") from error
        quoted = f"{key}={QuotedString(value, Quote.double).with_quotes()}"
        raise GasserError(f"Hydra cannot read {text}. If it is plain text, quote it: {shlex.quote(quoted)}") from error


def num_values(override: Override) -> int:
    """The number of values that the override sweeps. A range is counted without being expanded."""
    if not override.is_sweep_override():
        return 1
    sweep: Any = override.value()
    if not isinstance(sweep, RangeSweep):
        # An interval has no count. It is refused later, with a message of its own.
        return len(override_values(override)) if override.is_discrete_sweep() else 1
    if not sweep.step:
        return 0  # counted as empty, so that the caller refuses it
    steps = ((sweep.stop or 0) - (sweep.start or 0)) / sweep.step
    return max(0, math.ceil(steps - 1e-9))  # so that a rounding error adds no step


def override_values(override: Override, limit: int | None = 100_000) -> list[str]:
    """The first `limit` values that the override sweeps, or its single value, as strings."""
    if not override.is_sweep_override():
        return [override.get_value_element_as_str()]
    sweep = override.value()
    if isinstance(sweep, RangeSweep) and any(isinstance(number, float) for number in (sweep.start, sweep.step)):
        # Hydra accumulates rounding errors: its range(0.1,0.4,0.1) can hold 0.30000000000000004 and also 0.4.
        rounded = [float(f"{number:.12g}") for number in islice(override.sweep_iterator(), limit)]
        return [str(number) for number in rounded if number != sweep.stop]
    return list(islice(override.sweep_string_iterator(), limit))


def format_value(value: Any) -> str:
    """The value as it is written in an override, with quotes where Hydra needs them."""
    if isinstance(value, list):
        return f"[{','.join(map(format_value, value))}]"
    if not isinstance(value, str):
        return json.dumps(value)
    # `true`, `null` and `inf` look like names, but Hydra reads them as other types unless they are quoted.
    if value.isascii() and value.isidentifier() and parse_override(f"key={value}").value() == value:
        return value
    return QuotedString(value, Quote.double).with_quotes()


def suggestion(word: str, valid_names: Iterable[str]) -> str:
    names = sorted(valid_names)
    close = difflib.get_close_matches(word.lower(), names, n=1)
    if close:
        return f"Did you mean {close[0]}?"
    return f"Choose from: {', '.join(names)}." if names else "It takes none."
