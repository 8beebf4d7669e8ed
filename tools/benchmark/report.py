"""The figures of all repeats as Markdown tables and a chart."""

from collections import defaultdict
from dataclasses import dataclass, field
from statistics import median

from contenders import FLOOR, WINDROW
from runs import Cost

STEADY_TITLE, FLOOD_TITLE, MANY_TITLE = "1,000/s, 1,000 groups", "Flood, 1,000 groups", "Flood, 100,000 groups"


@dataclass
class Figures:
    """Each list has an item for each repeat."""

    costs: dict[str, dict[str, list[Cost]]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(list)))
    others: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def ratios(self, title: str, name: str) -> list[float]:
        return [
            own.micros / floor.micros for own, floor in zip(*map(self.costs[title].get, [name, FLOOR]), strict=True)
        ]

    def is_windrow_exact(self) -> bool:
        by_name = [item for by_name in self.costs.values() for item in by_name.items()]
        shares = [cost.counted for name, costs in by_name if name.startswith(WINDROW) for cost in costs]
        others = [share for what, shares in self.others.items() if what.endswith("counted") for share in shares]
        return all(share == 1 for share in [*shares, *others])


def spread(values: list[float], places: int) -> str:
    low, middle, high = (f"{value:.{places}f}" for value in [min(values), median(values), max(values)])
    return middle if low == high else f"{middle} ({low}–{high})"


def tables(figures: Figures) -> str:
    lines = ["| load | program | CPU µs per message | ratio | peak MiB | samples in results |", "|---" * 6 + "|"]
    for title, by_name in figures.costs.items():
        for name, costs in by_name.items():
            worst = max(
                (cost.counted for cost in costs if cost.counted is not None), key=lambda it: abs(it - 1), default=None
            )
            counted = "" if worst is None else "all" if worst == 1 else f"{worst:.1%}"
            micros, peak = median(cost.micros for cost in costs), max(cost.peak_mib for cost in costs)
            ratio = spread(figures.ratios(title, name), 2)
            lines.append(f"| {title} | {name} | {micros:.1f} | {ratio} | {peak:.1f} | {counted} |")
    lines += ["", "| Windrow | |", "|---|---|"]
    lines += [
        f"| {what} | {spread(values, 2)} |" for what, values in figures.others.items() if not what.endswith("counted")
    ]
    return "\n".join(lines) + "\n"


def chart(figures: Figures) -> str:
    """Bars of CPU and of memory for each load, on one linear scale each."""
    rows = [
        (title, name, median(cost.micros for cost in costs), max(cost.peak_mib for cost in costs))
        for title, by_name in figures.costs.items()
        for name, costs in by_name.items()
    ]
    most = [max(row[2] for row in rows), max(row[3] for row in rows)]
    parts = ['<text x="150" y="22" font-weight="bold">CPU, µs per message</text>']
    parts.append('<text x="460" y="22" font-weight="bold">Peak memory, MiB</text>')
    y, last_title = 22, ""
    for title, name, *values in rows:
        if title != last_title:
            y, last_title = y + 28, title
            parts.append(f'<text x="10" y="{y}" font-weight="bold">{title}</text>')
        y += 19
        parts.append(f'<text x="20" y="{y}">{name}</text>')
        colour = "#0072b2" if name.startswith(WINDROW) else "#9aa0a6"
        for x, value, top in zip([150, 460], values, most, strict=True):
            width = 250 * value / top
            parts.append(f'<rect x="{x}" y="{y - 11}" width="{width:.1f}" height="13" fill="{colour}"/>')
            parts.append(f'<text x="{x + width + 5:.0f}" y="{y}">{value:.1f}</text>')
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="770" height="{y + 14}" font-family="sans-serif" font-size="13">'
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])
