"""Whether the results hold each sample once, and say so where they do not."""

from bisect import bisect
from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    values: list[int]
    is_partial: bool


@dataclass(frozen=True)
class Verdict:
    text: str
    passes: bool


def compare_equal(results: list[Result], samples: int) -> tuple[int, int, bool]:
    """The samples lost, those doubled, and whether marks cover them. Here only the balance can be known."""
    excess = sum(len(result.values) for result in results) - samples
    marked = sum(len(result.values) for result in results if result.is_partial)
    return max(-excess, 0), max(excess, 0), marked >= max(excess, 1)


def compare_unique(results: list[Result], samples: int) -> tuple[int, int, bool]:
    """A further copy must be in a marked result, and a lost sample must have a neighbour in one."""
    is_marked: dict[int, bool] = {}
    doubled = []
    for result in results:
        for value in result.values:
            if value in is_marked:
                doubled.append(result.is_partial)
            is_marked[value] = is_marked.get(value, False) or result.is_partial
    counted = sorted(is_marked)
    gaps = [bisect(counted, value) for value in range(samples) if value not in is_marked]
    lost = [any(is_marked[value] for value in counted[max(gap - 1, 0) : gap + 1]) for gap in gaps]
    return len(lost), len(doubled), all(lost + doubled)


def judge(results: list[Result], samples: int, is_unique: bool, must_be_exact: bool) -> Verdict:
    lost, doubled, is_marked = (compare_unique if is_unique else compare_equal)(results, samples)
    if not (lost or doubled):
        return Verdict("exact†" if any(result.is_partial for result in results) else "exact", True)
    off = " ".join(f"{sign}{number:,}" for sign, number in [("−", lost), ("+", doubled)] if number)
    if not is_marked:
        return Verdict(f"{off} SILENTLY WRONG", False)
    return Verdict(f"{off} NOT EXACT", False) if must_be_exact else Verdict(f"{off} marked", True)
