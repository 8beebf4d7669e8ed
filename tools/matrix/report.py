"""The verdicts as a Markdown table."""

from brokers import Broker
from cell import EVENTS, Cell
from verdict import Verdict


def table(verdicts: dict[Cell, Verdict], brokers: dict[str, Broker], samples: int, times: int) -> str:
    rows: dict[tuple[str, str], dict[str, list[str]]] = {}
    for cell, verdict in verdicts.items():
        rows.setdefault((cell.broker, cell.protocol), {}).setdefault(cell.event, []).append(verdict.text)
    events = list(dict.fromkeys(cell.event for cell in verdicts))
    lines = [["broker", "MQTT", *(EVENTS[event] for event in events)]]
    for (name, protocol), texts in rows.items():
        lines.append([brokers[name].title, protocol, *(" / ".join(texts[event]) for event in events)])
    head, *body = (f"| {' | '.join(line)} |" for line in lines)
    payloads = " / ".join(dict.fromkeys(cell.payloads for cell in verdicts))
    legend = [f"Each cell is for {payloads} payloads, with {samples:,} samples and {times} events."]
    for broker in brokers.values():
        if "restarts" in events and (broker.most_restarts or times) < times:
            legend.append(f"{broker.title} is restarted {broker.most_restarts} times.")
        if broker.must_drain:
            legend.append(f"With {broker.title}, each backlog drains before more is published.")
    legend += [
        "−N were lost and +N counted again; `marked` means that results say `partial` for it.",
        "† Some results say `partial` although the count is right.",
    ]
    return "\n".join([head, "|---" * len(lines[0]) + "|", *body, "", *legend, ""])
