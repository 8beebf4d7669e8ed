"""As much of MQTT's packets as the relay, the mock and the sensor need."""

from asyncio import StreamReader
from dataclasses import dataclass

CONNECT, CONNACK, PUBLISH, PUBACK, SUBSCRIBE, SUBACK, PINGREQ, PINGRESP, DISCONNECT = 1, 2, 3, 4, 8, 9, 12, 13, 14
QOS_1, DUP = 2, 8
HUNG_UP = (OSError, EOFError)


@dataclass(frozen=True)
class Packet:
    kind: int
    body: bytes = b""
    flags: int = 0

    def __bytes__(self) -> bytes:
        head, rest = [self.kind << 4 | self.flags], len(self.body)
        while rest > 127:
            head.append(rest & 127 | 128)
            rest >>= 7
        return bytes([*head, rest]) + self.body


async def read(reader: StreamReader) -> Packet:
    first, byte = await reader.readexactly(2)
    size, shift = byte & 127, 7
    while byte & 128:
        (byte,) = await reader.readexactly(1)
        size, shift = size | (byte & 127) << shift, shift + 7
    return Packet(first >> 4, await reader.readexactly(size), first & 15)


def text(value: bytes) -> bytes:
    return len(value).to_bytes(2) + value


def split_text(body: bytes) -> tuple[bytes, bytes]:
    end = 2 + int.from_bytes(body[:2])
    return body[2:end], body[end:]


def split_properties(body: bytes, is_v5: bool) -> tuple[bytes, bytes]:
    if not is_v5:
        return b"", body
    start = next(index for index, byte in enumerate(body) if byte < 128) + 1
    end = start + sum((byte & 127) << 7 * index for index, byte in enumerate(body[:start]))
    return body[start:end], body[end:]


@dataclass(frozen=True)
class Message:
    """Always at QoS 1."""

    topic: bytes
    payload: bytes
    properties: bytes = b""  # As received. None are sent.

    def packet(self, number: int, is_v5: bool = False, is_dup: bool = False) -> Packet:
        return Packet(
            PUBLISH, text(self.topic) + number.to_bytes(2) + bytes(is_v5) + self.payload, QOS_1 | DUP * is_dup
        )


def parse_publish(packet: Packet, is_v5: bool) -> tuple[int, Message]:
    topic, rest = split_text(packet.body)
    properties, payload = split_properties(rest[2:], is_v5)
    return int.from_bytes(rest[:2]), Message(topic, payload, properties)
