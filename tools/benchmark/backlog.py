"""Makes days of results in minutes, from samples that carry their own time."""

import random
import time

from broker import packet
from process import wait_until
from runs import Bench

GROUPS, SAMPLE_SECONDS = 1000, [5, 25, 45]
MINUTES_AT_ONCE = 50
# The aggregate's clock runs on between slices, which the grace has to cover.
SETTINGS = "sample_interval = '1m'\ntime_property = 't'\ngrace = '30m'\n"


def feed(bench: Bench, lane: str, topic: str, minutes: int, paced_by: str | None = None) -> int:
    """Gives each group a result for each minute, and returns the Unix time of the last. It keeps to the pace of the
    destination `paced_by`, whose results would else overflow max_outbox."""
    numbers, end = random.Random(1), int(time.time()) // 60 * 60 - 3600
    levels = [numbers.uniform(10, 40) for _ in range(GROUPS)]
    messages = 0

    def samples(start: int) -> str:
        """Temperatures that wander, with two decimals. One message holds them all, which spares the broker."""
        items: list[str] = []
        for second in SAMPLE_SECONDS:
            levels[:] = [level + numbers.random() * 0.4 - 0.2 for level in levels]
            items += (f'{{"t":{start + second},"name":"s{at:06}","value":{it:.2f}}}' for at, it in enumerate(levels))
        return f"[{','.join(items)}]"

    def send(payloads: list[str]) -> None:
        nonlocal messages
        bench.broker.publish([packet(topic, payload, index) for index, payload in enumerate(payloads)], None)
        messages += len(payloads)
        wait_until("the samples", lambda: bench.status(lane)["messages"]["received"] >= messages, every=0.1)

    starts = range(end - minutes * 60, end, 60)
    for first in range(0, minutes, MINUTES_AT_ONCE):
        send([samples(start) for start in starts[first : first + MINUTES_AT_ONCE]])
        if paced_by:
            wait_until(paced_by, lambda: bench.destination(lane, paced_by)["waiting"] < 200_000, every=0.25)
    # This closes the last windows, and its own stays open.
    send([f'{{"t":{end + 3600},"name":"s000000","value":20}}'])
    wait_until("the last close", lambda: bench.status(lane)["results"]["queued"] >= minutes * GROUPS, every=0.1)
    return end
