"""The publisher. It never resends, so it cannot be the cause of a wrong count."""

import asyncio
from contextlib import closing

import wire
from process import LOOPBACK, PATIENCE
from wire import Message, Packet

IN_FLIGHT = 20


async def publish(port: int, messages: list[Message]) -> None:
    """Returns once the broker has acknowledged all."""
    reader, writer = await asyncio.open_connection(LOOPBACK, port)

    async def answer() -> Packet:
        return await asyncio.wait_for(wire.read(reader), PATIENCE)

    with closing(writer):
        # 3.1.1, a clean session, no keep-alive.
        writer.write(bytes(Packet(wire.CONNECT, wire.text(b"MQTT") + b"\x04\x02\0\0" + wire.text(b"sensor"))))
        if await answer() != Packet(wire.CONNACK, b"\0\0"):
            raise ConnectionError("the broker refused the sensor")
        for start in range(0, len(messages), IN_FLIGHT):
            burst = messages[start : start + IN_FLIGHT]
            writer.write(b"".join(bytes(message.packet(number)) for number, message in enumerate(burst, 1)))
            for _ in burst:
                if (await answer()).kind != wire.PUBACK:
                    raise ConnectionError("the broker did not acknowledge a sample")
        writer.write(bytes(Packet(wire.DISCONNECT)))
