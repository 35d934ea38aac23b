"""Merges the spellings of one label, such as "Gold" and "gold.", and puts labels in order."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable


def sort_labels(labels: Iterable[str]) -> list[str]:
    """Sorts by length and then alphabetically, which puts integers in numeric order."""
    return sorted(labels, key=lambda label: (len(label), label))


def strip_zero_decimals(text: str) -> str:
    """Rewrites 7.0 and 7,00 as 7."""
    return re.sub(r"^([+-]?\d+)(\.0*|,00?)$", r"\1", text)


def preferred_spellings(texts: list[str], counts: list[int]) -> dict[str, str]:
    """Maps all spellings of one label to the shortest of them, with ties broken by frequency."""
    frequency: Counter[str] = Counter()
    spellings_by_key = defaultdict(list)
    for text, count in zip(texts, counts, strict=True):
        frequency[text] += count
        spellings_by_key[_comparison_key(text)].append(text)
    preferred: dict[str, str] = {}
    for spellings in spellings_by_key.values():
        best = min(spellings, key=lambda text: (len(text), -frequency[text], text))
        preferred |= dict.fromkeys(spellings, best)
    return preferred


def _comparison_key(label: str) -> str:
    """Gives 1 and 1.0 the same key, and likewise "gold", "Gold" and "gold.". Single letters keep their case."""
    label = strip_zero_decimals(" ".join(unicodedata.normalize("NFKC", label).split()))
    return label.casefold().removesuffix(".") if len(label) > 1 else label
