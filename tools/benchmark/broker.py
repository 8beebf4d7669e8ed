"""A mosquitto of our own, the sensors that publish to it, and a reader of all results."""

import json
import random
import socket
import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from process import Process

LOOPBACK = "127.0.0.1"
CONNECT = b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00"
ANSWER_BYTES = 4  # Of a CONNACK, and of a PUBACK.


def packet(topic: str, payload: str, index: int) -> bytes:
    """QoS 1, in MQTT 3.1.1."""
    body = len(topic).to_bytes(2) + topic.encode() + (index % 65535 + 1).to_bytes(2) + payload.encode()
    head, length = [0x32], len(body)
    while length >= 128:
        head.append(length % 128 | 128)
        length //= 128
    return bytes([*head, length]) + body


def free_port(address: str = LOOPBACK) -> int:
    with socket.create_server((address, 0)) as probe:
        return int(probe.getsockname()[1])


@dataclass(frozen=True)
class Load:
    messages: int
    groups: int
    per_second: int | None = None  # None is a flood.
    payload_bytes: int = 100
    is_timed: bool = False  # Each round of the groups has a `t` that is a minute later.
    levels: tuple[str, ...] = ("",)  # Of the topic, before the group's name. The groups take them in turn.

    def packets(self, topic: str) -> list[bytes]:
        """Each group gets its turn."""
        numbers = random.Random(1)
        packets = []
        for index in range(self.messages):
            name, value = f"s{index % self.groups:06}", numbers.uniform(10, 40)
            stamp = f'"t":{1_767_225_600 + index // self.groups * 60},' if self.is_timed else ""
            battery = numbers.randrange(10, 99)
            head = f'{{{stamp}"name":"{name}","value":{value:.2f},"unit":"C","battery":{battery},"trace":"'
            payload = head + numbers.randbytes(self.payload_bytes).hex()[: self.payload_bytes - len(head) - 2] + '"}'
            packets.append(
                packet(f"{topic}{self.levels[index % self.groups % len(self.levels)]}/{name}", payload, index)
            )
        return packets


@dataclass(frozen=True)
class Result:
    arrived_at: float
    timestamp: str

    def stamped_at(self) -> float:
        return datetime.fromisoformat(self.timestamp).timestamp()


class Broker:
    def __init__(self, program: str, address: str, folder: Path, cleanup: ExitStack):
        self.address, self.port = address, free_port(address)
        # Without the queue limit raised, a subscriber that is slower than a flood loses messages.
        settings = f"listener {self.port} {address}\nallow_anonymous true\nmax_queued_messages 1000000\n"
        (folder / "mosquitto.conf").write_text(settings + "log_type subscribe\nlog_type information\n")
        self.process = Process([program, "-c", str(folder / "mosquitto.conf")], folder / "mosquitto.log")
        cleanup.callback(self.process.kill)
        self.process.wait_for_log(" running")
        reader = Process([*self.subscriber("aggregates/#"), "-F", "%U %t %p"], folder / "results", keep_output=True)
        cleanup.callback(reader.kill)
        self.process.wait_for_log("aggregates/#")
        self.results = cleanup.enter_context(reader.log.open("rb"))
        self.unfinished_line = b""
        self.counts: Counter[str] = Counter()
        self.received: dict[str, list[Result]] = defaultdict(list)

    def subscriber(self, topics: str) -> list[str]:
        return ["mosquitto_sub", "-h", self.address, "-p", str(self.port), "-q", "1", "-t", topics]

    def samples_counted(self, lane: str) -> int:
        """The sum of `count` in all results so far under aggregates/LANE."""
        *lines, self.unfinished_line = (self.unfinished_line + self.results.read()).split(b"\n")
        for line in lines:
            arrival, topic, payload = line.decode().split(" ", 2)
            of_lane, result = topic.split("/")[1], json.loads(payload)
            self.counts[of_lane] += result["count"]
            self.received[of_lane].append(Result(float(arrival), result.get("timestamp", "")))
        return self.counts[lane]

    def publish(self, packets: list[bytes], per_second: int | None) -> list[float]:
        """Returns once the broker has acknowledged all, with the time at which each was sent unless it is a flood."""
        sent_at = []
        with socket.create_connection((self.address, self.port)) as link:
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            answers = threading.Thread(target=discard, args=(link, ANSWER_BYTES * (len(packets) + 1)))
            answers.start()
            link.sendall(CONNECT)
            if per_second is None:
                link.sendall(b"".join(packets))
            else:
                began = time.monotonic()
                for index, packet in enumerate(packets):
                    if (early := began + index / per_second - time.monotonic()) > 0:
                        time.sleep(early)
                    sent_at.append(time.time())
                    link.sendall(packet)
            answers.join()
        return sent_at


def discard(link: socket.socket, size: int) -> None:
    while size > 0 and (received := link.recv(65536)):
        size -= len(received)
