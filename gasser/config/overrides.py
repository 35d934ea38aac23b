"""Parses and formats Hydra's overrides, and suggests a correction for a misspelt name."""

import difflib
import json
import math
import random
import shlex
from collections.abc import Iterable
from decimal import Decimal
from functools import cache, lru_cache
from itertools import islice
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString, RangeSweep
from hydra.errors import OverrideParseException

from gasser.errors import GasserError

_RANGE_DIGITS = 12  # significant digits of a decimal range's values
_RANGE_END_DIGITS = 14  # drops the float error that Hydra's sort() leaves in a range's ends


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
    if isinstance(sweep, RangeSweep):
        return _range_length(sweep)
    # An interval has no count. It is refused later, with a message of its own.
    return len(override_values(override)) if override.is_discrete_sweep() else 1


def override_values(override: Override, limit: int | None = 100_000) -> list[str]:
    """The first `limit` values that the override sweeps, or its single value, as strings."""
    if not override.is_sweep_override():
        return [override.get_value_element_as_str()]
    sweep = override.value()
    if not (isinstance(sweep, RangeSweep) and _has_float_start_or_step(sweep)):
        return list(islice(override.sweep_string_iterator(), limit))
    # Hydra accumulates rounding errors: its range(0.1,0.4,0.1) holds 0.30000000000000004 and also 0.4.
    length = _range_length(sweep)
    indices = random.sample(range(length), length) if sweep.shuffle else range(length)
    return [str(_range_value(sweep, index)) for index in indices[:limit]]


def _has_float_start_or_step(sweep: RangeSweep) -> bool:
    return isinstance(sweep.start, float) or isinstance(sweep.step, float)


def _range_length(sweep: RangeSweep) -> int:
    if not sweep.step:
        return 0  # counted as empty, so that the caller refuses it
    span = _decimal_end(sweep.stop) - _decimal_end(sweep.start)
    length = max(0, math.ceil(span / Decimal(str(sweep.step))))
    if length and _has_float_start_or_step(sweep) and _range_value(sweep, length - 1) == sweep.stop:
        return length - 1  # the last value rounds to the excluded end, as in range(0,1,0.3333333333333333)
    return length


def _range_value(sweep: RangeSweep, index: int) -> float:
    exact = _decimal_end(sweep.start) + index * Decimal(str(sweep.step))
    return float(f"{exact:.{_RANGE_DIGITS}g}")


def _decimal_end(end: Any) -> Decimal:
    return Decimal(f"{end:.{_RANGE_END_DIGITS}g}") if isinstance(end, float) else Decimal(end)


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
