"""The link between Windrow and the broker. It is slow, so that something is in transit at each event."""

import asyncio
import time
from contextlib import ExitStack, closing, suppress
from typing import TextIO

import wire
from process import LOOPBACK, free_port, wait_until

LATENCY, BURST = 0.002, 10  # Seconds, and the messages that pass in that time.
TRICKLE = 0.02  # Seconds for each message.


class Relay:
    def __init__(self, broker_port: int, is_v5: bool, log: TextIO):
        self.port, self.broker_port, self.is_v5, self.log = free_port(), broker_port, is_v5, log
        self.links: set[asyncio.StreamWriter] = set()
        self.is_holding = self.is_trickling = False
        self.subscribed = 0  # How often Windrow has been told that it has a subscription.
        self.passed, self.passed_at = 0, 0.0  # Of messages.

    async def start(self) -> None:
        self.server = await asyncio.start_server(self.serve, LOOPBACK, self.port)

    def cut(self) -> None:
        for link in self.links:
            link.transport.abort()

    async def stop(self) -> None:
        self.server.close()
        self.cut()
        await wait_until("the relay's end", lambda: not self.links)

    async def wait_for_quiet(self, seconds: float) -> None:
        began = time.monotonic()
        await wait_until("quiet", lambda: time.monotonic() - max(began, self.passed_at) > seconds)

    async def serve(self, from_windrow: asyncio.StreamReader, to_windrow: asyncio.StreamWriter) -> None:
        with closing(to_windrow), suppress(OSError), ExitStack() as cleanup:
            # Without a limit, since aedes makes the sensor wait for a subscriber that is not reading.
            from_broker, to_broker = await asyncio.open_connection(LOOPBACK, self.broker_port, limit=2**40)
            cleanup.callback(to_broker.close)
            self.links |= {to_windrow, to_broker}
            cleanup.callback(self.links.difference_update, [to_windrow, to_broker])
            ways = [self.upstream(from_windrow, to_broker), self.downstream(from_broker, to_windrow)]
            _, others = await asyncio.wait(map(asyncio.create_task, ways), return_when=asyncio.FIRST_COMPLETED)
            for other in others:
                other.cancel()

    async def upstream(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(*wire.HUNG_UP):
            while data := await reader.read(65536):
                await asyncio.sleep(LATENCY)
                if writer.is_closing():
                    return
                writer.write(data)

    async def downstream(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(*wire.HUNG_UP):
            while True:
                packet = await wire.read(reader)
                if packet.kind == wire.PUBLISH:
                    await self.take_time()
                if writer.is_closing():
                    return
                writer.write(bytes(packet))
                self.note(packet)

    async def take_time(self) -> None:
        if self.is_trickling or self.passed % BURST == 0:
            await asyncio.sleep(TRICKLE if self.is_trickling else LATENCY)
        while self.is_holding:
            await asyncio.sleep(LATENCY)

    def note(self, packet: wire.Packet) -> None:
        if packet.kind == wire.PUBLISH:
            self.passed, self.passed_at = self.passed + 1, time.monotonic()
            number, message = wire.parse_publish(packet, self.is_v5)
            print(number, "DUP" if packet.flags & wire.DUP else "-", message.payload.decode(), file=self.log)
        elif packet.kind == wire.CONNACK:
            self.subscribed += packet.body[0]
            print("connected, with", "the session" if packet.body[0] else "no session", file=self.log)
        elif packet.kind == wire.SUBACK:
            self.subscribed += 1
