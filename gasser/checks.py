"""Validation of components' settings. Each check takes a setting's name and value, and raises a `SettingError`."""

import math
from collections.abc import Collection, Sequence
from numbers import Integral, Real
from typing import Any, TypeGuard

from gasser.errors import SettingError

Rate = float | Sequence[float]  # one rate for both views, or one for each


def refuse(name: str, value: object, expected: str) -> SettingError:
    """Builds the error for an invalid value. The caller raises it."""
    shown = "null" if value is None else value
    return SettingError(f"{name}={shown} is not valid: give {expected}.")


def is_list(value: object) -> TypeGuard[Sequence[Any]]:
    return isinstance(value, Sequence) and not isinstance(value, str)


def _is_in_range(value: object, least: float, most: float) -> bool:
    if isinstance(value, bool) or not isinstance(value, Real):
        return False
    return math.isfinite(value) and least <= float(value) <= most


def _describe_range(least: float, most: float) -> str:
    return f"of at least {least}" if most == math.inf else f"from {least} to {most}"


def number(name: str, value: object, least: float = 0, most: float = math.inf) -> None:
    if not _is_in_range(value, least, most):
        raise refuse(name, value, f"a number {_describe_range(least, most)}")


def positive(name: str, value: object) -> None:
    if not _is_in_range(value, math.ulp(0), math.inf):  # ulp(0) is the smallest float above 0
        raise refuse(name, value, "a number above 0")


def whole(name: str, value: object, least: int = 1, most: float = math.inf) -> None:
    if not (isinstance(value, Integral) and _is_in_range(value, least, most)):
        raise refuse(name, value, f"a whole number {_describe_range(least, most)}")


def flag(name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise refuse(name, value, "true or false")


def choice(name: str, value: object, options: Collection[str]) -> None:
    if not isinstance(value, str) or value not in options:
        raise refuse(name, value, "one of " + ", ".join(options))


def indexes(name: str, value: object, at_least: int = 1) -> None:
    items = value if is_list(value) else []
    are_indexes = all(isinstance(item, Integral) and _is_in_range(item, 0, math.inf) for item in items)
    if not are_indexes or len(items) < at_least or len(set(items)) < len(items):
        raise refuse(name, value, f"a list of {at_least} or more different indexes from 0, such as [0,1,2]")


def rates(name: str, value: object) -> tuple[float, float]:
    """The rate of each of the two views, from one number or a pair."""
    pair: Sequence[Any] = value if is_list(value) else [value, value]
    if len(pair) != 2 or not all(_is_in_range(rate, 0, 1) for rate in pair):
        raise refuse(name, value, "a share from 0 to 1, or one for each view, such as [0.2,0.4]")
    return float(pair[0]), float(pair[1])


def kind(name: str, value: object, base: type, example: str) -> None:
    if not isinstance(value, base):
        raise refuse(name, value, f"an object such as {example}")
