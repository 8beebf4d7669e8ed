"""One run: samples flow from a broker through the relay to Windrow, and one kind of event interrupts them."""

import json
import random
import shutil
import signal
from contextlib import AsyncExitStack
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import sensor
from brokers import Broker, Server
from mock_broker import Habits, Mock
from process import LOOPBACK, Process, wait_until
from relay import Relay
from verdict import Result
from wire import Message

EVENTS = {"stops": "clean stops", "kills": "kills", "drops": "dropped links", "restarts": "broker restarts"}
PAYLOADS = ["equal", "unique"]
BATCH = 100
# Count mode, since a time window says `partial` after any outage, whether or not a message is in doubt.
# Results go to a broker that nothing interrupts. The second aggregate shows how far Windrow has come.
CONFIG = """
mqtt = {{ url = "mqtt://{host}:{port}", protocol = "{protocol}", client_id = "windrow" }}
uplink = {{ url = "mqtt://{host}:{uplink_port}", protocol = "5" }}
service = {{ state_dir = "state" }}

[[aggregate]]
subscribe = "sensors/#"
exclude = "sensors/echo"
publish = "results"
sample_mode = "count"
sample_count = {batch}
calculate = {{ values = {{ push = "value" }} }}

[[aggregate]]
name = "echo"
subscribe = "sensors/echo"
publish = "echo/{{name}}"
sample_mode = "count"
sample_count = 1
"""


@dataclass(frozen=True)
class Cell:
    broker: str
    protocol: str
    event: str
    payloads: str

    def __str__(self) -> str:
        return f"{self.broker}-{self.protocol}-{self.event}-{self.payloads}"


def sample(name: str, value: int) -> bytes:
    return json.dumps({"name": name, "value": value}).encode()


@dataclass(frozen=True)
class Rig:
    cell: Cell
    broker: Broker
    server: Server | Mock
    relay: Relay
    windrow: Process
    uplink: Mock
    config: Path

    def configure(self, batch: int) -> None:
        ports = {"port": self.relay.port, "uplink_port": self.uplink.port}
        self.config.write_text(CONFIG.format(host=LOOPBACK, protocol=self.cell.protocol, batch=batch, **ports))

    async def interrupt(self) -> None:
        print(self.cell.event, file=self.relay.log)
        if self.cell.event == "drops":
            self.relay.cut()
        elif self.cell.event == "restarts":
            # A broker may take seconds to stop, and the backlog has to last.
            self.relay.is_trickling = True
            await self.server.stop()
            self.relay.is_trickling = False
            await self.server.start()
        else:
            await self.windrow.end(signal.SIGTERM if self.cell.event == "stops" else signal.SIGKILL)
            self.windrow.start()

    async def publish(self, values: range) -> None:
        is_unique = self.cell.payloads == "unique"
        messages = [Message(b"sensors/a", sample("a", value if is_unique else 0)) for value in values]
        await sensor.publish(self.server.port, messages)

    async def round(self, values: range, chance: random.Random) -> None:
        """The sensor has finished before the event, which falls while the backlog drains."""
        relay = self.relay
        relay.is_holding = True
        await self.publish(values)
        relay.is_holding = False
        due = relay.passed + 1 + int(len(values) * chance.uniform(0, 0.8))
        await wait_until("messages", lambda: relay.passed >= due)
        subscribed = relay.subscribed
        await self.interrupt()
        await wait_until("Windrow's return", lambda: relay.subscribed > subscribed)
        # Both matter: the next event among the redeliveries of this one, and a broker with nothing in flight, at which
        # NATS numbers from 1 again.
        if chance.random() < 0.5 or self.broker.must_drain:
            await relay.wait_for_quiet(0.5 + self.broker.resends_after)

    async def echo(self, name: str) -> None:
        """Results come in order, so all earlier ones are in when this returns."""
        await sensor.publish(self.server.port, [Message(b"sensors/echo", sample(name, 0))])
        topic = f"echo/{name}".encode()
        await wait_until(f"the echo {name!r}", lambda: any(it.topic == topic for it in self.uplink.received))

    async def results(self) -> list[Result]:
        await self.echo("drained")
        await self.relay.wait_for_quiet(1 + 2 * self.broker.resends_after)
        # A batch that is full under a new size is published at once.
        self.configure(batch=1)
        self.windrow.send(signal.SIGHUP)
        await wait_until("the reload", lambda: "reloaded the config" in self.windrow.log.read_text())
        await self.echo("flushed")
        # A repeat has the same `id` among its properties, and the same bytes.
        payloads = [it.payload for it in dict.fromkeys(self.uplink.received) if it.topic == b"results"]
        self.config.with_name("results.jsonl").write_bytes(b"\n".join([*payloads, b""]))
        return [Result(list(map(int, it["values"])), it.get("partial", False)) for it in map(json.loads, payloads)]


async def run(
    cell: Cell, broker: Broker, program: Path, folder: Path, samples: int, times: int, seed: int
) -> list[Result]:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if cell.event == "restarts":
        times = min(times, broker.most_restarts or times)
    async with AsyncExitStack() as cleanup:
        log = cleanup.enter_context((folder / "relay.log").open("w"))
        server, uplink = broker.create(folder, cleanup), Mock(Habits())
        await server.start()
        await uplink.start()
        cleanup.push_async_callback(uplink.stop)
        relay = Relay(server.port, cell.protocol == "5", log)
        await relay.start()
        cleanup.push_async_callback(relay.stop)
        config = folder / "windrow.toml"
        windrow = Process([program, "run", "-c", config], folder / "windrow.log")
        cleanup.callback(windrow.discard)

        rig, chance = Rig(cell, broker, server, relay, windrow, uplink, config), random.Random(f"{seed} {cell}")
        rig.configure(BATCH)
        windrow.start()
        await wait_until("the subscription", lambda: relay.subscribed > 0 or not windrow.is_running())
        if not windrow.is_running():
            raise ChildProcessError("Windrow did not start")
        # Samples follow the last event too, so that there is a result to bear its mark.
        bounds = [samples * turn // (times + 1) for turn in range(times + 1)]
        for start, end in pairwise(bounds):
            await rig.round(range(start, end), chance)
        await rig.publish(range(bounds[-1], samples))
        return await rig.results()
