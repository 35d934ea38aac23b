"""A range with decimals holds the numbers that one would write by hand."""

import random

import pytest

from gasser.config.overrides import num_values, override_values, parse_override


def swept(text):
    override = parse_override(f"key={text}")
    values = override_values(override)
    assert num_values(override) == len(values), text
    return values


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("range(-0.3,0.2,0.1)", "-0.3 -0.2 -0.1 0.0 0.1"),
        ("range(0.9,0,-0.3)", "0.9 0.6 0.3"),
        ("sort(range(-0.1,0.4,0.1),reverse=true)", "0.3 0.2 0.1 0.0 -0.1"),
        ("range(0,1,0.3333333333333333)", "0.0 0.333333333333 0.666666666667"),
        ("range(0,1.0000000001,0.5)", "0.0 0.5 1.0"),
        ("range(1e-12,1,0.5)", "1e-12 0.500000000001"),
        ("range(2.5)", "0.0 1.0 2.0"),
        ("range(5,0,-2)", "5 3 1"),
        ("range(0.1,0.4,0)", ""),
    ],
)
def test_a_range_has_these_values(text, values):
    assert swept(text) == values.split()


def test_a_decimal_range_is_a_scaled_range_of_integers():
    rng = random.Random(0)
    for _ in range(500):
        start, stop = rng.randint(-60, 60), rng.randint(-60, 60)
        step = rng.choice([-1, 1]) * rng.randint(1, 9)
        scale = f"e-{rng.randint(1, 8)}"
        text = f"range({start}{scale},{stop}{scale},{step}{scale})"
        assert swept(text) == [str(float(f"{number}{scale}")) for number in range(start, stop, step)], text


def test_a_shuffled_range_has_the_same_values_in_another_order():
    ordered, shuffled = swept("range(-3,3,0.1)"), swept("shuffle(range(-3,3,0.1))")
    assert shuffled != ordered
    assert sorted(shuffled, key=float) == ordered


def test_a_huge_range_is_not_expanded():
    override = parse_override("key=range(0,1e9,0.1)")
    assert num_values(override) == 10**10
    assert override_values(override, limit=2) == ["0.0", "0.1"]
